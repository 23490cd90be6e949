"""Follows every host, and writes each one's label and grant."""

import asyncio
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from metalshard.crds.grant import Grant
from metalshard.crds.meta import Key
from metalshard.kube.client import Client
from metalshard.kube.informer import Informer
from metalshard.kube.resources import HOSTS, Resource
from metalshard.leader.index import slim
from metalshard.leader.index.claims import Claims
from metalshard.leader.index.companions import KINDS, Companions
from metalshard.leader.index.entry import Entry, stamp, summarise
from metalshard.leader.index.resolver import Lookup, Resolver, is_name, system_lookup
from metalshard.leader.index.roster import Claimant
from metalshard.leader.index.secrets import Secrets
from metalshard.leader.index.warden import Warden
from metalshard.leader.index.workqueue import WorkQueue
from metalshard.settings.operator import Settings

_CONCURRENCY = 32
_SECRET_LIST_SECONDS = 3.0
_HOSTS: Resource[Any] = HOSTS.decoded_as(slim.Host)  # Decoded as a slim.Host, and kept as an Entry.


async def run_index(client: Client, settings: Settings, namespace: str, lookup: Lookup = system_lookup) -> None:
    """Run until cancelled. `namespace` is the operator's own."""
    await Index(client, settings, namespace, lookup).run()


class Index:
    def __init__(self, client: Client, settings: Settings, namespace: str, lookup: Lookup) -> None:
        self._client = client
        self._informer = Informer(client, _HOSTS, settings.namespaces, self._changed, keep=self._summarise, gentle=True)
        self._hosts: dict[Key, Entry] = self._informer.items
        self._claims: Claims | None = None  # Until every host is known.
        self._queue = WorkQueue("host", self._reconcile, _CONCURRENCY)
        self._resolver = Resolver(lookup, self._judge)
        self._secrets = Secrets(client, settings.namespaces, self._hosts)
        self._companions = [Companions(client, kind, settings.namespaces, self._hosts) for kind in KINDS]
        self._warden = Warden(client, settings.fleet, namespace, self._hosts.__len__, self._wake)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._informer.run())
            tasks.create_task(self._secrets.informer.run())
            tasks.create_task(self._resolver.run())
            await self._informer.synced.wait()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._secrets.informer.synced.wait(), _SECRET_LIST_SECONDS)
            await self._resolver.answered()
            self._begin()
            tasks.create_task(self._secrets.run())
            tasks.create_task(self._warden.run())
            tasks.create_task(self._queue.run())
            for companions in self._companions:
                tasks.create_task(companions.run())

    def _begin(self) -> None:
        self._claims = Claims(filter(None, map(self._claimant, self._hosts)))
        for host in sorted(self._hosts.values(), key=_longest_waiting):
            self._warden.observe(host.key, host)
            self._queue.add(host.key)

    def _summarise(self, host: slim.Host) -> Entry:
        return summarise(host, self._hosts.get(host.metadata.key))

    def _changed(self, key: Key, old: Entry | None, new: Entry | None) -> None:
        self._secrets.observe(old, new)
        if (before := _bmc_host(old)) != (after := _bmc_host(new)):
            self._resolver.forget(before, key)
            if after and is_name(after):
                self._resolver.follow(after, key)
        if self._claims is None:
            return
        self._judge(key)
        self._warden.observe(key, new)
        self._queue.add(key)
        if _routing(old) != _routing(new):
            for companions in self._companions:
                companions.wake(key)

    def _claimant(self, key: Key) -> Claimant | None:
        """Return None for a host that is gone, or whose BMC's name is being resolved."""
        host = self._hosts.get(key)
        if host is None or (ips := self._resolver.ips(_bmc_host(host))) is None:
            return None
        return replace(host.claimant, ips=ips) if ips else host.claimant

    def _judge(self, key: Key) -> None:
        if self._claims is not None:
            claimant = self._claimant(key)
            self._wake(self._claims.put(claimant) if claimant else self._claims.remove(key))

    def _wake(self, keys: Iterable[Key]) -> None:
        for key in keys:
            self._queue.add(key)

    async def _reconcile(self, key: Key) -> None:
        if (host := self._hosts.get(key)) and not host.labelled:
            await self._secrets.prepared(host)
        host, ruling = self._hosts.get(key), self._claims.ruling(key) if self._claims else None
        if host is None or ruling is None:
            return
        if host.readdressed:
            patch = slim.conditional(host.resource_version, {}) | {"status": {"goodCredentials": None}}
            self._informer.store(await self._client.patch(_HOSTS, key, patch, status=True))
            return
        permitted, withheld = self._warden.answer(host)
        grant = Grant(
            v=1,
            uid=host.uid,
            claim=host.claim,
            verdict=ruling.verdict,
            reason=ruling.reason,
            permitted=permitted,
            withheld=withheld,
        )
        if changes := stamp(host, grant):
            patch = slim.conditional(host.resource_version, changes)
            self._informer.store(await self._client.patch(_HOSTS, key, patch))


def _bmc_host(host: Entry | None) -> str:
    return host.claimant.system.host if host and host.claimant.system else ""


def _routing(host: Entry | None) -> tuple[object, ...]:
    return (host.uid, host.bucket, host.labelled, host.active) if host else ()


def _longest_waiting(host: Entry) -> tuple[bool, int]:
    """Restore the line for permits: a waiting host was last written to when it was told to wait."""
    return not (host.grant and host.grant.withheld), int(host.resource_version)
