"""When passes may run, and when machines may start."""

import asyncio
import math
import time
import zlib
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from metalshard.crds.meta import Key
from metalshard.kube.writes import Priority, WriteQueue
from metalshard.settings.lifecycle import LifecycleSettings
from metalshard.worker.shard import Shard

LANE_WIDTH = 128
LONGEST_HOLD = 0.5
CONGESTED = LANE_WIDTH // 4
"""With so many writes waiting for the API server, more passes would only lengthen its queue."""
FEWEST_TICKS = 30
RUSH, LULL_SECONDS = 8, 1.5
"""So many passes in so long are a rush."""
LONGEST_DEFERENCE = 120.0


class Lane:
    """Admits a few passes at a time, in order, so that begun work ends before more begins.

    A pass that drags on, as it does at a dead BMC, gives up its place and carries on outside, unless it is the
    API server that all are waiting for.
    """

    def __init__(self, writes_waiting: Callable[[], int]) -> None:
        self._writes_waiting = writes_waiting
        self.admitted = deque([-math.inf] * RUSH, RUSH)
        """When the last few passes began."""
        self._places = asyncio.Semaphore(LANE_WIDTH)

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        await self._places.acquire()
        held, loop = True, asyncio.get_running_loop()
        timer: asyncio.TimerHandle
        self.admitted.append(time.monotonic())

        def leave() -> None:
            nonlocal held
            if held:
                held = False
                self._places.release()

        def overstay() -> None:
            nonlocal timer
            if self._writes_waiting() >= CONGESTED:
                timer = loop.call_later(LONGEST_HOLD, overstay)
            else:
                leave()

        timer = loop.call_later(LONGEST_HOLD, overstay)
        try:
            yield
        finally:
            timer.cancel()
            leave()


class Lanes:
    def __init__(self, writes: WriteQueue) -> None:
        self.urgent = Lane(lambda: writes.waiting(Priority.URGENT))
        """For changes to hosts at rest, which someone is waiting for."""
        self.ordinary = Lane(lambda: writes.waiting(Priority.NORMAL))

    async def lull(self, since: float) -> None:
        """Hold background work back during a rush, though not for ever: `since` is when it began to wait."""
        latest = since + LONGEST_DEFERENCE
        while True:
            calm = max(self.urgent.admitted[0], self.ordinary.admitted[0]) + LULL_SECONDS
            if (left := min(calm, latest) - time.monotonic()) <= 0:
                return
            await asyncio.sleep(max(left, LULL_SECONDS / 4))


class Starts:
    """This worker's part of the fleet's rate of power-ons, which changes as buckets move."""

    def __init__(self, settings: LifecycleSettings, shard: Shard) -> None:
        self._settings = settings
        self._shard = shard
        self._spent_until = -math.inf

    def reserve(self) -> float:
        """Take the next turn, and return the seconds until it comes."""
        now, settings = time.monotonic(), self._settings
        interval = 1 / (settings.power_on_rate * max(self._shard.share, 1e-3))
        burst = max(settings.power_on_burst / settings.power_on_rate, interval)
        self._spent_until = max(self._spent_until, now) + interval
        return max(0.0, self._spent_until - burst - now)


def until_poll(key: Key, period: float, now: float) -> float:
    """Spread polls over the period, on shared ticks: waking the process costs more than a poll does.

    Ticks are at most a second apart, or a longer period would only space out bursts of the same size.
    """
    ticks = max(FEWEST_TICKS, math.ceil(period))
    phase = zlib.crc32(str(key).encode()) % ticks * period / ticks
    return (phase - now) % period or period
