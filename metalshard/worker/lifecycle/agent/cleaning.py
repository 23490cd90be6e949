"""Wiping the metadata of all disks that are not spared."""

from collections.abc import Callable

from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.deployment import RootDeviceHints
from metalshard.crds.status import State
from metalshard.worker.agent import disks
from metalshard.worker.agent.inventory import BlockDevice
from metalshard.worker.agent.orders import EraseMetadata
from metalshard.worker.lifecycle.agent import boots, jobs
from metalshard.worker.lifecycle.agent.boots import Agent
from metalshard.worker.lifecycle.agent.operations import ReadAgentInventory
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.steps import Remember, Step
from metalshard.worker.lifecycle.view import View

PURPOSE = "clean"


def spare_hints(view: View) -> tuple[RootDeviceHints, ...]:
    return disks.spare_hints(view.annotations.get(names.SPARE_DISKS))


def spared(view: View, agent: Agent) -> tuple[str, ...]:
    """The annotation is read as each order is given, so a disk can be spared until the last moment."""
    hints = spare_hints(view)
    return disks.spared_disks(hints, view.read(ReadAgentInventory(agent.endpoint)).disks) if hints else ()


def identity(disk: BlockDevice) -> str:
    """Name a disk in a way that holds across boots."""
    return digest(disk.serial or disk.wwn or disk.by_path or disk.name)


def erase(view: View, agent: Agent) -> EraseMetadata:
    """The agent tells an array's members by udev's database, which lags, so it is told those of our new arrays."""
    raid, members = view.status.provisioning.raid, []
    if view.state == State.PROVISIONING and raid and raid.software_raid_volumes:
        found = view.read(ReadAgentInventory(agent.endpoint)).disks
        members = [disk.name for disk in found if disks.arrays(found) and identity(disk) in view.record.array_disks]
    return EraseMetadata(spared(view, agent), tuple(members))


def clean(view: View, check: Callable[[View, Agent], object] | None = None) -> Step:
    """The last step records the disks as clean. `check` raises whatever should keep the work from beginning."""
    if view.record.agent is None:
        spare_hints(view)
    agent = boots.running(view)
    if not isinstance(agent, Agent):
        return agent
    if job := jobs.current(agent, PURPOSE):
        step = jobs.advance(view, agent, job, lambda _: erase(view, agent))
        return step or Remember(replace(jobs.ended(view.record), clean=True, setback=None))
    if step := jobs.await_idle(view, agent):
        return step
    if check:
        check(view, agent)
    return jobs.begin(view, agent, PURPOSE, [EraseMetadata.step], view.record)
