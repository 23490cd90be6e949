"""The order in which writes reach the API server, whose capacity for them is what limits the fleet."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import StrEnum

IN_FLIGHT = 16
URGENT_EXTRA = 4
BACKGROUND_TURN = 32
"""Waiting background writes get one turn in this many, however busy the foreground is."""


class Priority(StrEnum):
    URGENT = "urgent"
    NORMAL = "normal"
    BACKGROUND = "background"


class WriteQueue:
    def __init__(self) -> None:
        self.limit = IN_FLIGHT
        self.rate = 0.0
        """Writes a second; 0 for no limit."""
        self._waiting: dict[Priority, deque[asyncio.Future[None]]] = {priority: deque() for priority in Priority}
        self._in_flight = 0
        self._passed_over = 0
        self._next_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    def waiting(self, priority: Priority) -> int:
        return len(self._waiting[priority])

    @asynccontextmanager
    async def turn(self, priority: Priority) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        self._waiting[priority].append(granted)
        self._grant()
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():
                self._in_flight -= 1
                self._grant()

    def _grant(self) -> None:
        while (priority := self._next()) and not self._paced():
            granted = self._waiting[priority].popleft()
            if granted.cancelled():
                continue
            granted.set_result(None)
            self._in_flight += 1
            overtook = priority is not Priority.BACKGROUND and self._waiting[Priority.BACKGROUND]
            self._passed_over = self._passed_over + 1 if overtook else 0
            if self.rate:
                self._next_at = max(self._next_at, time.monotonic() - 1) + 1 / self.rate  # Bursts of a second's worth.

    def _next(self) -> Priority | None:
        urgent, normal, background = self._waiting.values()
        if urgent and self._in_flight < self.limit + URGENT_EXTRA:
            return Priority.URGENT
        if self._in_flight >= self.limit:
            return None
        quiet = not normal and self._in_flight <= self.limit // 4
        if background and (quiet or self._passed_over >= BACKGROUND_TURN):
            return Priority.BACKGROUND
        return Priority.NORMAL if normal else None

    def _paced(self) -> bool:
        """Say whether the rate forbids a write now, and if so come back when it allows one."""
        wait = self._next_at - time.monotonic()
        if wait > 0 and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(wait, self._resume)
        return wait > 0

    def _resume(self) -> None:
        self._timer = None
        self._grant()
