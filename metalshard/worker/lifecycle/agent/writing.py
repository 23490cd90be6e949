"""Putting an image on a disk, or running a custom deploy step in its place, with the cleaning that comes first."""

from msgspec.structs import replace

from metalshard.crds.deployment import BootMode, RootDeviceHints
from metalshard.worker.agent import disks
from metalshard.worker.agent.inventory import BlockDevice
from metalshard.worker.agent.orders import (
    AddBootEntry,
    DeleteArrays,
    EraseMetadata,
    Flush,
    Order,
    RunDeployStep,
    WriteImage,
)
from metalshard.worker.agent.values import CheckedImage, DeployStep, Job
from metalshard.worker.faults import Standing, Unsupported
from metalshard.worker.lifecycle.agent import arrays, boots, cleaning, jobs, raid
from metalshard.worker.lifecycle.agent.boots import Agent
from metalshard.worker.lifecycle.agent.operations import (
    CheckImage,
    ReadAgentInventory,
    ReadConfigDrive,
    ReadDeploySteps,
)
from metalshard.worker.lifecycle.record import Deployment
from metalshard.worker.lifecycle.steps import Remember, Step
from metalshard.worker.lifecycle.view import View

PURPOSE = "deploy"
MAIN_PRIORITY = 80
_NO_LOADER = (
    "Legacy BIOS cannot boot from software RAID, since the agent puts no boot loader on an array's disks. "
    "Set spec.bootMode to UEFI, or name a disk outside the arrays in spec.rootDeviceHints"
)


def check(view: View) -> None:
    """Raise what is wrong with the image, the Secrets, the spared disks or the boot mode."""
    cleaning.spare_hints(view)
    hints = view.spec.root_device_hints
    on_array = raid.for_next_image(view) if hints is None else disks.is_array(BlockDevice(hints.device_name))
    if on_array and view.spec.boot_mode is BootMode.LEGACY and not _method(view):
        raise Unsupported(_NO_LOADER)
    view.read(ReadConfigDrive())
    _image(view)


def write(view: View, deployment: Deployment) -> Step:
    """The last step records the deployment as written, and ends the boot."""
    agent = boots.running(view)
    if not isinstance(agent, Agent):
        return agent
    if job := jobs.current(agent, PURPOSE):
        step = jobs.advance(view, agent, job, lambda step: _order(view, agent, job, step))
        known = () if DeleteArrays.step in job.steps else view.record.array_disks
        written = replace(deployment, written=True)
        return step or Remember(replace(view.record, agent=None, array_disks=known, deployment=written))
    if step := jobs.await_idle(view, agent):
        return step
    check(view)  # The boot took minutes.
    record = replace(
        view.record, clean=False, stale_arrays=bool(arrays.built(view)), deployment=replace(deployment, writing=True)
    )
    steps, root = _steps(view, agent), root_disk(view, agent)
    _check_root(view, agent, root)
    return jobs.begin(view, agent, PURPOSE, [*_clearing(view, agent, root), *steps], record, root)


def _method(view: View) -> str:
    return view.spec.custom_deploy.method if view.spec.custom_deploy else ""


def _image(view: View) -> CheckedImage | None:
    image = view.spec.image
    if image is None or not image.url:
        return None
    # What a custom step makes of its image is its own affair.
    if _method(view):
        return CheckedImage(image.url, image.format or "", "", image.checksum)
    return view.read(CheckImage(image))


def _steps(view: View, agent: Agent) -> list[str]:
    method = _method(view)
    main = method or WriteImage.step.partition(":")[2]
    offered = {step.name: step for step in reversed(view.read(ReadDeploySteps(agent.endpoint)))}
    if main not in offered:
        raise Unsupported(f"The agent image has no deploy step named {main[:64]!r}")
    offered[main] = DeployStep(main, MAIN_PRIORITY, offered[main].reboots)
    chosen = sorted((step for step in offered.values() if step.priority > 0), key=lambda step: -step.priority)
    if reboots := [step.name for step in chosen if step.reboots]:
        raise Unsupported(f"The agent's deploy step {reboots[0][:64]!r} asks for a reboot, which is not supported")
    steps = [f"deploy:{step.name}" for step in chosen]
    if not method and view.read(ReadAgentInventory(agent.endpoint)).boot.current_boot_mode == "uefi":
        steps.append(AddBootEntry.step)
    return [*steps, Flush.step]


def _clearing(view: View, agent: Agent, root: str) -> list[str]:
    """Return the steps that come before the write. An erase leaves arrays running, and one may hold the root disk."""
    steps = [cleaning.erase(view, agent).step] if view.cleans and not view.record.clean else []
    found = view.read(ReadAgentInventory(agent.endpoint)).disks
    members = arrays.members(view, found)
    in_the_way = root in members if members else disks.arrays(found) and not disks.is_array(BlockDevice(root))
    return [*steps, DeleteArrays.step] if in_the_way and _may_delete_arrays(view) else steps


def _may_delete_arrays(view: View) -> bool:
    """Only if all their data is to be cleaned away, and the host is to have none."""
    return view.cleans and not cleaning.spare_hints(view) and not raid.for_next_image(view)


def root_disk(view: View, agent: Agent) -> str:
    found, spared = view.read(ReadAgentInventory(agent.endpoint)).disks, cleaning.spared(view, agent)
    hints = view.status.provisioning.root_device_hints or RootDeviceHints()
    if view.spec.root_device_hints is None:
        if volumes := raid.for_next_image(view):
            return disks.root_array(volumes, found)
        # A custom step may need no disk. If it does need this one, it fails by itself.
        if _method(view) and hints.device_name and all(disk.name != hints.device_name for disk in found):
            return hints.device_name
    return disks.root_disk(hints, found, spared, () if _may_delete_arrays(view) else arrays.members(view, found))


def _check_root(view: View, agent: Agent, root: str) -> None:
    spared = cleaning.spared(view, agent)
    if root in spared:
        raise Standing(f"The root disk {root} has been spared meanwhile")
    if disks.is_array(BlockDevice(root)):
        inventory = view.read(ReadAgentInventory(agent.endpoint))
        arrays.check_unspared(view, inventory.disks, spared, "The image would overwrite a software RAID array")
        if inventory.boot.current_boot_mode != "uefi" and not _method(view):
            raise Unsupported(_NO_LOADER)


def _order(view: View, agent: Agent, job: Job, step: str) -> Order | None:
    if step == EraseMetadata.step:
        return cleaning.erase(view, agent) if view.cleans else None
    if step == DeleteArrays.step:
        if not _may_delete_arrays(view):
            raise Standing(f"The root disk {job.root} may be in an array, which is no longer to be cleaned away")
        return DeleteArrays()
    if step == AddBootEntry.step:
        return AddBootEntry()
    if step == Flush.step:
        return Flush()
    _check_root(view, agent, job.root)
    image, drive = _image(view), view.read(ReadConfigDrive())
    if step == WriteImage.step and image:
        return WriteImage(f"{agent.record.boot}-{job.base}", image, job.root, drive)
    return RunDeployStep(step.partition(":")[2], image, job.root, drive, view.cleans, cleaning.spared(view, agent))
