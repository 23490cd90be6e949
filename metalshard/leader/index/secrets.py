"""Keeps the Secrets that hosts depend on for as long as they do. Only their metadata is ever read."""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from metalshard.crds import names
from metalshard.crds.meta import Key
from metalshard.kube.client import Client
from metalshard.kube.informer import Informer
from metalshard.kube.resources import SECRETS
from metalshard.leader.index.custody import hold_secret, release_secret
from metalshard.leader.index.entry import Entry
from metalshard.leader.index.multimap import Multimap
from metalshard.leader.index.slim import Stub, conditional
from metalshard.leader.index.workqueue import WorkQueue

MISSING_SECONDS = 10.0
MISSING_RATE = 100
"""Looks a second for all missing Secrets together."""
PATIENCE_SECONDS = 3.0
_CONCURRENCY = 32
_OBJECT_NAME = re.compile("[a-z0-9][a-z0-9.-]{0,252}")
_SECRETS = SECRETS.decoded_as(Stub, metadata_only=True)


class Secrets:
    def __init__(self, client: Client, namespaces: Sequence[str], hosts: Mapping[Key, Entry]) -> None:
        self._client = client
        self._hosts = hosts
        self._logins: Multimap[Key, Key] = Multimap()
        self._users: Counter[Key] = Counter()
        self._inactive_users: Counter[Key] = Counter()
        self._queue = WorkQueue("Secret", self._reconcile, _CONCURRENCY)
        self.informer = Informer(
            client,
            _SECRETS,
            namespaces,
            lambda key, old, new: self._queue.add(key),
            selector=f"{names.SECRET_LABEL}={names.SECRET_LABEL_VALUE}",
            gentle=True,
        )

    async def run(self) -> None:
        """Call this once every host has been observed: until then any Secret may look unused."""
        await self.informer.synced.wait()
        await self._queue.run()

    def observe(self, old: Entry | None, new: Entry | None) -> None:
        if old and new and _usage(old) == _usage(new):
            return
        if old:
            self._logins.discard(Key(old.key.namespace, old.bmc_secret), old.key)
            self._count(old, -1)
        if new:
            if new.bmc_secret:
                self._logins.add(Key(new.key.namespace, new.bmc_secret), new.key)
            self._count(new, +1)

    async def prepared(self, host: Entry) -> None:
        """Give our write to the host's BMC Secret a moment to land, since a worker takes any write for a rotation."""
        key = Key(host.key.namespace, host.bmc_secret)
        if self.informer.synced.is_set() and not self._queue.is_deferred(key):
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await self._queue.handled(key)

    def _count(self, host: Entry, step: int) -> None:
        for name in filter(_OBJECT_NAME.fullmatch, (host.bmc_secret, host.network_secret)):
            key = Key(host.key.namespace, name)
            for counter in (self._users,) if host.active else (self._users, self._inactive_users):
                counter[key] += step
                if not counter[key]:
                    del counter[key]
            self._queue.add(key)

    async def _reconcile(self, key: Key) -> float | None:
        secret = self.informer.items.get(key)
        if secret is None:
            secret = await self._client.get(_SECRETS, key)
        if secret is None:  # Its creation will send no event, as it will lack the label.
            return max(MISSING_SECONDS, self._queue.deferred / MISSING_RATE) if self._users[key] else None
        if self._users[key]:
            adopt = self._users[key] > self._inactive_users[key]
            changes = hold_secret(secret.metadata, self._logins[key], self._hosts, adopt=adopt)
        else:
            changes = release_secret(secret.metadata, self._hosts)
        if changes:
            patch = conditional(secret.metadata.resource_version, changes)
            secret = await self._client.patch(_SECRETS, key, patch)
            if secret.metadata.labels.environment == names.SECRET_LABEL_VALUE:  # Else no event would ever update it.
                self.informer.store(secret)
        return None


def _usage(host: Entry) -> tuple[str, str, str, bool]:
    return host.uid, host.bmc_secret, host.network_secret, host.active
