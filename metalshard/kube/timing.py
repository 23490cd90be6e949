"""Lease arithmetic. Each process uses only its own clock, and no timestamp that another wrote."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field


def now() -> float:
    """Seconds on a clock that also counts the time during which the machine was suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


@dataclass(frozen=True, slots=True)
class Timing:
    duration: float

    @property
    def renewal(self) -> float:
        return self.duration / 6

    @property
    def retry(self) -> float:
        return self.duration / 30

    @property
    def patience(self) -> float:
        """The deadline of one request about a Lease."""
        return self.duration / 3

    def fence(self, sent: float) -> float:
        """Until when a renewal sent at `sent` lets its holder act. The last third is for writes in flight to land."""
        return sent + self.duration * 2 / 3


@dataclass(slots=True)
class Silence:
    """How long each Lease has stayed unchanged while we could have seen it change."""

    blind_after: float
    """A gap this long between answers from the API is an outage, or a pause of ours, and restarts every count."""
    _contact: float = float("-inf")
    _since: dict[str, tuple[str, float]] = field(default_factory=dict)

    def contact(self, at: float) -> None:
        if not self.in_sight(at):
            self._since = {name: (version, at) for name, (version, _) in self._since.items()}
        self._contact = at

    def in_sight(self, at: float) -> bool:
        return at - self._contact <= self.blind_after

    def observe(self, versions: Mapping[str, str], at: float) -> None:
        known = self._since
        self._since = {
            name: known[name] if name in known and known[name][0] == version else (version, at)
            for name, version in versions.items()
        }

    def of(self, name: str, at: float) -> float:
        return at - self._since[name][1] if name in self._since and self.in_sight(at) else 0.0
