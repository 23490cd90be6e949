"""Caches that follow the API server by list and watch.

An entry never goes back in time: not by a late event, and not by a late response to one of our own writes.
`on_change(key, old, new)` runs in the read loop, so it only notes what to do; the server drops a slow reader.
"""

import asyncio
import math
import random
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Generic

import msgspec
import structlog

from metalshard.crds.meta import Key, ObjectMeta
from metalshard.kube.client import Client, Unreadable
from metalshard.kube.errors import ApiError, Expired
from metalshard.kube.resources import Resource, T

log = structlog.get_logger()

FIRST_RETRY_SECONDS = 0.1
LAST_RETRY_SECONDS = 3.0
HEALTHY_WATCH_SECONDS = 5.0
GENTLE_SECONDS = 4.0
"""A gentle list pauses for this long in all, and no longer, since its continue token expires."""
PAUSE_SECONDS = 1.0


def without_annotations(item: T) -> T:
    """A `keep` hook for Secrets' metadata, where `kubectl apply` leaves a copy of the values."""
    return msgspec.structs.replace(item, metadata=msgspec.structs.replace(item.metadata, annotations={}))


def version_of(metadata: ObjectMeta) -> int:
    # Versions of one resource are ordered integers: promised since Kubernetes 1.35, and true of etcd before.
    return int(metadata.resource_version)


@dataclass(slots=True)
class Stream:
    namespace: str | None
    cursor: int = 0
    """Everything up to this version has been seen. 0 until the first list."""
    stored: set[Key] | None = None
    """While a list is under way, what our writes have stored since it began."""
    listed_at: dict[str, int] = field(default_factory=dict)
    """For each bucket, the version of the list that brought it in."""
    broken: bool = False
    """The last try failed, so the server may since have lost its history."""
    shut_out: bool = False
    """Our rights in this one of several namespaces are gone, as when it was deleted. The others do not wait for it."""


class Informer(Generic[T]):
    """All objects of a kind in `namespaces`, or in the whole cluster if there are none.

    `keep` slims an object before it is cached, or returns None to leave it out. An object that does not decode
    is in `malformed` and not in `items`, and is announced with None as its new value. A `lazy` informer begins
    empty, for a caller that reads what it needs once `synced` is set, and wants to hear only of changes. A `gentle`
    one pauses between pages, so that lists which hosts are waiting for end sooner.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource[T],
        namespaces: Sequence[str] | None,
        on_change: Callable[[Key, T | None, T | None], None],
        selector: str = "",
        *,
        fields: str = "",
        keep: Callable[[T], T | None] | None = None,
        lazy: bool = False,
        gentle: bool = False,
    ) -> None:
        self.items: dict[Key, T] = {}
        self.malformed: dict[Key, Unreadable] = {}
        self.synced = asyncio.Event()
        self._client = client
        self._resource = resource
        self._on_change = on_change
        self._selector = selector
        self._fields = fields
        self._keep = keep
        self._lazy = lazy
        self._gentle = gentle
        scopes: Sequence[str | None] = namespaces or [None]
        self._streams = {namespace: Stream(namespace) for namespace in scopes}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for stream in self._streams.values():
                tasks.create_task(self._follow(stream))

    def store(self, item: T) -> None:
        """Cache the response to a write or a live read, unless the watch is already past it."""
        stream = self._stream_of(item.metadata)
        if stream and version_of(item.metadata) > stream.cursor:
            self._store(stream, item)

    def _stream_of(self, metadata: ObjectMeta) -> Stream | None:
        return self._streams.get(None) or self._streams.get(metadata.namespace)

    def _store(self, stream: Stream, item: T) -> None:
        if self._is_news(stream, item.metadata):
            if stream.stored is not None:
                stream.stored.add(item.metadata.key)
            self._put(item)

    async def _follow(self, stream: Stream) -> None:
        delay = FIRST_RETRY_SECONDS
        while True:
            began = math.inf
            try:
                # Once etcd has been restored from a backup, a watch from our version would wait for it in silence.
                if stream.broken and stream.cursor > await self._client.version(self._resource, stream.namespace):
                    stream.cursor = 0
                await self._catch_up(stream)
                stream.shut_out = stream.broken = False
                self._note_progress()
                began = time.monotonic()
                await self._watch(stream)
            except Expired:
                stream.cursor = 0
            except ApiError as error:
                stream.broken = stream.cursor > 0
                if delay == LAST_RETRY_SECONDS or error.code in (401, 403):
                    log.warning("cannot follow the API", resource=self._resource.plural, error=str(error))
                if error.code == 403 and delay == LAST_RETRY_SECONDS and len(self._streams) > 1:
                    stream.shut_out = True
                    self._note_progress()
                await asyncio.sleep(error.retry_after)
            if time.monotonic() - began > HEALTHY_WATCH_SECONDS:
                delay = FIRST_RETRY_SECONDS
            await asyncio.sleep(delay * random.uniform(0.5, 1))
            delay = min(2 * delay, LAST_RETRY_SECONDS)

    def _note_progress(self) -> None:
        if all(stream.shut_out or self._is_listed(stream) for stream in self._streams.values()):
            self.synced.set()

    async def _watch(self, stream: Stream) -> None:
        since = stream.cursor
        events = self._client.watch(self._resource, stream.namespace, str(since), self._labels(), fields=self._fields)
        async with aclosing(events):
            async for event in events:
                version = int(event.resource_version)
                if (item := event.object) is None:
                    pass
                elif event.gone:
                    if version >= self._cached_version(item.metadata.key):
                        self._forget(item.metadata.key)
                elif self._is_news(stream, item.metadata):
                    self._put(item)
                stream.cursor = version

    async def _list(self, stream: Stream, selector: str, *, whole: bool) -> int:
        """Take in a snapshot once all of it has arrived. If it is `whole`, what it lacks is gone."""
        found: dict[Key, T | Unreadable] = {}
        stored = stream.stored = set()
        leisure = GENTLE_SECONDS * self._gentle
        try:
            async for page in self._client.pages(self._resource, stream.namespace, selector, fields=self._fields):
                version = int(page.resource_version)
                found.update((kept.metadata.key, kept) for item in page.items if (kept := self._slim(item)))
                if leisure > 0 and not page.last:
                    leisure -= PAUSE_SECONDS
                    await asyncio.sleep(PAUSE_SECONDS)
        finally:
            stream.stored = None
        newer = {key for key in stored if self._cached_version(key) > version}
        if whole:
            for key in [*self.items, *self.malformed]:
                if stream.namespace in (None, key.namespace) and key not in found and key not in newer:
                    self._forget(key)
        for key, item in found.items():
            if key not in newer and version_of(item.metadata) != self._cached_version(key):
                self._replace(item)
        return version

    async def _catch_up(self, stream: Stream) -> None:
        if not stream.cursor and self._lazy and not self.synced.is_set():
            stream.cursor = await self._client.version(self._resource, stream.namespace)
        elif not stream.cursor:
            stream.cursor = await self._list(stream, self._labels(), whole=True)

    def _labels(self) -> str:
        return self._selector

    def _is_listed(self, stream: Stream) -> bool:
        return stream.cursor > 0

    def _is_news(self, stream: Stream, metadata: ObjectMeta) -> bool:
        return version_of(metadata) > self._cached_version(metadata.key)

    def _cached_version(self, key: Key) -> int:
        cached = self.items.get(key) or self.malformed.get(key)
        return version_of(cached.metadata) if cached else 0

    def _slim(self, item: T | Unreadable) -> T | Unreadable | None:
        return item if self._keep is None or isinstance(item, Unreadable) else self._keep(item)

    def _put(self, item: T | Unreadable) -> None:
        if kept := self._slim(item):
            self._replace(kept)
        else:
            self._forget(item.metadata.key)

    def _replace(self, item: T | Unreadable) -> None:
        key = item.metadata.key
        old = self.items.get(key)
        if isinstance(item, Unreadable):
            self.items.pop(key, None)
            self.malformed[key] = item
        else:
            self.malformed.pop(key, None)
            self.items[key] = item
        self._on_change(key, old, self.items.get(key))

    def _forget(self, key: Key) -> None:
        old = self.items.pop(key, None)
        if self.malformed.pop(key, None) or old:
            self._on_change(key, old, None)
