"""The takedowns of the past hour, counted by the minute so that the record has one size for any fleet."""

import math
from typing import Annotated, Literal, Self

import msgspec

from metalshard.settings.fleet import FleetSettings

_MINUTE = 60
_HOUR = 3600


def hourly_limit(settings: FleetSettings, fleet_size: int) -> int:
    return max(settings.takedown_minimum, math.floor(fleet_size * settings.takedown_percent / 100))


class Spending(msgspec.Struct, frozen=True):
    v: Literal[1] = 1
    minutes: dict[int, Annotated[int, msgspec.Meta(ge=0)]] = {}
    """Takedowns by the Unix time at which their minute ends, so that none is forgotten early."""

    def total(self, now: float) -> int:
        return sum(self._recent(now).values())

    def plus(self, count: int, now: float) -> Self:
        minutes = self._recent(now)
        end = math.ceil(now / _MINUTE) * _MINUTE
        minutes[end] = minutes.get(end, 0) + count
        return type(self)(minutes=minutes)

    def _recent(self, now: float) -> dict[int, int]:
        return {end: count for end, count in self.minutes.items() if end + _HOUR > now}
