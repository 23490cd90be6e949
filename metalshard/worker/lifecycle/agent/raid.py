"""Software RAID: delete the arrays that there are, wipe the new ones' members, and create them."""

from msgspec.structs import replace

from metalshard.crds.deployment import Raid, SoftwareRaidVolume
from metalshard.crds.status import State
from metalshard.worker.agent import disks
from metalshard.worker.agent.orders import Array, CreateArrays, DeleteArrays, EraseMetadata, Order
from metalshard.worker.lifecycle.agent import arrays, boots, cleaning, jobs
from metalshard.worker.lifecycle.agent.boots import Agent
from metalshard.worker.lifecycle.agent.operations import ReadAgentInventory
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.status import amend
from metalshard.worker.lifecycle.steps import Remember, Step
from metalshard.worker.lifecycle.view import View


def to_build(view: View) -> tuple[SoftwareRaidVolume, ...] | None:
    """Return the volumes to build, or None if there is no work. A spec that lists none keeps what there is."""
    wanted = view.spec.raid.software_raid_volumes if view.spec.raid and not view.spec.externally_provisioned else None
    left_over = not wanted and view.record.array_disks
    return wanted if wanted != arrays.built(view) or view.record.stale_arrays or left_over else None


def for_next_image(view: View) -> tuple[SoftwareRaidVolume, ...]:
    """Return the volumes that the host will have once it is prepared."""
    if view.state != State.PROVISIONING and (view.record.stale_arrays or to_build(view) is not None):
        return to_build(view) or ()
    return arrays.built(view)


def build(view: View, volumes: tuple[SoftwareRaidVolume, ...]) -> Step:
    disks.check_volumes(volumes)
    cleaning.spare_hints(view)
    agent = boots.running(view)
    if not isinstance(agent, Agent):
        return agent
    purpose = f"raid {digest(volumes)}"
    job = jobs.current(agent, purpose)
    if job is None:
        if step := jobs.await_idle(view, agent):
            return step
        steps = [DeleteArrays.step, EraseMetadata.step, CreateArrays.step] if volumes else [DeleteArrays.step]
        return jobs.begin(view, agent, purpose, steps, replace(view.record, stale_arrays=True))
    recorded = view.status.provisioning
    raid = replace(recorded.raid or Raid(), software_raid_volumes=volumes)
    return (
        jobs.advance(view, agent, job, lambda step: _order(view, agent, volumes, step))
        or amend(view, provisioning=replace(recorded, raid=raid))
        or Remember(
            replace(jobs.ended(view.record), array_disks=_known(view, agent, volumes), stale_arrays=False, setback=None)
        )
    )


def _known(view: View, agent: Agent, volumes: tuple[SoftwareRaidVolume, ...]) -> tuple[str, ...]:
    found, spared = view.read(ReadAgentInventory(agent.endpoint)).disks, cleaning.spared(view, agent)
    members = {name for volume in volumes for name in disks.members(volume, found, spared)}
    under = [disk for disk in found if disk.name in members]
    return tuple(map(arrays.identity, [*under, *disks.arrays(found)])) if under else ()


def settle(view: View) -> Step | None:
    """With no volumes in the spec, stop any build, and stop claiming arrays that were used or may be gone."""
    agent, recorded = view.record.agent, view.status.provisioning
    if agent and agent.job:
        return boots.dismiss(view)
    if view.record.stale_arrays and recorded.raid:
        gone = replace(recorded, raid=replace(recorded.raid, software_raid_volumes=None))
        return amend(view, provisioning=gone) or view.remember(stale_arrays=False)
    return view.remember(stale_arrays=False)


def _order(view: View, agent: Agent, volumes: tuple[SoftwareRaidVolume, ...], step: str) -> Order | None:
    """The whole layout is worked out for every step, so one that cannot be built stops the first."""
    found, spared = view.read(ReadAgentInventory(agent.endpoint)).disks, cleaning.spared(view, agent)
    layout = tuple(Array(each.level, each.size_gibibytes, disks.members(each, found, spared)) for each in volumes)
    if step == DeleteArrays.step:
        arrays.check_unspared(view, found, spared, "Building software RAID deletes every array")
        # A spared disk may be of an array that did not start, which the inventory leaves out.
        return DeleteArrays() if disks.arrays(found) or not spared else None
    if step == EraseMetadata.step:
        members = {name for array in layout for name in array.members}
        return EraseMetadata(tuple(disk.name for disk in found if disk.name not in members))
    return CreateArrays(layout)
