"""The order in which writes reach the API server, whose capacity for them is what limits the fleet."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import StrEnum

IN_FLIGHT = 16
URGENT_EXTRA = 4
BACKGROUND_TURN = 32
"""Waiting background writes get one turn in this many, however busy the foreground is."""
QUEUEING_SECONDS = 0.04
"""Once writes take this much longer than at best, they are waiting for each other, and fewer are sent at a time."""
FEWEST_IN_FLIGHT = 2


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
        self._fastest, self._usual = math.inf, 0.0
        self._next_at = 0.0
        self._timer: asyncio.TimerHandle | None = None

    @property
    def window(self) -> int:
        """How many to have in flight. More would get no more done, and would delay urgent writes and all watches."""
        share = min((self._fastest + QUEUEING_SECONDS) / (self._usual or QUEUEING_SECONDS), 1)
        return min(max(round(self.limit * share), FEWEST_IN_FLIGHT), self.limit)

    def note(self, seconds: float) -> None:
        """Take in how long a write took. The best time is slowly forgotten, as the server may have moved."""
        self._fastest = min(self._fastest * 1.0001, seconds)
        self._usual += (seconds - self._usual) / 16

    def waiting(self, priority: Priority) -> int:
        return len(self._waiting[priority])

    @asynccontextmanager
    async def turn(self, priority: Priority) -> AsyncIterator[None]:
        granted = asyncio.get_running_loop().create_future()
        self._waiting[priority].append(granted)
        self._grant()
        try:
            await granted
            sent = time.monotonic()
            yield
            self.note(time.monotonic() - sent)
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
        window = self.window
        if urgent and self._in_flight < window + URGENT_EXTRA:
            return Priority.URGENT
        if self._in_flight >= window:
            return None
        quiet = not normal and self._in_flight <= window // 4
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
