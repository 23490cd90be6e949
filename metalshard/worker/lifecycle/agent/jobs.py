"""Seeing a job through. It is recorded once, before its first order, and its progress is the agent's own list.

So a worker that takes over, or that lost an answer, gives no order twice, and an order costs no API write.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from metalshard.worker.agent.orders import Order
from metalshard.worker.agent.values import Job, Progress
from metalshard.worker.faults import Standing
from metalshard.worker.lifecycle.agent.boots import Agent
from metalshard.worker.lifecycle.agent.operations import Give
from metalshard.worker.lifecycle.record import Record
from metalshard.worker.lifecycle.steps import Remember, Step, Wait
from metalshard.worker.lifecycle.view import View

SOONEST_LOOK, LATEST_LOOK = 2.0, 5.0
LOOK_SHARE = 0.1
"""So that looking late adds at most a tenth to a long job."""


def current(agent: Agent, purpose: str) -> Job | None:
    return agent.record.job if agent.record.job and agent.record.job.purpose == purpose else None


def await_idle(view: View, agent: Agent) -> Step | None:
    """An agent takes no command, not even a question, while it runs one of a job that was given up."""
    busy = any(outcome.progress is Progress.RUNNING for outcome in agent.outcomes)
    return Wait("the agent to finish its earlier work", view.next_look(agent.record.at, LATEST_LOOK)) if busy else None


def begin(view: View, agent: Agent, purpose: str, steps: Sequence[str], record: Record, root: str = "") -> Step:
    job = Job(
        purpose=purpose,
        at=view.clock,
        agent=agent.contact.fingerprint,
        base=len(agent.outcomes),
        steps=tuple(steps),
        root=root,
    )
    return Remember(replace(record, agent=replace(agent.record, job=job)))


def advance(view: View, agent: Agent, job: Job, order_for: Callable[[str], Order | None]) -> Step | None:
    """Return None once every step has succeeded, or `order_for` has found it no longer wanted."""
    if job.agent != agent.contact.fingerprint:
        raise Standing("The agent restarted in the middle of its work")
    outcomes = agent.outcomes[job.base :]
    done = [outcome.step for outcome in outcomes if outcome.step in job.steps]
    left = job.steps[job.steps.index(done[-1]) + 1 :] if done else job.steps
    doing = left[0].rpartition(":")[2] if left else "its work"
    for outcome in outcomes:
        if outcome.progress is Progress.FAILED:
            raise Standing(f"The agent failed in {doing}: {outcome.error}")
    if any(outcome.progress is Progress.RUNNING for outcome in outcomes):
        allowed = view.settings.agent.agent_work_timeout
        if view.seconds_since(job.at) > allowed:
            raise Standing(f"The agent has not finished {doing} within {allowed:.0f} s")
        return Wait(f"the agent to finish {doing}", view.next_look(job.at, LATEST_LOOK, LOOK_SHARE, SOONEST_LOOK))
    order = next(filter(None, map(order_for, left)), None)
    return view.act(Give(agent.endpoint, order)) if order else None


def ended(record: Record) -> Record:
    """Return the record with its agent free for other work."""
    return replace(record, agent=record.agent and replace(record.agent, job=None))
