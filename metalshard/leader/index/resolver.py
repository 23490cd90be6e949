"""What the BMCs' names resolve to. DNS only adds suspicions, so nothing waits long for it."""

import asyncio
import socket
import time
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address

from metalshard.crds.meta import Key
from metalshard.leader.index.multimap import Multimap
from metalshard.leader.index.workqueue import WorkQueue

Lookup = Callable[[str], Awaitable[Iterable[str]]]

PATIENCE_SECONDS = 2.0
_LOOKUP_SECONDS = 15.0
_RETRY_SECONDS = 60.0
_REFRESH_SECONDS = 900.0
_CONCURRENCY = 16

# Threads of our own: a look-up cannot be cancelled, and must not keep the API server's name from resolving.
_THREADS = ThreadPoolExecutor(_CONCURRENCY, "dns")


async def system_lookup(name: str) -> list[str]:
    loop = asyncio.get_running_loop()
    found = await loop.run_in_executor(_THREADS, socket.getaddrinfo, name, None, 0, socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


def is_name(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return True
    return False


class Resolver:
    def __init__(self, lookup: Lookup, on_answer: Callable[[Key], None]) -> None:
        self._lookup = lookup
        self._on_answer = on_answer
        self._users: Multimap[str, Key] = Multimap()
        self._ips: dict[str, tuple[str, ...]] = {}
        self._unanswered: set[str] = set()
        self._queued: set[str] = set()
        self._last_success = 0.0
        self._all_answered = asyncio.Event()
        self._all_answered.set()
        self._queue = WorkQueue("BMC name", self._resolve, _CONCURRENCY)

    async def run(self) -> None:
        await self._queue.run()

    def follow(self, name: str, host: Key) -> None:
        if not self._users[name]:
            self._unanswered.add(name)
            self._queued.add(name)
            self._all_answered.clear()
            self._queue.add(name)
            asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._lose_patience, name)
        self._users.add(name, host)

    def forget(self, name: str, host: Key) -> None:
        self._users.discard(name, host)
        if not self._users[name]:
            self._ips.pop(name, None)

    def ips(self, name: str) -> tuple[str, ...] | None:
        """Return None while an answer is still worth waiting for."""
        return None if name in self._unanswered else self._ips.get(name, ())

    async def answered(self) -> None:
        await self._all_answered.wait()

    def _lose_patience(self, name: str) -> None:
        """Stop waiting for a name, unless it is only standing in a line that moves."""
        if name in self._queued and time.monotonic() - self._last_success < PATIENCE_SECONDS:
            asyncio.get_running_loop().call_later(PATIENCE_SECONDS, self._lose_patience, name)
        else:
            self._answer(name, ())

    async def _resolve(self, name: str) -> float | None:
        self._queued.discard(name)
        if not self._users[name]:
            return None
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                ips = tuple(sorted(set(await self._lookup(name)) - {name}))
            self._last_success = time.monotonic()
        except (OSError, UnicodeError):
            ips = ()
        self._answer(name, ips)
        return _REFRESH_SECONDS if ips else _RETRY_SECONDS

    def _answer(self, name: str, ips: tuple[str, ...]) -> None:
        """Take in an answer. An empty one ends the waiting, and leaves the last good one in place."""
        before = self.ips(name)
        if ips and self._users[name]:
            self._ips[name] = ips
        self._unanswered.discard(name)
        if not self._unanswered:
            self._all_answered.set()
        if self.ips(name) != before:
            for host in list(self._users[name]):
                self._on_answer(host)
