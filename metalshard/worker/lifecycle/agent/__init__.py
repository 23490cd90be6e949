"""The work that needs the agent. Each function returns None when there is nothing left to do."""

from metalshard.crds.hardware import Hardware
from metalshard.crds.status import ErrorType, State
from metalshard.worker.agent.inventory import hardware_of
from metalshard.worker.agent.values import Source
from metalshard.worker.faults import Unsupported
from metalshard.worker.lifecycle import annotations, booting
from metalshard.worker.lifecycle.agent import boots, cleaning, jobs, preprovisioning, raid, setbacks, writing
from metalshard.worker.lifecycle.agent.boots import dismiss as dismiss
from metalshard.worker.lifecycle.agent.operations import ReadAgentInventory
from metalshard.worker.lifecycle.errors import blaming
from metalshard.worker.lifecycle.record import Deployment
from metalshard.worker.lifecycle.steps import Step
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import BootTarget


def inspect(view: View) -> Step | Hardware:
    _require(view, "Agent inspection", "set spec.inspectionMode to fast or disabled")
    return setbacks.retrying(view, ErrorType.INSPECTION, _inspect)


def needs_preparing(view: View) -> bool:
    return raid.to_build(view) is not None or view.record.stale_arrays


def prepare(view: View) -> Step | None:
    volumes = raid.to_build(view)
    if volumes is not None:
        _require(view, "Software RAID", "remove spec.raid.softwareRAIDVolumes")
        return setbacks.retrying(view, ErrorType.PREPARATION, lambda view: raid.build(view, volumes))
    return raid.settle(view)


def check_cleaning(view: View) -> None:
    _require(view, "Cleaning", "set spec.automatedCleaningMode to disabled")
    cleaning.spare_hints(view)


def clean(view: View, *, to_write: bool) -> Step:
    """Work towards setting the record's `clean`. If an image is `to_write` next, its hints must match a disk first."""
    _require(view, "Cleaning", "set spec.automatedCleaningMode to disabled")
    if view.state == State.PROVISIONING:
        return cleaning.clean(view)  # Its failure is the attempt's.
    # A RAID volume that the hints name may not exist until the host has been prepared again.
    check = writing.root_disk if to_write and view.spec.raid is None else None
    return setbacks.retrying(view, ErrorType.PROVISIONING, lambda view: cleaning.clean(view, check))


def check_deployment(view: View) -> None:
    _require(view, "Writing an image", "use an image of format live-iso")
    writing.check(view)


def request_image(view: View) -> Step | None:
    return preprovisioning.publish(view, for_boot=True)


def check_boot(view: View) -> Step | None:
    source = boots.check(view)
    return None if isinstance(source, Source) else source


def deploy(view: View, deployment: Deployment) -> Step | None:
    """Clean if need be, and write the image. Return None once only the boot from disk is left."""
    if deployment.written:
        return None
    _require(view, "Writing an image", "use an image of format live-iso")
    return writing.write(view, deployment)


def aim_at_disk(view: View) -> Step | None:
    return boots.eject(view) or booting.aim(view, BootTarget.DISK, persistent=True)


def idle(view: View) -> Step | None:
    """Keep the agent of an available host for its next work, for as long as the machine is to stay on."""
    rebooting = any(request.force for request in annotations.reboots(view.annotations).requests.values())
    keep = view.spec.online and view.status.powered_on and not rebooting
    if step := view.remember(setback=None) or (None if keep else dismiss(view)):
        return step
    with blaming(ErrorType.PREPARATION):
        return preprovisioning.publish(view)


def _inspect(view: View) -> Step | Hardware:
    agent = boots.running(view)
    if not isinstance(agent, boots.Agent):
        return agent
    return jobs.await_idle(view, agent) or hardware_of(
        view.read(ReadAgentInventory(agent.endpoint)), agent.contact.neighbours, view.spec.boot_mac_address
    )


def _require(view: View, work: str, way_out: str) -> None:
    if not view.settings.agent.enabled:
        raise Unsupported(
            f"{work} needs the agent, and the operator has no agent image. "
            f"Give it one (--agent-kernel, --agent-initramfs), or {way_out}"
        )
