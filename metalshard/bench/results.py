"""What a benchmark found. Its JSON is these structures."""

import math
from collections.abc import Sequence
from typing import Self

import msgspec


class Latency(msgspec.Struct, frozen=True):
    """Seconds from asking until status followed, by nearest rank."""

    count: int
    p50: float
    p90: float
    p99: float
    max: float
    percentiles: tuple[float, ...]
    """The 0th to the 100th."""

    @classmethod
    def of(cls, samples: Sequence[float]) -> Self:
        ranked = sorted(samples)
        at = tuple(round(ranked[max(math.ceil(len(ranked) * n / 100) - 1, 0)], 3) for n in range(101))
        return cls(len(ranked), at[50], at[90], at[99], at[100], at)


class Result(msgspec.Struct, frozen=True, kw_only=True):
    seconds: float
    """Until the last host's status followed."""
    measured_seconds: float
    """The same, and the wait for background writes to end. All that is spent is counted over this time."""
    latency: Latency | None
    failures: dict[str, int]
    cpu_seconds: dict[str, float]
    pss_mib: dict[str, float]
    api_writes: dict[str, int] | None
    """By resource, without Leases or the benchmark's own. None if the API server's metrics are closed to us."""
    lease_writes: int | None
    bmc_requests: int
    bmc_connections: int
    notes: dict[str, float] = {}
    """Figures that only this scenario has."""


class Row(msgspec.Struct, frozen=True):
    scenario: str
    description: str
    operator: Result
    floor: Result | None


class Report(msgspec.Struct, frozen=True, kw_only=True):
    version: str
    date: str
    machine: str
    hosts: int
    workers: int
    profile: str
    rows: list[Row]

    @property
    def failed(self) -> bool:
        return any(result and result.failures for row in self.rows for result in (row.operator, row.floor))
