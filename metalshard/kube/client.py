"""Typed reads and writes. Wire JSON becomes a model here, once."""

import asyncio
import random
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, Self

import msgspec
from prometheus_client import Counter

from metalshard.crds.meta import Key, Object, ObjectMeta
from metalshard.kube.errors import ApiError, Malformed, NotFound, Unavailable
from metalshard.kube.resources import CONFIG_MAPS, LEASES, Resource, T
from metalshard.kube.transport import JSON, REQUEST_SECONDS, Request, Transport, refusal
from metalshard.kube.writes import Priority, WriteQueue

PAGE_SIZE = 500
READS_IN_FLIGHT = 32
WATCH_SECONDS = (300, 600)
WATCH_IDLE_SECONDS = 150
"""Bookmarks come about once a minute, so a watch that is silent for longer has probably lost its connection."""

WRITES = Counter("metalshard_api_writes", "Writes sent to the API server.", ["resource", "verb", "result"])


@dataclass(frozen=True, slots=True)
class Unreadable:
    """An object that does not fit its model."""

    metadata: ObjectMeta
    error: str


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: list[T | Unreadable]
    resource_version: str
    last: bool = True


@dataclass(frozen=True, slots=True)
class Event(Generic[T]):
    resource_version: str
    object: T | Unreadable | None
    """None for a bookmark."""
    gone: bool = False
    """Deleted, or no longer matching the selector: the two look alike."""


class _ListMeta(msgspec.Struct, rename="camel"):
    resource_version: str = ""
    next: str = msgspec.field(default="", name="continue")


class _List(msgspec.Struct):
    metadata: _ListMeta
    items: list[msgspec.Raw] | None = None


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


@cache
def _decoder(model: type) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(model)


def _envelope(model: type, raw: bytes | msgspec.Raw) -> Any:
    try:
        return _decoder(model).decode(raw)
    except (ValueError, RecursionError):
        raise Unavailable("the reply is not a Kubernetes API server's") from None


def _decode(resource: Resource[T], raw: bytes | msgspec.Raw) -> T | Unreadable:
    try:
        decoded: T = _decoder(resource.model).decode(raw)
    except (ValueError, RecursionError) as error:
        return Unreadable(_envelope(Object, raw).metadata, str(error)[:500])
    return decoded


def _readable(resource: Resource[T], item: T | Unreadable) -> T:
    if isinstance(item, Unreadable):
        raise Malformed(f"{resource.plural} {item.metadata.namespace}/{item.metadata.name}: {item.error}")
    return item


def _accept(resource: Resource[T], suffix: str = "") -> str:
    return f"{JSON};as=PartialObjectMetadata{suffix};g=meta.k8s.io;v=v1" if resource.metadata_only else JSON


def _selectors(labels: str, fields: str) -> dict[str, str]:
    return {name: value for name, value in (("labelSelector", labels), ("fieldSelector", fields)) if value}


class Client:
    """Writes are queued: `urgent` ones go first, `background` ones last. So are reads, in order.

    Leases never queue, nor does a read of the assignment or the freeze.
    """

    def __init__(self, transport: Transport, seconds: float = REQUEST_SECONDS) -> None:
        self.namespace = transport.credentials.namespace
        """The pod's or the context's namespace."""
        self.writes = WriteQueue()
        self._transport = transport
        self._seconds = seconds
        self._reads = asyncio.Semaphore(READS_IN_FLIGHT)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.close()

    def twin(self, seconds: float) -> "Client":
        """A client with its own connections and deadline, for the running event loop."""
        twin = Client(self._transport.twin(), seconds)
        twin.namespace = self.namespace
        return twin

    async def request(self, method: str, path: str, body: object = None, **query: str) -> Any:
        """Send a cold call that has no model, such as discovery or a review, and return plain JSON."""
        request = Request(method, path, query, None if body is None else msgspec.json.encode(body))
        return _envelope(dict, await self._transport.send(request, self._seconds))

    async def get(self, resource: Resource[T], key: Key) -> T | None:
        request = Request("GET", resource.path(*key), accept=_accept(resource))
        try:
            async with nullcontext() if resource.plural in (LEASES.plural, CONFIG_MAPS.plural) else self._reads:
                reply = await self._transport.send(request, self._seconds)
        except NotFound:
            return None
        return _readable(resource, _decode(resource, reply))

    async def version(self, resource: Resource[T], namespace: str | None) -> int:
        """Return the version from which a watch shows all that happens from now on."""
        request = Request("GET", resource.path(namespace), {"limit": "1"}, accept=_accept(resource, "List"))
        page: _List = _envelope(_List, await self._transport.send(request, self._seconds))
        return int(page.metadata.resource_version)

    async def pages(
        self, resource: Resource[T], namespace: str | None = None, selector: str = "", *, fields: str = ""
    ) -> AsyncIterator[Page[T]]:
        """Yield one consistent snapshot, a page at a time."""
        query = {"limit": str(PAGE_SIZE), **_selectors(selector, fields)}
        while True:
            request = Request("GET", resource.path(namespace), query, accept=_accept(resource, "List"))
            page: _List = _envelope(_List, await self._transport.send(request, self._seconds))
            items = [_decode(resource, raw) for raw in page.items or ()]
            yield Page(items, page.metadata.resource_version, last=not page.metadata.next)
            if not page.metadata.next:
                return
            query["continue"] = page.metadata.next

    async def watch(
        self, resource: Resource[T], namespace: str | None, since: str, selector: str = "", *, fields: str = ""
    ) -> AsyncGenerator[Event[T]]:
        """Yield what happened after `since`, until the server ends the watch."""
        query = {
            "watch": "true",
            "resourceVersion": since,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(random.randint(*WATCH_SECONDS)),
            **_selectors(selector, fields),
        }
        request = Request("GET", resource.path(namespace), query, accept=_accept(resource))
        async with aclosing(self._transport.lines(request, WATCH_IDLE_SECONDS)) as batches:
            async for lines in batches:
                for line in lines:
                    event: _Event = _envelope(_Event, line)
                    if event.type == "ERROR":
                        raise refusal(request, event.object)
                    if event.type == "BOOKMARK":
                        yield Event(_envelope(_List, event.object).metadata.resource_version, None)
                    else:
                        item = _decode(resource, event.object)
                        yield Event(item.metadata.resource_version, item, event.type == "DELETED")

    async def create(
        self,
        resource: Resource[T],
        namespace: str | None,
        body: object,
        *,
        background: bool = False,
        urgent: bool = False,
    ) -> T:
        """Create from a model or from plain JSON. `apiVersion` and `kind` may be left out."""
        whole = {"apiVersion": resource.api_version, "kind": resource.kind, **msgspec.to_builtins(body)}
        request = Request("POST", resource.path(namespace), body=msgspec.json.encode(whole), accept=_accept(resource))
        return _readable(resource, _decode(resource, await self._write(resource, request, background, urgent)))

    async def patch(
        self,
        resource: Resource[T],
        key: Key,
        patch: Mapping[str, Any],
        *,
        status: bool = False,
        strategic: bool = False,
        background: bool = False,
        urgent: bool = False,
    ) -> T:
        """Apply a merge patch. `metadata.resourceVersion` in it makes it conditional."""
        request = Request(
            "PATCH",
            resource.path(*key) + ("/status" if status else ""),
            body=msgspec.json.encode(patch),
            content_type=f"application/{'strategic-' if strategic else ''}merge-patch+json",
            accept=_accept(resource),
        )
        return _readable(resource, _decode(resource, await self._write(resource, request, background, urgent)))

    async def delete(
        self,
        resource: Resource[T],
        key: Key,
        *,
        uid: str = "",
        resource_version: str = "",
        background: bool = False,
        urgent: bool = False,
    ) -> None:
        """Delete, if the object still has this UID and version. One that is already gone is no error."""
        conditions = {name: value for name, value in (("uid", uid), ("resourceVersion", resource_version)) if value}
        request = Request("DELETE", resource.path(*key), body=msgspec.json.encode({"preconditions": conditions}))
        try:
            await self._write(resource, request, background, urgent)
        except NotFound:
            return

    async def _write(self, resource: Resource[T], request: Request, background: bool, urgent: bool) -> bytes:
        priority = Priority.URGENT if urgent else Priority.BACKGROUND if background else Priority.NORMAL
        try:
            if resource is LEASES:
                reply = await self._transport.send(request, self._seconds)
            else:
                async with self.writes.turn(priority):
                    reply = await self._transport.send(request, self._seconds)
        except ApiError as error:
            WRITES.labels(resource.plural, request.method, type(error).__name__.lower()).inc()
            raise
        WRITES.labels(resource.plural, request.method, "ok").inc()
        return reply

    # Last, because below here `list` would name this method.
    async def list(
        self, resource: Resource[T], namespace: str | None = None, selector: str = "", *, fields: str = ""
    ) -> list[T]:
        """Read consistently. Raises `Malformed` if an object does not decode; `pages` yields those too."""
        pages = self.pages(resource, namespace, selector, fields=fields)
        return [_readable(resource, item) async for page in pages for item in page.items]
