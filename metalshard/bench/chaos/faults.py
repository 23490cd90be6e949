"""The faults. Each one strikes, lasts a while, and puts right what it broke.

Faults of one lane follow each other, and the lanes run side by side. Durations are in Lease durations.
"""

import asyncio
import contextlib
import random
import signal
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from metalshard.bench.chaos.arena import NAMESPACE, SECRET, Arena, until
from metalshard.bench.chaos.audit import Spell
from metalshard.bench.chaos.pod import LEADER, Pod
from metalshard.bench.operator import Life
from metalshard.crds.meta import Key
from metalshard.kube.errors import Unavailable
from metalshard.kube.resources import SECRETS

_LIES: list[dict[str, Any]] = [
    {"power_reading": None},
    {"power_reading": "missing"},
    {"power_reading": "Standby"},
    {"hostile": "truncated"},
    {"hostile": "not-object"},
    {"hostile": "html"},
    {"hostile": "garbage"},
]


@dataclass(slots=True)
class Saboteur:
    arena: Arena
    dice: random.Random
    lease_seconds: float
    outage_seconds: float
    spared: Pod
    """Its workers are never killed or paused, so that their memory can be followed."""
    spare_leader_from: float = field(kw_only=True)
    """From this `time.monotonic`, the same goes for its leader."""

    async def kill_worker(self) -> None:
        await self._kill(self.dice.choice(self._victim().workers()))

    async def pause_worker(self) -> None:
        await self._pause(self.dice.choice(self._victim().workers()))

    async def kill_leader(self) -> None:
        await self._kill(self._leader())

    async def pause_leader(self) -> None:
        await self._pause(self._leader())

    async def kill_pod(self) -> None:
        pod = self._victim()
        with self._interrupting(pod.workers()):
            await self.arena.end_pod(pod, kill=True)
        await self.arena.start_pod()

    async def pause_pod(self) -> None:
        pod = self._victim()
        with self._interrupting(pod.workers()):
            pod.signal_all(signal.SIGSTOP)
            pod.serving = False
            await self._last(0.7, 1.5)
            pod.signal_all(signal.SIGCONT)
            pod.serving = True

    async def scale_up(self) -> None:
        pod = await self.arena.start_pod()
        await self._last(0, 0.3)
        await self.arena.end_pod(pod)

    async def scale_down(self) -> None:
        await self.arena.end_pod(self._victim())
        await self.arena.start_pod()

    async def cut_pod_off(self) -> None:
        relay = self.dice.choice(self.arena.pods).relay
        with relay.holding(relay.requests, relay.replies):
            await self._last(1, 1.5)

    async def lose_api_replies(self) -> None:
        relay = self.dice.choice(self.arena.pods).relay
        with relay.holding(relay.replies):
            await self._last(0.1, 1)

    async def restart_api(self, after: float = 0) -> None:
        await asyncio.to_thread(self.arena.plane.stop_apiserver)
        await asyncio.sleep(after)
        await asyncio.to_thread(self.arena.plane.start_apiserver)

    async def api_outage(self) -> None:
        await self.restart_api(after=self.outage_seconds)

    async def compact_history(self) -> None:
        await asyncio.to_thread(self.arena.plane.compact)

    async def answer_429(self) -> None:
        with contextlib.ExitStack() as diversions:
            for pod in self.arena.pods:
                diversions.enter_context(pod.relay.diverted(self.arena.overloaded_port))
            await self._last(0.2, 1.2)

    async def rotate_tokens(self) -> None:
        await asyncio.to_thread(self.arena.tokens.rotate)

    async def dead_bmcs(self) -> None:
        await self._afflict([{"dead": "refuses"}, {"dead": "silent"}])

    async def slow_bmcs(self) -> None:
        await self._afflict([{"delay": self.lease_seconds * part} for part in (0.1, 0.3, 0.6)])

    async def lying_bmcs(self) -> None:
        await self._afflict(_LIES)

    async def wrong_password(self) -> None:
        await self._set_password(f"wrong-{self.dice.getrandbits(32)}")
        await self._last(0.3, 1)
        await self._set_password(self.arena.fleet.machines[0].password)

    def _victim(self) -> Pod:
        return self.dice.choice([pod for pod in self.arena.pods if pod is not self.spared])

    def _leader(self) -> Life:
        pod = self.arena.leading_pod()
        if pod is None or (pod is self.spared and time.monotonic() > self.spare_leader_from):
            pod = self._victim()
        return pod.processes()[LEADER]

    async def _last(self, least: float, most: float) -> None:
        await asyncio.sleep(self.lease_seconds * self.dice.uniform(least, most))

    async def _kill(self, life: Life) -> None:
        with self._interrupting([life]):
            life.signal(signal.SIGKILL)
        pods = self.arena.pods
        await until(lambda: all(life not in pod.processes().values() for pod in pods), f"a new {life.name}")

    async def _pause(self, life: Life) -> None:
        with self._interrupting([life]):
            life.signal(signal.SIGSTOP)
            await self._last(0.2, 1.3)
            life.signal(signal.SIGCONT)

    @contextlib.contextmanager
    def _interrupting(self, lives: Sequence[Life]) -> Iterator[None]:
        start = time.time()
        yield
        self.arena.evidence.interruptions.append(Spell(frozenset(life.holder for life in lives), start, time.time()))

    async def _afflict(self, ailments: Sequence[dict[str, Any]]) -> None:
        machines, start = self.arena.fleet.machines, time.time()
        healthy = {machine: machine.quirks for machine in self.dice.sample(machines, len(machines) // 3)}
        for machine in healthy:
            machine.quirks = msgspec.structs.replace(machine.quirks, **self.dice.choice(ailments))
        await self._last(0.5, 2)
        for machine, quirks in healthy.items():
            machine.quirks = quirks
        self.arena.evidence.bmc_faults.append(Spell(frozenset(each.name for each in healthy), start, time.time()))

    async def _set_password(self, password: str) -> None:
        while True:
            with contextlib.suppress(Unavailable):
                await self.arena.client.patch(SECRETS, Key(NAMESPACE, SECRET), {"stringData": {"password": password}})
                return
            await asyncio.sleep(1)


Fault = Callable[[Saboteur], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Lane:
    rest: float
    """The mean time between its faults."""
    faults: tuple[Fault, ...]
    once: tuple[Fault, ...] = ()


LANES = {
    "processes": Lane(
        0.2,
        (
            Saboteur.kill_worker,
            Saboteur.pause_worker,
            Saboteur.kill_leader,
            Saboteur.pause_leader,
            Saboteur.kill_pod,
            Saboteur.pause_pod,
            Saboteur.scale_up,
            Saboteur.scale_down,
            Saboteur.cut_pod_off,
            Saboteur.lose_api_replies,
        ),
    ),
    "API": Lane(
        2.5,
        (Saboteur.restart_api, Saboteur.compact_history, Saboteur.answer_429, Saboteur.rotate_tokens),
        once=(Saboteur.api_outage,),
    ),
    "BMCs": Lane(1, (Saboteur.dead_bmcs, Saboteur.slow_bmcs, Saboteur.lying_bmcs, Saboteur.wrong_password)),
}
