"""Redfish resources and collections over one login. Every write is fenced."""

import asyncio
from collections.abc import Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import Any, TypeVar

import orjson

from metalshard.worker.faults import Fault, Passing, Standing
from metalshard.worker.machine import Access
from metalshard.worker.redfish.bmc import Bmc
from metalshard.worker.redfish.documents import Doc, canonical, printable
from metalshard.worker.redfish.login import ROOT, Login
from metalshard.worker.redfish.metrics import FAULTS
from metalshard.worker.redfish.replies import Decode, Reply
from metalshard.worker.redfish.wire import MAX_REPLY, Fence

T = TypeVar("T")

MAX_REGISTRY = 8 << 20
"""The `limit` for attribute registries, which run to megabytes."""
MAX_PAGES = 64
MAX_MEMBERS = 1024
OPERATION_REQUESTS = 2000
OPERATION_BYTES = 4 << 20
OPERATION_SECONDS = 900

_FEW = 3
"""So few are read in turn: a second connection costs both ends more than it saves."""
_HOLES = (400, 403, 404, 405, 410, 501)
# sushy-tools says the last, with a 500, of a machine that was given no storage.
_NOT_THERE = ("ResourceMissingAtURI", "ResourceNotFound", "Error finding")


@dataclass(slots=True)
class _Budget:
    lanes: asyncio.Semaphore
    """Keeps an operation's backlog out of the BMC's queue, where it would hold up other hosts' polls."""
    deadline: float
    requests: int = OPERATION_REQUESTS
    size: int = OPERATION_BYTES


_BUDGET: ContextVar[_Budget] = ContextVar("budget")


async def together(calls: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Run calls concurrently. The first failure stops the rest and is raised as itself."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(call) for call in calls]
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return [task.result() for task in tasks]


class Client:
    """Make requests inside `with client.operation()`."""

    def __init__(self, bmc: Bmc, access: Access, user_agent: str, fence: Fence) -> None:
        self.bmc = bmc
        self.login = Login(bmc, access, user_agent)
        self._fence = fence

    @contextmanager
    def operation(self) -> Iterator[None]:
        """Bound the requests, bytes and time that a BMC's links can lead one operation into, and count its fault."""
        lanes = asyncio.Semaphore(self.bmc.settings.bmc_concurrency)
        token = _BUDGET.set(_Budget(lanes, monotonic() + OPERATION_SECONDS))
        try:
            yield
        except Fault as fault:
            FAULTS.labels(self.bmc.vendor, type(fault).__name__.lower()).inc()
            raise
        finally:
            _BUDGET.reset(token)

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        *,
        limit: int = MAX_REPLY,
    ) -> Reply:
        """Return the reply even if it is a refusal, for callers that work round one."""
        budget = _BUDGET.get()
        async with budget.lanes:
            budget.requests -= 1
            if budget.requests < 0 or budget.size < 0:
                raise self.excessive(f"{OPERATION_REQUESTS} resources or {OPERATION_BYTES >> 20} MiB in one operation")
            if monotonic() > budget.deadline:
                raise self.passing(f"took more than {OPERATION_SECONDS} s over one operation; restart the BMC")
            fence = None if method == "GET" else self._fence
            reply = await self.login.send(method, path, body, headers or {}, fence, limit)
        if limit <= MAX_REPLY:
            budget.size -= len(reply.body)
        if reply.ok and method != "GET":
            self.bmc.backoff(method).reset()
        return reply

    def fault(self, refusal: Reply) -> Fault:
        return self.login.fault(refusal)

    def passing(self, what: str, method: str = "GET") -> Passing:
        return Passing(f"BMC {self.bmc.name} {what}", retry_after=self.bmc.backoff(method).fail())

    def excessive(self, limit: str) -> Standing:
        return Standing(f"BMC {self.bmc.name} offers more than {limit}; restart it or update its firmware")

    def check(self, reply: Reply) -> Reply:
        if not reply.ok:
            raise self.fault(reply)
        return reply

    def document(self, reply: Reply, decode: Decode = orjson.loads) -> Doc:
        doc = self.check(reply).parse(decode)
        if doc is None:
            raise self.passing(
                f"answered {reply.request} with something other than a JSON object; check that the address names a "
                "Redfish service"
            )
        self.bmc.backoff("GET").reset()
        return doc

    async def get(self, path: str, *, limit: int = MAX_REPLY) -> Doc:
        return self.document(await self.request("GET", path, limit=limit))

    async def find(self, path: str, *, limit: int = MAX_REPLY) -> Doc:
        """Read a resource that need not exist: no link, or a lasting refusal, gives an empty document."""
        if not path:
            return Doc()
        reply = await self.request("GET", path, limit=limit)
        if reply.status in _HOLES and not issubclass(reply.remedy()[0], Passing):
            return Doc()
        if reply.status == 500 and reply.mentions(*_NOT_THERE):
            return Doc()
        return self.document(reply)

    async def find_all(self, paths: list[str]) -> list[Doc]:
        if len(paths) > MAX_MEMBERS:
            raise self.excessive(f"{MAX_MEMBERS} links in one list")
        docs = (
            [await self.find(path) for path in paths] if len(paths) <= _FEW else await together(map(self.find, paths))
        )
        return [doc for doc in docs if doc]

    async def collection(self, path: str) -> list[Doc]:
        """Read the members of a collection that need not exist, expanded in one request where that works."""
        if not path:
            return []
        members = await self._expanded(path)
        if members is None:
            members = await self.members(await self.find(path))
        fetched = await self.find_all([member.path for member in members if not _complete(member)])
        by_path = {doc.path: doc for doc in (*filter(_complete, members), *fetched)}
        return [by_path[member.path] for member in members if member.path in by_path]

    async def members(self, page: Doc) -> list[Doc]:
        """Return the distinct entries of a collection from its first page on, as the pages give them."""
        found: dict[str, Doc] = {}
        visited = {page.path}
        total = page.number("Members@odata.count")
        for _ in range(MAX_PAGES):
            for member in page.docs("Members"):
                if path := member.href():
                    found.setdefault(canonical(path), Doc(member.fields, path))
                if len(found) > MAX_MEMBERS:
                    raise self.excessive(f"{MAX_MEMBERS} members in one collection")
            following = page.href("Members@odata.nextLink") or page.href("@odata.nextLink")
            if not following or following in visited or len(found) == total > 0:
                return list(found.values())
            visited.add(following)
            page = await self.find(following)
        raise self.excessive(f"{MAX_PAGES} pages in one collection")

    async def all_members(self, page: Doc) -> list[Doc]:
        """As `members`, for a caller that would be misled by a short list. Paging may skip an entry."""
        members = await self.members(page)
        if len(members) < page.number("Members@odata.count"):
            raise self.passing(f"lists fewer members of {printable(page.path)} than it counts")
        return members

    async def learn_expansion(self) -> None:
        """Find out whether `collection` can expand. It costs a request, so it pays only before reading many."""
        if self.bmc.expand is None:
            offered = (await self.find(ROOT))["ProtocolFeaturesSupported"]["ExpandQuery"]
            scope = "." if offered.flag("NoLinks") else "*" if offered.flag("ExpandAll") else ""
            levels = "($levels=1)" if offered.flag("Levels") else ""
            self.bmc.expand = scope and f"?$expand={scope}{levels}"

    async def _expanded(self, path: str) -> list[Doc] | None:
        if not self.bmc.expand or "?" in path:
            return None
        with suppress(Fault):  # The plain request that follows meets any fault that is not the query's.
            reply = await self.request("GET", path + self.bmc.expand)
            if reply.status == 404:
                return None
            if reply.ok and (page := reply.parse()) and "Members" in page:
                members = await self.members(page)
                if not all(map(_complete, members)):
                    self.bmc.expand = ""
                return members
        self.bmc.expand = ""
        return None

    async def post(self, path: str, body: object) -> Reply:
        return self.check(await self.request("POST", path, body))

    async def delete(self, path: str) -> None:
        """Delete a resource. One that is already gone is no fault."""
        reply = await self.request("DELETE", path)
        if reply.status != 404:
            self.check(reply)

    async def patch(self, resource: Doc, changes: object) -> Reply:
        """Change a resource that `get` or `find` has just read."""
        return self.check(await self.try_patch(resource, changes))

    async def try_patch(self, resource: Doc, changes: object) -> Reply:
        """Send the ETag as given, then without `W/`, then none, and last a fresh one or `*` if one is demanded."""
        for etag in dict.fromkeys((resource.etag, resource.etag.removeprefix("W/"), "")):
            reply = await self.request("PATCH", resource.path, changes, {"If-Match": etag} if etag else None)
            if reply.status not in (412, 428) and (reply.ok or not reply.mentions("Precondition", "If-Match")):
                return reply
        fresh = (await self.get(resource.path)).etag
        return await self.request(
            "PATCH", resource.path, changes, {"If-Match": "*" if fresh == resource.etag else fresh or "*"}
        )


def _complete(member: Doc) -> bool:
    return "Id" in member and "Name" in member and len(member.fields) > 4
