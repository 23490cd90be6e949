"""How long hosts take to obey again after each kind of failure."""

import asyncio
import contextlib
import math
import random
import signal
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

import msgspec

from metalshard.bench.api import path
from metalshard.bench.chaos.arena import PATIENCE_SECONDS, Arena, until
from metalshard.bench.chaos.owner import Owner
from metalshard.bench.chaos.pod import Pod
from metalshard.bench.chaos.soak import Plan
from metalshard.bench.errors import LabError
from metalshard.bench.sim.quirks import PROFILES

SAMPLE = 32
"""Hosts that are flipped: enough to reach every worker."""
BETWEEN_FLIPS_SECONDS = 0.5
QUIET_WRITES = 20
"""More than Leases account for in two seconds."""


class Recovery(msgspec.Struct, frozen=True, kw_only=True):
    plan: Plan
    slowest_flip: dict[str, float]
    """Seconds, by event. Flips begin with the event, and go on until the buckets are shared out again."""
    storm: float
    """Seconds to flip two thirds of the fleet on and then off."""
    storm_beside_sound_bmcs: float
    """The same, while the other third is asked for one flip too."""
    storm_beside_dead_bmcs: float
    """The same again, with that third's BMCs dead."""


class _Course:
    def __init__(self, plan: Plan, arena: Arena, say: Callable[[str], None]) -> None:
        self._plan, self._arena, self._say, self._dice = plan, arena, say, random.Random(plan.seed)
        self._owners = [Owner(arena, **PROFILES[plan.profile]) for _ in range(plan.hosts)]
        self._slowest: dict[str, float] = {}

    async def run(self) -> Recovery:
        arena = self._arena
        await asyncio.gather(self._add_pod(), self._add_pod())
        await asyncio.gather(*(owner.enrol() for owner in self._owners))

        await self._time("nothing", asyncio.sleep(2))
        await self._time("a worker is killed", self._kill_worker(await self._leading()))
        await self._time("the leader's pod is stopped", arena.end_pod(await self._leading()))
        await self._time("a pod is added", self._add_pod())
        await self._time("the leader's pod is killed", arena.end_pod(await self._leading(), kill=True))
        await self._add_pod()
        await arena.balanced()
        frozen = await self._leading()
        await self._time("the leader's pod freezes", self._freeze(frozen))
        frozen.serving = True
        frozen.signal_all(signal.SIGCONT)
        await arena.balanced()

        sound, third = [owner for number, owner in enumerate(self._owners) if number % 3], self._owners[::3]
        await self._storm(sound)  # Opens the logins of the buckets that have just moved.
        storm, beside_sound = await self._storm(sound), await self._storm(sound, beside=third)
        await self._quiet()
        for number, owner in enumerate(third):
            owner.machine.quirks.dead = "silent" if number % 2 else "refuses"
        return Recovery(
            plan=self._plan,
            slowest_flip=self._slowest,
            storm=storm,
            storm_beside_sound_bmcs=beside_sound,
            storm_beside_dead_bmcs=await self._storm(sound, beside=third),
        )

    async def _time(self, name: str, event: Awaitable[object]) -> None:
        async def happen() -> None:
            await event
            await self._arena.balanced()

        async def keep_flipping(owner: Owner) -> float:
            slowest = 0.0
            while not (slowest and happening.done()):
                asked = time.monotonic()
                await owner.flip()
                slowest = max(slowest, time.monotonic() - asked)
                await asyncio.sleep(self._dice.uniform(0, 2 * BETWEEN_FLIPS_SECONDS))
            return slowest

        await self._quiet()
        happening = asyncio.create_task(happen())
        sample = self._dice.sample(self._owners, min(SAMPLE, len(self._owners)))
        self._slowest[name] = round(max(await asyncio.gather(*map(keep_flipping, sample))), 2)
        await happening
        self._say(f"{name}: {self._slowest[name]} s")

    async def _storm(self, owners: list[Owner], beside: Sequence[Owner] = ()) -> float:
        await self._quiet()
        began, untimed = time.monotonic(), asyncio.gather(*(owner.flip() for owner in beside))
        try:
            for _ in range(2):
                await asyncio.gather(*(owner.flip() for owner in owners))
            return round(time.monotonic() - began, 2)
        finally:
            untimed.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await untimed

    async def _quiet(self) -> None:
        """Wait for earlier work to end, with its Events and surveys, so that it is no part of the next time."""
        before, now = -math.inf, await self._revision()
        while now - before > QUIET_WRITES:
            await asyncio.sleep(2)
            before, now = now, await self._revision()

    async def _revision(self) -> int:
        listing = await asyncio.to_thread(self._arena.plane.api.get, path("namespaces"))
        return int(listing["metadata"]["resourceVersion"])

    async def _add_pod(self) -> None:
        await self._arena.start_pod(relayed=False)

    async def _leading(self) -> Pod:
        await until(self._arena.leading_pod, "a leader")
        return self._arena.leading_pod() or await self._leading()

    async def _kill_worker(self, pod: Pod) -> None:
        worker = pod.workers()[0]
        worker.signal(signal.SIGKILL)
        await until(lambda: worker not in pod.workers(), "the worker to be replaced")

    async def _freeze(self, pod: Pod) -> None:
        pod.signal_all(signal.SIGSTOP)
        pod.serving = False


async def run(plan: Plan, logs: Path, binaries: Path | None, say: Callable[[str], None]) -> Recovery:
    # The limit on power-ons would hide what dead BMCs cost.
    flags = [*plan.flags(), "--power-on-rate", 100_000]
    async with Arena(logs, flags, binaries, agent=False).open() as arena:
        try:
            return await asyncio.wait_for(_Course(plan, arena, say).run(), PATIENCE_SECONDS + plan.hosts / 5)
        except TimeoutError:
            raise LabError(f"some hosts never obeyed: see the pods' logs in {logs}") from None
