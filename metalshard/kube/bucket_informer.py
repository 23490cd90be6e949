"""A cache of the objects in a changing set of buckets."""

import asyncio
from contextlib import suppress

from metalshard.crds.meta import ObjectMeta
from metalshard.crds.names import BUCKET_LABEL
from metalshard.kube.client import Unreadable
from metalshard.kube.errors import Malformed
from metalshard.kube.informer import Informer, Stream, version_of
from metalshard.kube.resources import T


class BucketInformer(Informer[T]):
    """The objects that are labelled with one of our buckets, by one watch however many buckets there are."""

    _buckets: frozenset[str] = frozenset()
    _following: tuple[asyncio.Task[None], ...] = ()
    _reassigned: asyncio.Event | None = None

    async def run(self) -> None:
        while True:
            self._reassigned = asyncio.Event()
            async with asyncio.TaskGroup() as tasks:
                streams = self._streams.values() if self._buckets else ()
                self._following = tuple(tasks.create_task(self._follow(stream)) for stream in streams)
                await self._reassigned.wait()

    def set_buckets(self, buckets: frozenset[int]) -> None:
        """Forget what is in other buckets. `run` lists these, and sets `synced` once all that is in them is cached."""
        wanted = frozenset(map(str, buckets))
        lost, gained = self._buckets - wanted, wanted - self._buckets
        self._buckets = wanted
        if lost or gained:
            for task in self._following:
                task.cancel()
            if self._reassigned:
                self._reassigned.set()
        if lost:
            self._drop(lost)
        if gained:
            self.synced.clear()
        else:
            self._note_progress()

    def is_behind(self, metadata: ObjectMeta) -> bool:
        """Say whether a list is under way for objects of this namespace. The watch of all buckets waits for it."""
        return self._listing_stream(metadata) is not None

    def awaits(self, metadata: ObjectMeta) -> bool:
        """Say whether objects with this namespace and bucket have yet to be listed."""
        stream = self._listing_stream(metadata)
        return stream is not None and metadata.labels[BUCKET_LABEL] not in stream.listed_at

    async def read_ahead(self, like: ObjectMeta) -> None:
        """Bring the object with this name and bucket up to date, without waiting for the list that it is part of."""
        item = None
        with suppress(Malformed):
            item = await self._client.get(self._resource, like.key)
        if stream := self._listing_stream(like):
            if item:
                self._store(stream, item)
            else:
                self._forget(like.key)
        elif item:
            self.store(item)

    def _listing_stream(self, metadata: ObjectMeta) -> Stream | None:
        if self.synced.is_set() or metadata.labels.get(BUCKET_LABEL) not in self._buckets:
            return None
        stream = self._stream_of(metadata)
        return None if stream is None or stream.shut_out or self._is_listed(stream) else stream

    def _drop(self, lost: frozenset[str]) -> None:
        for stream in self._streams.values():
            stream.listed_at = {bucket: at for bucket, at in stream.listed_at.items() if bucket not in lost}
            if not stream.listed_at:
                stream.cursor = 0
        cached: list[T | Unreadable] = [*self.items.values(), *self.malformed.values()]
        for item in cached:
            if item.metadata.labels.get(BUCKET_LABEL) not in self._buckets:
                self._forget(item.metadata.key)

    async def _catch_up(self, stream: Stream) -> None:
        if not stream.cursor:
            await super()._catch_up(stream)
            stream.listed_at = dict.fromkeys(self._buckets, stream.cursor)
        elif gained := self._buckets.difference(stream.listed_at):
            # A wider watch does not send what newly matches. List that, and resume the rest where it stopped.
            version = await self._list(stream, self._labels(gained), whole=False)
            stream.listed_at.update(dict.fromkeys(gained, version))

    def _labels(self, buckets: frozenset[str] = frozenset()) -> str:
        ours = f"{BUCKET_LABEL} in ({','.join(sorted(buckets or self._buckets))})"
        return f"{ours},{self._selector}" if self._selector else ours

    def _is_listed(self, stream: Stream) -> bool:
        return stream.listed_at.keys() == self._buckets

    def _is_news(self, stream: Stream, metadata: ObjectMeta) -> bool:
        bucket = metadata.labels.get(BUCKET_LABEL, "")
        # An object that we relabel stays, with its new label, until the watch reports it gone.
        ours = bucket in self._buckets or self._cached_version(metadata.key) > 0
        return ours and version_of(metadata) > stream.listed_at.get(bucket, 0) and super()._is_news(stream, metadata)
