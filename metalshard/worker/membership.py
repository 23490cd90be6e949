"""A worker's side of the sharding protocol.

The tenant holds only buckets that an assignment gave to our current Lease, and a generation is acknowledged only
once the tasks of every other bucket have exited.
"""

import asyncio
from collections.abc import Callable

import structlog
from prometheus_client import Counter, Gauge

from metalshard.crds.buckets import BUCKETS
from metalshard.crds.meta import Key
from metalshard.kube import assignment, documents, freeze
from metalshard.kube.assignment import Assignment, Standing
from metalshard.kube.client import Client
from metalshard.kube.errors import ApiError
from metalshard.kube.informer import Informer
from metalshard.kube.process import Bell, Seat, aside
from metalshard.kube.resources import CONFIG_MAPS
from metalshard.kube.timing import Timing, now
from metalshard.settings.operator import Settings
from metalshard.worker.shard import Shard, Tenant
from metalshard.worker.tenure import Tenure

log = structlog.get_logger()

HOSTS = Gauge("metalshard_hosts", "Hosts that this worker tends.", ["state", "operational_status", "error_type"])
BACKLOG = Gauge("metalshard_worker_backlog", "Hosts with work in hand or waiting.", ["worker"])
HELD = Gauge("metalshard_worker_buckets", "Buckets that this worker holds.", ["worker"])
FENCED = Gauge("metalshard_worker_fenced", "1 while this worker may not write to machines.", ["worker"])
FROZEN = Gauge("metalshard_frozen", "1 while this worker sees the fleet frozen.", ["worker"])
HANDOVERS = Counter("metalshard_bucket_handovers", "Buckets that this worker took or gave up.", ["direction"])


class Membership:
    def __init__(self, settings: Settings, client: Client, seat: Seat, tenant: Callable[[Shard], Tenant]) -> None:
        self._settings = settings
        self._client = client
        self._seat = seat
        self._timing = Timing(settings.lease_seconds)
        self._state = Informer(client, CONFIG_MAPS, [client.namespace], self._state_changed, documents.SELECTOR)
        self._tenure = self._new_tenure()
        self._briefed_term = 0
        self._assignment: Assignment | None = None
        self._acknowledged = Assignment(epoch="")
        self._held: frozenset[int] = frozenset()
        self._acquiring: asyncio.Task[None] | None = None
        self._arrived = False
        """Whether we have ever tended a share. Until then a rollout must not go on to the next pod."""
        self._was_closed = "starting"
        self._report_due = 0.0
        self._work = Bell()
        self._shard = Shard(self._objection, seat.bell.ring, seat.holder)
        self._tenant = tenant(self._shard)

    async def run(self) -> None:
        """Serve under one Lease after another, until the seat is told to stop."""
        async with asyncio.TaskGroup() as tasks:
            helpers = [tasks.create_task(work()) for work in (self._tenant.run, self._state.run, self._attend)]
            while not self._seat.stopping:
                renewals = tasks.create_task(aside(self._tenure.keep))
                await self._follow(tasks)
                renewals.cancel()
                await asyncio.wait([renewals])
                await self._tenure.release()
                self._tenure, self._briefed_term = self._new_tenure(), 0
            await self._tenant.close()
            for helper in helpers:
                helper.cancel()

    def _new_tenure(self) -> Tenure:
        return Tenure(self._client, self._seat.holder, self._settings, self._seat.bell)

    def _objection(self) -> str:
        if self._seat.hold:
            return self._seat.hold
        if now() >= self._tenure.deadline:
            return "our Lease is in doubt"
        return "" if self._briefed_term == self._tenure.term else "we have yet to see whether the fleet is frozen"

    @property
    def _leaving(self) -> bool:
        return self._seat.stopping or self._tenure.lost

    def _wanted(self) -> frozenset[int]:
        if self._leaving or self._seat.hold or self._assignment is None:
            return frozenset()
        return self._assignment.owned_by(self._tenure.name)

    async def _follow(self, tasks: asyncio.TaskGroup) -> None:
        """Keep the tenant's buckets equal to what we are given, until we are leaving and hold none."""
        while self._held or not self._leaving:
            followed, wanted = self._assignment, self._wanted()
            if lost := self._held - wanted:
                await self._tenant.release(lost)
                self._hold(self._held - lost, "released", len(lost))
            self._acknowledged = followed or self._acknowledged
            self._seat.bell.ring()
            if lost:
                continue
            if gained := wanted - self._held:
                self._hold(wanted, "acquired", len(gained))
                self._acquiring = tasks.create_task(self._tenant.acquire(gained))
                await asyncio.wait([self._acquiring])
                if self._acquiring.cancelled():
                    await self._tenant.release(gained)
                    self._hold(wanted - gained, "released", len(gained))
                self._acquiring, self._report_due = None, 0.0
            else:
                await self._work.wait()

    def _hold(self, buckets: frozenset[int], direction: str, count: int) -> None:
        self._held = buckets
        self._shard.share = max(len(buckets), 1) / BUCKETS
        self._client.writes.rate = self._settings.api_write_rate * self._shard.share
        self._report_due = 0.0
        HANDOVERS.labels(direction).inc(count)
        log.info(f"{direction} buckets", count=count, held=len(buckets))

    def _state_changed(self, key: Key, *_: object) -> None:
        stored = self._state.items.get(key)
        if key.name == freeze.NAME:
            self._shard.freeze = freeze.freeze_in(stored)
        elif key.name == assignment.NAME:
            offered = documents.read(stored, Assignment)
            if offered and offered.supersedes(self._assignment):
                self._assignment = offered
                self._work.ring()
        self._seat.bell.ring()

    async def _attend(self) -> None:
        """React to whatever changed. This never waits for the tenant, so a slow handover delays no freeze."""
        while True:
            if self._briefed_term != self._tenure.term:
                await self._brief()
            if self._leaving or self._wanted() != self._held:
                self._work.ring()
            if self._acquiring and not self._acquiring.cancelling() and not self._held <= self._wanted():
                self._acquiring.cancel()
            self._announce_fence()
            if now() >= self._report_due:
                self._report()
            self._tenure.publish(self._standing())
            none_left = self._assignment is not None and len(self._assignment.shares) >= BUCKETS
            self._arrived |= none_left or bool(self._held and not self._acquiring)
            self._seat.ready = self._arrived and self._tenure.published.accepting and not self._objection()
            await self._seat.bell.wait(self._timing.renewal)

    async def _brief(self) -> None:
        """Read the brake afresh: a freeze does not wait for a worker whose Lease is new or had lapsed."""
        tenure, term = self._tenure, self._tenure.term
        key = Key(self._client.namespace, freeze.NAME)
        try:
            async with asyncio.timeout(self._timing.patience):
                stored = await self._client.get(CONFIG_MAPS, key)
        except (ApiError, TimeoutError) as error:
            log.warning("cannot see whether the fleet is frozen", error=str(error))
            return
        if stored:
            self._state.store(stored)
        self._shard.freeze = freeze.freeze_in(self._state.items.get(key, stored))
        if tenure is self._tenure:
            self._briefed_term = term

    def _standing(self) -> Standing:
        return Standing(
            accepting=not (self._leaving or self._seat.hold),
            epoch=self._acknowledged.epoch,
            generation=self._acknowledged.generation,
            freeze="" if self._shard.writes_in_flight else self._shard.freeze.id,
        )

    def _announce_fence(self) -> None:
        closed = self._shard.closed()
        if closed != self._was_closed:
            log.info("fence closed" if closed else "fence open", reason=closed)
        if not closed and (self._was_closed or self._shard.refused):
            self._shard.refused = False
            self._tenant.wake_all()
        self._was_closed = closed
        FENCED.labels(self._seat.name).set(bool(closed))
        FROZEN.labels(self._seat.name).set(self._shard.frozen)

    def _report(self) -> None:
        self._report_due = now() + self._timing.renewal / 2
        report = self._tenure.report = self._tenant.report().bounded()
        HOSTS.clear()
        for tally in report.tallies:
            HOSTS.labels(tally.state, tally.operational_status, tally.error_type).inc(tally.count)
        BACKLOG.labels(self._seat.name).set(report.backlog)
        HELD.labels(self._seat.name).set(len(self._held))
