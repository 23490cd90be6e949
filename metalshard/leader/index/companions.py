"""Routes the objects that belong to a host to its worker, and looks after those whose host does not exist."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from metalshard.crds.meta import Key
from metalshard.kube import resources
from metalshard.kube.client import Client
from metalshard.kube.informer import Informer
from metalshard.kube.resources import Resource
from metalshard.leader.index.custody import attach_companion, release_companion
from metalshard.leader.index.entry import Entry
from metalshard.leader.index.multimap import Multimap
from metalshard.leader.index.slim import Stub, Subscription, conditional
from metalshard.leader.index.workqueue import WorkQueue

HOST_NOT_FOUND = "host not found"
_CONCURRENCY = 8
_WATCH_LAG_SECONDS = 1.0
_HOSTS = resources.HOSTS.decoded_as(Stub, metadata_only=True)


class Kind(NamedTuple):
    resource: Resource[Stub]
    owned: bool
    """Whether one that a user made comes to be owned by its host."""


KINDS = (
    Kind(resources.HARDWARE_DATA.decoded_as(Stub, metadata_only=True), owned=False),
    Kind(resources.PREPROVISIONING_IMAGES.decoded_as(Stub, metadata_only=True), owned=False),
    Kind(resources.FIRMWARE_SETTINGS.decoded_as(Stub, metadata_only=True), owned=True),
    Kind(resources.FIRMWARE_COMPONENTS.decoded_as(Stub, metadata_only=True), owned=True),
    Kind(resources.UPDATE_POLICIES.decoded_as(Stub, metadata_only=True), owned=True),
    Kind(resources.DATA_IMAGES.decoded_as(Stub, metadata_only=True), owned=True),
    Kind(resources.SUBSCRIPTIONS.decoded_as(Subscription), owned=False),
)


class Companions:
    """All the companions of one kind."""

    def __init__(self, client: Client, kind: Kind, namespaces: Sequence[str], hosts: Mapping[Key, Entry]) -> None:
        self._client = client
        self._kind = kind
        self._hosts = hosts
        self._named_otherwise: Multimap[Key, Key] = Multimap()
        self._queue = WorkQueue(kind.resource.plural, self._reconcile, _CONCURRENCY)
        self._informer = Informer(client, kind.resource, namespaces, self._changed, gentle=True)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._informer.run())
            tasks.create_task(self._queue.run())

    def wake(self, host: Key) -> None:
        for key in (host, *self._named_otherwise[host]):
            if key in self._informer.items:
                self._queue.add(key)

    def _changed(self, key: Key, old: Stub | None, new: Stub | None) -> None:
        if old:
            self._named_otherwise.discard(_host_of(old), key)
        if new:
            if _host_of(new) != key:
                self._named_otherwise.add(_host_of(new), key)
            self._queue.add(key)

    async def _reconcile(self, key: Key) -> float | None:
        companion = self._informer.items.get(key)
        if companion is None:
            return None
        meta, host_key = companion.metadata, _host_of(companion)
        host = self._hosts.get(host_key)
        changes = attach_companion(meta, host, owned=self._kind.owned) if host else release_companion(meta)
        if changes and not host and host_key.name and await self._client.get(_HOSTS, host_key):
            return _WATCH_LAG_SECONDS

        if changes:
            patch, status = conditional(meta.resource_version, changes), False
        elif isinstance(companion, Subscription) and (companion.status.error == HOST_NOT_FOUND) == bool(host):
            error = None if host else HOST_NOT_FOUND
            patch, status = conditional(meta.resource_version, {}) | {"status": {"error": error}}, True
        else:
            return None
        self._informer.store(await self._client.patch(self._kind.resource, key, patch, status=status))
        return None


def _host_of(companion: Stub) -> Key:
    meta = companion.metadata
    return Key(meta.namespace, companion.spec.host_name if isinstance(companion, Subscription) else meta.name)
