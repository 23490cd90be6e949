"""Wiping the metadata of all disks that are not spared."""

from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.deployment import RootDeviceHints
from metalshard.worker.agent import disks
from metalshard.worker.agent.orders import EraseMetadata
from metalshard.worker.lifecycle.agent import boots, jobs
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


def clean(view: View) -> Step:
    """The last step records the disks as clean."""
    if view.record.agent is None:
        spare_hints(view)
    agent = boots.running(view)
    if not isinstance(agent, Agent):
        return agent
    if job := jobs.current(agent, PURPOSE):
        step = jobs.advance(view, agent, job, lambda _: EraseMetadata(spared(view, agent)))
        return step or Remember(replace(jobs.ended(view.record), clean=True, setback=None))
    return jobs.await_idle(view, agent) or jobs.begin(view, agent, PURPOSE, [EraseMetadata.step], view.record)
