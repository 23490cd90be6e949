"""A pod: the supervisor, and under it the leader process and the roles that the caller passes in."""

import asyncio
import gc
import socket
from collections.abc import Mapping
from functools import partial

import prometheus_client
import structlog
from prometheus_client import Gauge

from metalshard.kube.client import Client
from metalshard.kube.process import Seat, aside
from metalshard.leader import cpus, endpoints, logs
from metalshard.leader.child import Role
from metalshard.leader.election import Candidate
from metalshard.leader.gate import Gate
from metalshard.leader.index import run_index
from metalshard.leader.pod import BEAT_SECONDS, Pod
from metalshard.leader.supervisor import LEADER, Supervisor
from metalshard.settings.operator import Settings

log = structlog.get_logger()

INDEX_RESTART_SECONDS = 2

ELECTED = Gauge("metalshard_leader", "1 in the process that is the elected leader.")
STANDING_BACK = Gauge("metalshard_standing_back", "1 in a leader process whose pod must leave hosts alone.")


def run_pod(settings: Settings, listener: socket.socket, worker: Role, others: Mapping[str, Role]) -> None:
    """Run until SIGTERM or SIGINT."""
    logs.configure(settings.log_level)
    prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
    roles = {f"worker-{number}": worker for number in range(settings.workers or cpus.allowance())} | dict(others)
    pod = Pod([LEADER, *roles])
    Supervisor(settings, pod, {LEADER: partial(_lead, pod, listener), **roles}).run()


async def _lead(pod: Pod, listener: socket.socket, settings: Settings, client: Client, seat: Seat) -> None:
    candidate = Candidate(seat.holder, settings.lease_seconds, pod.reaped.read, seat.bell)
    async with endpoints.serving(settings, client, pod, listener), asyncio.TaskGroup() as tasks:
        gate = tasks.create_task(Gate(settings, client, pod.hold.write).run())
        election = tasks.create_task(aside(partial(candidate.run, client)))
        index: asyncio.Task[None] | None = None
        seat.ready = True
        while not seat.stopping:
            if candidate.willing != (not seat.hold):
                candidate.willing = not seat.hold
                candidate.bell.ring()
            leading = candidate.elected and candidate.willing
            if leading and index is None:
                log.info("elected")
                index = tasks.create_task(_keep_index(settings, client))
            elif index and not leading:
                log.info("no longer the leader")
                index.cancel()
                index = None
            ELECTED.set(leading)
            STANDING_BACK.set(bool(seat.hold))
            await seat.bell.wait(4 * BEAT_SECONDS)
        for task in filter(None, (gate, index, election)):
            task.cancel()


async def _keep_index(settings: Settings, client: Client) -> None:
    while True:
        gc.collect()  # The index of an earlier term is full of cycles, and the new one should take its memory.
        try:
            await run_index(client, settings, client.namespace)
        except Exception:
            log.exception("the index failed, and will be built again")
        await asyncio.sleep(INDEX_RESTART_SECONDS)
