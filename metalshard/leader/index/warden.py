"""Hands out permits within the fleet's limits. A takedown is on record before anyone hears of it."""

import time
from collections.abc import Callable, Iterable

import msgspec
import structlog
from prometheus_client import Gauge

from metalshard.crds.grant import Permit
from metalshard.crds.meta import Key
from metalshard.kube.client import Client
from metalshard.kube.objects import ConfigMap
from metalshard.kube.resources import CONFIG_MAPS
from metalshard.leader.index.budget import Spending, hourly_limit
from metalshard.leader.index.entry import Entry
from metalshard.leader.index.permits import Permits
from metalshard.leader.index.workqueue import WorkQueue
from metalshard.settings.fleet import FleetSettings

log = structlog.get_logger()

LEDGER = "metalshard-takedowns"
RECHECK_SECONDS = 15.0

WAITING = Gauge("metalshard_permits_withheld", "Hosts that wait for a permit.", ["permit"])
FLASHING = Gauge("metalshard_hosts_flashing", "Hosts that hold a permit to flash.")


class Warden:
    def __init__(
        self,
        client: Client,
        settings: FleetSettings,
        namespace: str,
        fleet_size: Callable[[], int],
        wake: Callable[[Iterable[Key]], None],
    ) -> None:
        self._client = client
        self._settings = settings
        self._ledger = Key(namespace, LEDGER)
        self._fleet_size = fleet_size
        self._wake = wake
        self._permits = Permits()
        self._queue = WorkQueue("permit", self._decide, len(Permit))

    async def run(self) -> None:
        self._measure()
        try:
            await self._queue.run()
        finally:
            self._permits = Permits()
            self._measure()

    def observe(self, key: Key, host: Entry | None) -> None:
        if self._permits.put(host) if host else self._permits.remove(key):
            for permit in Permit:
                self._queue.add(permit)

    def answer(self, host: Entry) -> tuple[str, str]:
        return self._permits.answer(host)

    async def _decide(self, permit: Permit) -> float | None:
        permits = self._permits
        try:
            if permit is Permit.FLASH:
                room = self._settings.flash_limit - permits.holding(permit)
            elif self._settings.takedown_budget and permits.waiting(permit):
                return await self._spend()
            else:
                room = permits.waiting(permit)
            self._wake(permits.allow(permits.front(permit, room)) + permits.withhold(permit))
            return None
        finally:
            self._measure()

    async def _spend(self) -> float:
        ledger = await self._client.get(CONFIG_MAPS, self._ledger)
        limit = hourly_limit(self._settings, self._fleet_size())
        try:
            spending = msgspec.json.decode(ledger.data.get("spending", ""), type=Spending) if ledger else Spending()
        except msgspec.DecodeError as error:
            log.error("unreadable ledger: taking this hour's budget as spent", key=str(self._ledger), error=str(error))
            await self._record(ledger, Spending().plus(limit, time.time()))
            return 0
        tickets = self._permits.front(Permit.TAKEDOWN, limit - spending.total(time.time()))
        if not tickets:
            self._wake(self._permits.withhold(Permit.TAKEDOWN))
            return RECHECK_SECONDS
        await self._record(ledger, spending.plus(len(tickets), time.time()))
        self._wake(self._permits.allow(tickets))
        return 0

    async def _record(self, ledger: ConfigMap | None, spending: Spending) -> None:
        data = {"spending": msgspec.json.encode(spending).decode()}
        if ledger is None:
            body = {"metadata": {"name": LEDGER}, "data": data}
            await self._client.create(CONFIG_MAPS, self._ledger.namespace, body)
        else:
            patch = {"metadata": {"resourceVersion": ledger.metadata.resource_version}, "data": data}
            await self._client.patch(CONFIG_MAPS, self._ledger, patch)

    def _measure(self) -> None:
        FLASHING.set(self._permits.holding(Permit.FLASH))
        for permit in Permit:
            WAITING.labels(permit).set(self._permits.waiting(permit))
