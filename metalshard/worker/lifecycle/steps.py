"""What a decision can be. A step is complete: carrying it out needs no further choice.

`Update` and `Remember` change a draft, which is written, in the order decided, before anything else that can be seen
from outside. So states that need no waiting fold into one write. Every write is conditional on the host's version.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, Generic, TypeAlias, TypeVar

from metalshard.crds.status import HostStatus
from metalshard.worker.lifecycle.record import Record

T_co = TypeVar("T_co", covariant=True)


class Query(Generic[T_co]):
    """A question about the world, which changes nothing. Subclasses are frozen dataclasses."""

    slow: ClassVar[bool] = False
    """Whether the user should see the host's state while this is being answered."""
    about_machine: ClassVar[bool] = True
    """Whether a change to the machine outdates the answer."""


class Impact(IntEnum):
    OBJECTS = 0
    """Writes Kubernetes objects, and leaves the machine alone."""
    SETTINGS = 1
    """Changes the machine without disturbing what runs on it."""
    START = 2
    STOP = 3
    """Stops or restarts what runs on it."""
    DESTROY = 4
    """Wipes or overwrites disks or firmware."""


class Action:
    """A change to the world. Subclasses are frozen dataclasses, whose `str` says what is done and holds no secret."""

    @property
    def impact(self) -> Impact:
        return Impact.SETTINGS


@dataclass(frozen=True, slots=True)
class Event:
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True, slots=True)
class Read:
    query: Query[object]


@dataclass(frozen=True, slots=True)
class Update:
    status: HostStatus
    event: Event | None = None
    then: "Step | None" = None
    """Follows with no new decision, which would meet the same fault and count it again."""


@dataclass(frozen=True, slots=True)
class Remember:
    record: Record


@dataclass(frozen=True, slots=True)
class Edit:
    """Change the host outside its status, in one write."""

    remove_annotations: tuple[str, ...] = ()
    record: Record | None = None
    finalizers: tuple[str, ...] | None = None
    architecture: str = ""
    bucket: int | None = None
    event: Event | None = None


@dataclass(frozen=True, slots=True)
class Act:
    action: Action
    intent: Record | None = None
    """Written first, for an action that must not repeat. Taken back if the action certainly did not happen."""
    after: Record | None = None
    """Remembered once the action has been carried out."""
    if_unsure: Record | None = None
    """Remembered if there is no telling whether it was."""
    event: Event | None = None


@dataclass(frozen=True, slots=True)
class Wait:
    """End the pass. The next begins with no observations, after `seconds` or at a change to the host."""

    reason: str
    seconds: float | None = None
    """None means at the host's next regular poll."""
    failing: bool = False


def hold(reason: str) -> Wait:
    """Leave the BMC alone until the host changes."""
    return Wait(reason, math.inf)


Step: TypeAlias = Read | Update | Remember | Edit | Act | Wait
