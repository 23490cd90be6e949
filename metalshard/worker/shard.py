"""What the reconciler and the sharding protocol know of each other."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from metalshard.kube.freeze import Freeze
from metalshard.kube.report import Report


class Fenced(Exception):
    """Machines may not be written to now. Nothing was sent; `Tenant.wake_all` says when to try again."""


class Tenant(Protocol):
    """Whatever tends the hosts of our buckets. `acquire` and `release` never overlap."""

    async def run(self) -> None:
        """Run for the life of the worker."""

    async def acquire(self, buckets: frozenset[int]) -> None:
        """Take on these buckets too. If this is cancelled, `release` follows for them."""

    async def release(self, buckets: frozenset[int]) -> None:
        """Give up these buckets, and return once their tasks have exited."""

    async def close(self) -> None:
        """Finish what could wait until after the last handover."""

    def wake_all(self) -> None:
        """Look again at every host that may have been held up: the fence has reopened."""

    def report(self) -> Report:
        """Sum up the hosts. Called for each renewal."""


class Shard:
    """The fence. `objection` gives the reason, other than a freeze, why it is closed, or "" if there is none."""

    def __init__(
        self, objection: Callable[[], str] = lambda: "", on_quiet: Callable[[], None] = lambda: None, identity: str = ""
    ) -> None:
        self.identity = identity
        """Names the worker to BMCs, for their audit logs."""
        self.freeze = Freeze()
        self.share = 1.0
        """Our part of the fleet's buckets, by which fleet-wide rates are split."""
        self.writes_in_flight = 0
        self.refused = False
        """Whether a check has failed since the tenant was last woken, however briefly the fence was closed."""
        self._objection = objection
        self._on_quiet = on_quiet

    @property
    def frozen(self) -> bool:
        return self.freeze.frozen

    def frozen_seconds(self) -> float:
        """How long the fleet has been frozen in all. A timeout subtracts what this grew by."""
        return self.freeze.seconds(time.time())

    def closed(self) -> str:
        """Why machines may not be written to now, or "" if they may."""
        return "the fleet is frozen" if self.frozen else self._objection()

    def doubt(self) -> str:
        """Why our buckets may be another's by now, or "" if they are ours. Like `check`, it asks for a wake-up."""
        reason = self._objection()
        self.refused |= bool(reason)
        return reason

    def check(self) -> None:
        if reason := self.closed():
            self.refused = True
            raise Fenced(reason)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Check the fence, and hold back our confirmation of a freeze until the write inside has ended."""
        self.check()
        self.writes_in_flight += 1
        try:
            yield
        finally:
            self.writes_in_flight -= 1
            if self.frozen and not self.writes_in_flight:
                self._on_quiet()
