"""A queue of keys, each handled by one task at a time, whose failures delay nobody else."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

import structlog

from metalshard.kube.errors import ApiError, Conflict, NotFound

K = TypeVar("K", bound=Hashable)

log = structlog.get_logger()

_FIRST_RETRY_SECONDS = 0.25
_LAST_RETRY_SECONDS = 30.0


class WorkQueue(Generic[K]):
    def __init__(self, kind: str, handle: Callable[[K], Awaitable[float | None]], concurrency: int) -> None:
        """`handle` may return the seconds after which it wants the key again."""
        self._kind = kind
        self._handle = handle
        self._concurrency = concurrency
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._due: set[K] = set()
        self._running: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._backoff: dict[K, float] = {}
        self._watchers: dict[K, asyncio.Event] = {}

    def add(self, key: K) -> None:
        if key not in self._due:
            self._due.add(key)
            if key not in self._running:
                self._ready.put_nowait(key)

    @property
    def deferred(self) -> int:
        return len(self._timers)

    def is_deferred(self, key: K) -> bool:
        return key in self._timers

    async def handled(self, key: K) -> None:
        """Wait for the end of the pass that is running or due, if there is one."""
        if key in self._due or key in self._running:
            await self._watchers.setdefault(key, asyncio.Event()).wait()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(self._concurrency):
                    tasks.create_task(self._work())
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._due.remove(key)
            self._running.add(key)
            delay = await self._attempt(key)
            self._running.remove(key)
            if timer := self._timers.pop(key, None):
                timer.cancel()
            if watchers := self._watchers.pop(key, None):
                watchers.set()
            if key in self._due:
                self._ready.put_nowait(key)
            elif delay is not None:
                self._timers[key] = asyncio.get_running_loop().call_later(delay, self.add, key)
            await asyncio.sleep(0)  # A long run of keys that need no write must not starve the Lease renewals.

    async def _attempt(self, key: K) -> float | None:
        backoff = self._backoff.pop(key, _FIRST_RETRY_SECONDS)
        try:
            return await self._handle(key)
        except ApiError as error:
            overtaken = isinstance(error, Conflict | NotFound)  # Routine: the watch is about to bring the news.
            if not overtaken or backoff == _LAST_RETRY_SECONDS:
                log.warning("index write failed", kind=self._kind, key=str(key), error=str(error))
        except Exception:
            log.exception("index pass failed", kind=self._kind, key=str(key))
        self._backoff[key] = min(2 * backoff, _LAST_RETRY_SECONDS)
        return backoff
