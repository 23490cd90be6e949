"""The life of one supervised process, around the coroutine that gives it its role."""

import asyncio
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable

import structlog
import uvloop
from prometheus_client import Histogram, generate_latest

from metalshard.kube.client import Client
from metalshard.kube.config import connect
from metalshard.kube.process import Seat
from metalshard.kube.timing import now
from metalshard.leader.pod import BEAT_SECONDS, Pod, Pulse, Snapshot
from metalshard.settings.operator import Settings

log = structlog.get_logger()

Role = Callable[[Settings, Client, Seat], Awaitable[None]]
"""Runs until `seat.stopping`."""

LAG = Histogram(
    "metalshard_event_loop_lag_seconds", "How late a timer fires.", buckets=(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10)
)


def until_stopped(serve: Callable[[Settings, Client], Awaitable[None]]) -> Role:
    """Make a role of a server that runs until it is cancelled."""

    async def role(settings: Settings, client: Client, seat: Seat) -> None:
        async def work() -> None:
            await serve(settings, client)

        async with asyncio.TaskGroup() as tasks:
            serving = tasks.create_task(work())
            seat.ready = True
            while not seat.stopping:
                await seat.bell.wait()
            serving.cancel()

    return role


def live(role: Role, settings: Settings, pod: Pod, seat: Seat) -> None:
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends it to all; the supervisor stops us in order.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    try:
        uvloop.run(_main(role, settings, pod, seat))
    except Exception:
        log.exception("process failed")
        sys.exit(1)


def _die_with_parent() -> None:
    parent = multiprocessing.parent_process()
    # Its sentinel will not do: siblings that were forked later hold it open.
    while parent and os.getppid() == parent.pid:
        time.sleep(BEAT_SECONDS)
    os._exit(1)


async def _main(role: Role, settings: Settings, pod: Pod, seat: Seat) -> None:
    def stop() -> None:
        seat.stopping = True
        seat.bell.ring()

    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    async with asyncio.TaskGroup() as tasks:
        beating = tasks.create_task(_beat(pod, seat))
        async with connect(settings.kubeconfig, settings.context) as client:
            client.writes.limit = settings.api_writes_in_flight
            await role(settings, client, seat)
        beating.cancel()


async def _beat(pod: Pod, seat: Seat) -> None:
    slot = pod.slots[seat.name]
    answered = pod.scrape.read()
    while True:
        if (hold := pod.hold.read()) != seat.hold:
            seat.hold = hold
            seat.bell.ring()
        if (scrape := pod.scrape.read()) != answered:
            slot.metrics.write(Snapshot(answered := scrape, generate_latest().decode()))
        slept = now()
        slot.pulse.write(Pulse(slept, seat.ready and not seat.stopping))
        await asyncio.sleep(BEAT_SECONDS)
        LAG.observe(max(0.0, now() - slept - BEAT_SECONDS))
