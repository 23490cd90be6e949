"""When inspection, RAID or cleaning fails: say why, take the agent away, and try again after a growing pause."""

from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.status import ErrorType
from metalshard.worker.agent.values import Setback
from metalshard.worker.faults import Denied, Standing
from metalshard.worker.lifecycle.agent import boots
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.errors import LONGEST_MESSAGE, mark
from metalshard.worker.lifecycle.steps import Remember, Step, Wait
from metalshard.worker.lifecycle.view import View

T = TypeVar("T")

MOST_GROWTH = 5
"""With the default settings, the longest pause is under an hour."""


def retrying(view: View, error_type: ErrorType, work: Callable[[View], T]) -> T | Step:
    """Do `work`, unless it has just failed. An edit of the host's spec or spared disks ends the pause."""
    record, asked = view.record, digest((view.host.metadata.generation, view.annotations.get(names.SPARE_DISKS)))
    setback = record.setback if record.setback and record.setback.occasion == boots.occasion(view) else None
    if setback:
        if record.agent and record.agent.boot == setback.boot and (step := boots.dismiss(view)):
            return step
        settings = view.settings.lifecycle
        pause = settings.retry_seconds * 4 ** min(setback.count, MOST_GROWTH) - view.seconds_since(setback.at)
        if pause > 0 and setback.asked == asked:
            return Wait("the next try after the agent's failure", min(pause, settings.poll_seconds))
    try:
        return work(view)
    except Standing as fault:
        if record.agent is None or isinstance(fault, Denied):
            raise
        setback = Setback(
            occasion=boots.occasion(view),
            asked=asked,
            boot=record.agent.boot,
            count=1 + (setback.count if setback else 0),
            at=view.clock,
        )
        return mark(view, error_type, str(fault)[:LONGEST_MESSAGE], then=Remember(replace(record, setback=setback)))
