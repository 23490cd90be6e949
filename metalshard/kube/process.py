"""What the leader and the workers share as processes of one pod."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field

import uvloop


class Bell:
    """Wakes one waiting task, from any thread. A ring while nobody waits is kept."""

    def __init__(self) -> None:
        self._rung = False
        self._waiter: tuple[asyncio.AbstractEventLoop, asyncio.Event] | None = None

    def ring(self, *_: object) -> None:
        self._rung = True
        if waiter := self._waiter:
            with suppress(RuntimeError):  # Its loop has closed.
                waiter[0].call_soon_threadsafe(waiter[1].set)

    async def wait(self, seconds: float | None = None) -> None:
        event = asyncio.Event()
        self._waiter = (asyncio.get_running_loop(), event)
        try:
            if not self._rung:
                with suppress(TimeoutError):
                    async with asyncio.timeout(seconds):
                        await event.wait()
        finally:
            self._waiter = None
        self._rung = False


@dataclass(slots=True)
class Seat:
    """A process's place in its pod. `bell` rings when `hold` or `stopping` changes."""

    name: str
    """Such as `worker-0`."""
    holder: str
    """How the process signs Leases. The supervisor knows this too, and releases them when it has died."""
    hold: str = ""
    """Why the pod must leave hosts alone, or "" if it need not."""
    stopping: bool = False
    ready: bool = False
    """Set by the process."""
    bell: Bell = field(default_factory=Bell)


async def aside(work: Callable[[], Awaitable[None]]) -> None:
    """Run `work` on a thread and event loop of its own, where a busy main loop cannot delay it."""
    cancelled = Bell()
    outcome: Future[None] = Future()

    async def until_cancelled() -> None:
        task, cancellation = asyncio.ensure_future(work()), asyncio.ensure_future(cancelled.wait())
        await asyncio.wait([task, cancellation], return_when=asyncio.FIRST_COMPLETED)
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task

    def main() -> None:
        try:
            outcome.set_result(uvloop.run(until_cancelled()))
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=main, name="leases", daemon=True).start()
    finished = asyncio.wrap_future(outcome)
    try:
        await asyncio.wait([finished])
    finally:
        cancelled.ring()
        await finished
