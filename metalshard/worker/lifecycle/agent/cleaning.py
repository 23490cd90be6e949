"""Wiping the metadata of all disks that are not spared."""

from collections.abc import Callable

from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.deployment import RootDeviceHints
from metalshard.crds.status import State
from metalshard.worker.agent import disks
from metalshard.worker.agent.orders import EraseMetadata
from metalshard.worker.lifecycle.agent import arrays, boots, jobs
from metalshard.worker.lifecycle.agent.boots import Agent
from metalshard.worker.lifecycle.agent.operations import ReadAgentInventory
from metalshard.worker.lifecycle.steps import Remember, Step
from metalshard.worker.lifecycle.view import View

PURPOSE = "clean"


def spare_hints(view: View) -> tuple[RootDeviceHints, ...]:
    return disks.spare_hints(view.annotations.get(names.SPARE_DISKS))


def spared(view: View, agent: Agent) -> tuple[str, ...]:
    """The annotation is read as each order is given, so a disk can be spared until the last moment."""
    hints = spare_hints(view)
    return disks.spared_disks(hints, view.read(ReadAgentInventory(agent.endpoint)).disks) if hints else ()


def erase(view: View, agent: Agent) -> EraseMetadata:
    """Return the order that cleans. Raise if it would leave data that it can tell was not to be spared."""
    kept, new_arrays = spared(view, agent), view.state == State.PROVISIONING and arrays.built(view)
    if not kept and not new_arrays:
        return EraseMetadata(())
    found = view.read(ReadAgentInventory(agent.endpoint)).disks
    disks.check_multipath(found, kept)
    # The agent tells an array's members by udev's database, which lags, so it is told those of our new arrays.
    members = arrays.members(view, found) if new_arrays else ()
    if kept and (wiped := arrays.to_wipe(view, found, kept)):
        others = (disk.name for disk in found if disks.is_array(disk) and disk.name not in (*wiped, *kept))
        return EraseMetadata((), (*kept, *others, *members))
    return EraseMetadata(kept, members)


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
