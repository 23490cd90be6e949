"""The chaos run: steady change, faults until the time is up, calm, and then the audit."""

import asyncio
import contextlib
import random
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
import psutil

from metalshard.bench.api import path
from metalshard.bench.chaos.arena import NAMESPACE, SECRET, Arena, until
from metalshard.bench.chaos.audit import Change, Login, Verdict, audit
from metalshard.bench.chaos.faults import LANES, Lane, Saboteur
from metalshard.bench.chaos.owner import Owner, Use
from metalshard.bench.chaos.pod import Pod
from metalshard.bench.sim.quirks import PROFILES

PODS = 3
ORDERS_PER_SECOND = 5
OUTAGE_SECONDS = 120
CALM_SECONDS = 300
"""How long the fleet has to converge once faults stop."""
SPANS = 6
"""Memory and descriptors are given for this many equal spans of the run."""

_USES = (Use.DISK, Use.ALWAYS_ON, Use.FLASHED, *[Use.LIVE_ISO] * 7)


class Plan(msgspec.Struct, frozen=True, kw_only=True):
    hosts: int
    seconds: float
    """Faults go on for this long, and until each kind has struck."""
    seed: int = 0
    workers: int = 2
    lease_seconds: int = 15
    """The length of faults, and the operator's other pauses, shrink with it."""
    profile: str = "ideal"

    def flags(self) -> list[object]:
        scale = self.lease_seconds / 15
        pauses = {"poll": 30, "patience": 25, "bmc-connect": 10, "bmc-request": 60, "bmc-backoff-max": 60}
        pauses |= {"bmc-relogin": 60, "power": 120, "firmware-apply": 120, "firmware-settle": 30}
        scaled = [f"--{name}-seconds={seconds * scale}" for name, seconds in pauses.items()]
        return ["--workers", self.workers, "--lease-seconds", self.lease_seconds, *scaled]


class Footprint(msgspec.Struct, frozen=True):
    """Of one process. Each value is the median of a span, or None if the process did not live in it."""

    pss_mib: list[float | None]
    descriptors: list[float | None]


class Findings(msgspec.Struct, frozen=True, kw_only=True):
    plan: Plan
    seconds: float
    faults: dict[str, int]
    orders: dict[str, int]
    changes: int
    """Writes to BMCs, and changes to disks."""
    generations: int
    seconds_to_converge: float
    footprints: dict[str, Footprint]
    verdict: Verdict
    defects: list[str]
    """Tracebacks in the pods' logs."""


@dataclass(frozen=True, slots=True)
class _Sample:
    time: float
    pss_mib: float
    descriptors: int


class Soak:
    def __init__(self, plan: Plan, arena: Arena, say: Callable[[str], None]) -> None:
        self._plan, self._arena, self._say = plan, arena, say
        arena.evidence.pace = plan.lease_seconds / 15
        self._struck: Counter[str] = Counter()
        self._samples: defaultdict[tuple[str, int], list[_Sample]] = defaultdict(list)
        self._wishes: set[asyncio.Future[None]] = set()
        # Every third machine takes a while to switch.
        self._owners = [
            Owner(arena, _USES[n % len(_USES)], **{"power_seconds": 0 if n % 3 else 2} | PROFILES[plan.profile])
            for n in range(plan.hosts)
        ]

    async def run(self) -> Findings:
        arena = self._arena
        await asyncio.gather(*(arena.start_pod() for _ in range(PODS - 1)))
        await until(arena.leading_pod, "a leader")
        spared = await arena.start_pod()
        await self._finish(owner.enrol() for owner in self._owners)
        self._say(f"{self._plan.hosts} hosts are enrolled")

        began = time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            steady = [tasks.create_task(self._keep_asking()), tasks.create_task(self._sample(spared))]
            await asyncio.wait([tasks.create_task(self._strike(name, lane, spared)) for name, lane in LANES.items()])
            for task in steady:
                task.cancel()
        ended = time.monotonic()

        self._say(f"faults have stopped, with {len(self._wishes)} orders open")
        await self._finish(self._wishes)
        converged = time.monotonic()
        await self._clear_away()
        return Findings(
            plan=self._plan,
            seconds=round(ended - began, 1),
            faults=dict(self._struck),
            orders=dict(Counter(order.name for order in arena.evidence.orders)),
            changes=len(arena.evidence.changes),
            generations=len(arena.evidence.generations),
            seconds_to_converge=round(converged - ended, 1),
            footprints={name: _footprint(each, began, ended) for (name, _), each in self._samples.items()},
            verdict=audit(arena.evidence),
            defects=[defect for pod in arena.former_pods for defect in pod.defects],
        )

    async def _keep_asking(self) -> None:
        dice = random.Random(f"{self._plan.seed} orders")
        while True:
            await asyncio.sleep(dice.expovariate(ORDERS_PER_SECOND))
            if idle := [owner for owner in self._owners if not owner.waiting_for]:
                self._wishes.add(wish := asyncio.ensure_future(dice.choice(idle).next_wish(dice)()))
                wish.add_done_callback(self._forget_if_met)

    def _forget_if_met(self, wish: asyncio.Future[None]) -> None:
        if not wish.cancelled() and not wish.exception():
            self._wishes.discard(wish)

    async def _strike(self, name: str, lane: Lane, spared: Pod) -> None:
        plan, began, dice = self._plan, time.monotonic(), random.Random(f"{self._plan.seed} {name}")
        outage = min(OUTAGE_SECONDS, plan.seconds / 4)
        halfway = began + plan.seconds / 2
        saboteur = Saboteur(self._arena, dice, plan.lease_seconds, outage, spared, spare_leader_from=halfway)
        first, deck = True, [*lane.faults, *lane.once]
        while True:
            for fault in dice.sample(deck, len(deck)):
                if not first and time.monotonic() > began + plan.seconds:
                    return
                await asyncio.sleep(min(lane.rest * plan.lease_seconds, plan.seconds / 20) * dice.uniform(0.5, 1.5))
                self._say(f"{time.strftime('%X')} {fault.__name__}, with {len(self._wishes)} orders open")
                await fault(saboteur)
                self._struck[fault.__name__] += 1
            first, deck = False, list(lane.faults)

    async def _sample(self, pod: Pod) -> None:
        def measure(pid: int) -> _Sample:
            process = psutil.Process(pid)
            return _Sample(time.monotonic(), process.memory_full_info().pss / 2**20, process.num_fds())

        while True:
            for name, pid in [("supervisor", pod.pid), *((name, life.pid) for name, life in pod.processes().items())]:
                with contextlib.suppress(psutil.Error, AttributeError):  # Only Linux has a PSS.
                    sample = await asyncio.to_thread(measure, pid)
                    self._samples[name, pid].append(sample)
            await asyncio.sleep(self._plan.lease_seconds / 3)

    async def _finish(self, wishes: Iterable[Awaitable[None]]) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CALM_SECONDS):
                await asyncio.gather(*wishes)
        for owner in filter(lambda owner: owner.waiting_for, self._owners):
            self._arena.evidence.leftovers.append(complaint := owner.complaint())
            self._say(complaint)

    async def _clear_away(self) -> None:
        """Delete every host, stop every pod, and take note of all that remains."""
        arena, evidence = self._arena, self._arena.evidence
        await self._finish(owner.delete() for owner in self._owners)
        deadline = time.monotonic() + CALM_SECONDS / 10
        while arena.plane.api.get(path("secrets", NAMESPACE, SECRET))["metadata"].get("finalizers"):
            if time.monotonic() > deadline:
                evidence.leftovers.append("the Secret keeps its finalizer")
                break
            await asyncio.sleep(0.2)
        await asyncio.gather(*map(arena.end_pod, list(arena.pods)))
        for life in (life for pod in arena.former_pods for life in pod.lives()):
            evidence.workers |= dict.fromkeys(life.leases, life.holder)
            evidence.stopped_cleanly |= {life.holder} if life.exit_code == 0 else set()
        for write in arena.fleet.ledger:
            reset = write.operation == "ComputerSystem.Reset"
            evidence.changes.append(Change(write.machine, write.time, write.effect, _worker(write.user_agent), reset))
        epoch = time.time() - time.monotonic()
        for owner in self._owners:
            owner.note_disk_changes()
            name, sessions = owner.machine.name, owner.machine.sessions.values()
            evidence.logins += [Login(name, epoch + each.used, _worker(each.user_agent)) for each in sessions]
            evidence.leftovers += [f"{name}: a medium in {slot}" for slot in owner.machine.media]


async def run(plan: Plan, logs: Path, binaries: Path | None, say: Callable[[str], None]) -> Findings:
    async with Arena(logs, plan.flags(), binaries, agent=True).open() as arena:
        return await Soak(plan, arena, say).run()


def _worker(user_agent: str) -> str:
    return user_agent.partition("(")[2].removesuffix(")") or user_agent


def _footprint(samples: list[_Sample], began: float, ended: float) -> Footprint:
    spans = [
        [each for each in samples if int(SPANS * (each.time - began) / (ended - began)) == n] for n in range(SPANS)
    ]
    return Footprint(
        [round(statistics.median(each.pss_mib for each in span), 1) if span else None for span in spans],
        [statistics.median(each.descriptors for each in span) if span else None for span in spans],
    )
