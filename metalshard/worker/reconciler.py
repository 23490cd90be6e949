"""Keeps one tender running for each host in this worker's buckets, and none for any other."""

import asyncio
from contextlib import suppress
from typing import Any

from metalshard.crds import names
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key
from metalshard.kube.bucket_informer import BucketInformer
from metalshard.kube.client import Client, Unreadable
from metalshard.kube.errors import ApiError
from metalshard.kube.report import Report
from metalshard.kube.resources import HOSTS
from metalshard.settings.operator import Settings
from metalshard.worker.census import Census
from metalshard.worker.context import Services
from metalshard.worker.draft import show_unusable
from metalshard.worker.pacing import Starts
from metalshard.worker.shard import Shard
from metalshard.worker.tender import Tender, Workshop

PARTING_SECONDS = 2.0
"""How long a handover waits for changes to machines to end and be recorded, so that none is sent twice."""
LOGOUT_DELAY_SECONDS = 1.0
"""Logging out of all the BMCs of a handover takes CPU, which the handover needs first."""


class Reconciler:
    def __init__(self, settings: Settings, client: Client, shard: Shard) -> None:
        self._services = Services(settings, client, shard, self._wake)
        self._hosts = BucketInformer(client, HOSTS, settings.namespaces, self._on_host)
        self._shop = Workshop(self._services, self._hosts, Starts(settings.lifecycle, shard))
        self._essentials: tuple[BucketInformer[Any], ...] = (self._hosts, self._services.subscriptions.informer)
        self._census = Census()
        self._cached: frozenset[int] = frozenset()
        self._tended: frozenset[str] = frozenset()
        self._tenders: dict[Key, tuple[Tender, asyncio.Task[None]]] = {}
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        async with self._services, self._tasks:
            for informer in (*self._essentials, *self._services.companions.informers.values()):
                self._tasks.create_task(informer.run())
            self._tasks.create_task(self._services.credentials.run())
            self._tasks.create_task(self._services.events.run())

    async def acquire(self, buckets: frozenset[int]) -> None:
        self._cache(self._cached | buckets)
        for informer in (*self._essentials, self._services.credentials.informer):
            await informer.synced.wait()
        self._services.companions.set_buckets(self._cached)
        self._tended |= frozenset(map(str, buckets))
        for key in [*self._hosts.items, *self._hosts.malformed]:
            if key not in self._tenders:
                self._attend(key)
        self._tasks.create_task(self._services.companions.load())

    async def release(self, buckets: frozenset[int]) -> None:
        self._tended -= frozenset(map(str, buckets))
        leaving = [self._stop(key) for key in self._tenders if not self._ours(key)]
        if leaving:
            self._services.pool.put_off_logouts(LOGOUT_DELAY_SECONDS)
            _, late = await asyncio.wait(leaving, timeout=PARTING_SECONDS)
            for task in late:
                task.cancel()
            await asyncio.wait(leaving)
        self._cache(self._cached - buckets)
        self._services.companions.set_buckets(self._cached)

    async def close(self) -> None:
        """Finish what may wait until after a handover."""
        await self._services.events.drain()

    def wake_all(self) -> None:
        for tender, _ in self._tenders.values():
            if tender.held_up:
                tender.wake()

    def report(self) -> Report:
        return self._census.report(backlog=len(self._shop.busy))

    def _cache(self, buckets: frozenset[int]) -> None:
        self._cached = buckets
        for informer in self._essentials:
            informer.set_buckets(buckets)

    def _on_host(self, key: Key, old: BareMetalHost | None, new: BareMetalHost | None) -> None:
        self._census.replace(key, old, new)
        if key in self._tenders and new and self._ours(key):
            self._tenders[key][0].wake(by_user=old is not None and _asks_anew(old, new))
        else:
            self._attend(key)

    def _attend(self, key: Key) -> None:
        if key in self._tenders:
            self._stop(key)
        elif self._ours(key) and (host := self._hosts.items.get(key)):
            tender = Tender(host, self._shop)
            task = self._tasks.create_task(tender.run(), name=str(key))
            task.add_done_callback(lambda _: self._on_exit(tender))
            self._tenders[key] = tender, task
        if self._ours(key) and (unreadable := self._hosts.malformed.get(key)):
            self._tasks.create_task(self._show(unreadable))

    def _on_exit(self, tender: Tender) -> None:
        del self._tenders[tender.key]
        with suppress(RuntimeError):  # The worker is ending, and closing the pool logs out.
            self._tasks.create_task(tender.executor.context.release())
            if tender.key in self._hosts.items:
                self._attend(tender.key)

    def _stop(self, key: Key) -> asyncio.Task[None]:
        tender, task = self._tenders[key]
        tender.executor.stopping = True
        if not tender.executor.acting:
            task.cancel()
        return task

    def _ours(self, key: Key) -> bool:
        host = self._hosts.items.get(key) or self._hosts.malformed.get(key)
        return host is not None and host.metadata.labels.get(names.BUCKET_LABEL) in self._tended

    def _wake(self, key: Key) -> None:
        if key in self._tenders:
            self._tenders[key][0].wake()

    async def _show(self, host: Unreadable) -> None:
        with suppress(ApiError):
            message = f"This host cannot be read, so its machine is left alone: {host.error}"
            await show_unusable(self._services.client, host.metadata, message)


def _asks_anew(old: BareMetalHost, new: BareMetalHost) -> bool:
    def requests(host: BareMetalHost) -> dict[str, str]:
        return {key: value for key, value in host.metadata.annotations.items() if key != names.RECORD}

    return old.metadata.generation != new.metadata.generation or requests(old) != requests(new)
