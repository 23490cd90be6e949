"""A fleet with an event loop of its own, for callers that block."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import uvloop

from metalshard.bench.sim.fleet import Fleet

T = TypeVar("T")


@contextlib.contextmanager
def fleet_in_thread(**options: Any) -> Iterator[Fleet]:
    fleet, loop = Fleet(**options), uvloop.new_event_loop()
    loop.run_until_complete(fleet.__aenter__())
    thread = threading.Thread(target=loop.run_forever, name="fleet", daemon=True)
    thread.start()
    try:
        yield fleet
    finally:
        asyncio.run_coroutine_threadsafe(fleet.__aexit__(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def call(fleet: Fleet, function: Callable[..., T], *arguments: Any) -> T:
    """Run a function, such as a machine's `set_power`, on the fleet's loop, from another thread."""

    async def run() -> T:
        return function(*arguments)

    return asyncio.run_coroutine_threadsafe(run(), fleet.loop).result()
