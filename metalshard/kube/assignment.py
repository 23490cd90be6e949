"""The two halves of the sharding protocol's conversation: the leader's assignment, and each worker's answer."""

from typing import Annotated, Literal

import msgspec

from metalshard.crds.buckets import BUCKETS

NAME = "metalshard-assignment"

Bucket = Annotated[int, msgspec.Meta(ge=0, lt=BUCKETS)]


class Share(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    owned: tuple[Bucket, ...] = ()
    draining: tuple[Bucket, ...] = ()
    """To be given up. They go to nobody else until the worker acknowledges `drained_by`."""
    drained_by: int = 0


class Assignment(msgspec.Struct, frozen=True, kw_only=True):
    v: Literal[1] = 1
    epoch: str
    """New whenever an assignment starts from nothing. Generations compare only within one epoch."""
    generation: int = 0
    shares: dict[str, Share] = msgspec.field(default_factory=dict)
    """By the name of the worker's Lease."""

    def owned_by(self, worker: str) -> frozenset[int]:
        return frozenset(self.shares.get(worker, Share()).owned)

    def supersedes(self, other: "Assignment | None") -> bool:
        return other is None or self.epoch != other.epoch or self.generation > other.generation


class Standing(msgspec.Struct, frozen=True, kw_only=True):
    v: Literal[1] = 1
    accepting: bool = False
    """Whether the worker wants buckets."""
    epoch: str = ""
    generation: int = 0
    """The worker has no task left in any bucket that this generation does not give it."""
    freeze: str = ""
    """The freeze that the worker obeys, with no write to a machine in flight."""
