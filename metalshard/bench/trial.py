"""What a scenario works with: a lab, locust users, and a measurement around whatever it does."""

import contextlib
import functools
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import gevent.pool
from locust import User, task
from locust.env import Environment
from locust.exception import StopUser
from msgspec.structs import replace

from metalshard.bench.actions import TIMEOUT_SECONDS, Actions
from metalshard.bench.api import path
from metalshard.bench.errors import LabError
from metalshard.bench.lab import WRITERS, Lab
from metalshard.bench.meters import LEASES, Meters
from metalshard.bench.replay import Recording
from metalshard.bench.results import Latency, Result
from metalshard.bench.sim.control import Snapshot

T = TypeVar("T")

_NEWS_SECONDS = 30


class _Errand(User):
    """A user who does one thing and leaves."""

    work: Callable[[], object]

    @task
    def run_errand(self) -> None:
        self.work()
        raise StopUser


class Trial:
    result: Result
    """Of the latest measurement."""
    replayed: Result | None = None
    """Of its API writes alone, if `replays` was set."""

    def __init__(self, lab: Lab, size: int, duration: float, say: Callable[[str], None]) -> None:
        self.lab, self.size, self.duration = lab, size, duration
        self.replays = False
        self._say = say
        self._patience = TIMEOUT_SECONDS + duration + size / 10
        self._environment = Environment(catch_exceptions=False)
        self._environment.events.request.add_listener(self._record)  # type: ignore[no-untyped-call]
        self.actions = Actions(lab, self._environment.events.request.fire, self._patience)
        self.meters = Meters(lab)
        self._samples: list[float] = []
        self._failures: Counter[str] = Counter()

    def swarm(self, work: Callable[[T], object], subjects: Iterable[T]) -> None:
        """Start a user for each subject, and wait for all of them."""
        users, greenlets = gevent.pool.Group(), []
        try:
            for subject in subjects:
                user = _Errand(self._environment)
                user.work = functools.partial(work, subject)
                greenlets.append(user.start(users))
            began = told = time.monotonic()
            while not users.join(timeout=1):
                self.lab.check()
                if time.monotonic() > told + _NEWS_SECONDS:
                    told = time.monotonic()
                    self._say(f"  {len(greenlets) - len(users):,} of {len(greenlets):,} after {told - began:.0f} s")
        finally:
            users.kill()
        for greenlet in greenlets:
            greenlet.get()

    def new_machines(self) -> list[Snapshot]:
        """Remove any hosts, and return a fleet of machines that have Secrets and are not yet enrolled."""
        self._deprovision()
        self.prepare(self.actions.delete, list(self.lab.watch.hosts))
        for plural in ("hostfirmwaresettings", "hostfirmwarecomponents"):  # The lab collects no garbage.
            left = self.lab.api.items(path(plural, self.lab.namespace)) if self.lab.plane else []
            self.swarm(functools.partial(self.lab.write, "DELETE", plural), [item["metadata"]["name"] for item in left])
        machines = self.lab.add_machines(self.size)
        self.swarm(self.lab.create_secret, machines)
        return machines

    def hosts(self) -> list[str]:
        """Return the names of a fleet of available hosts, enrolling one if there is none."""
        if not self.lab.watch.hosts:
            self.prepare(self.actions.enrol, self.new_machines())
        self._deprovision()
        return sorted(self.lab.watch.hosts)

    def prepare(self, action: Callable[[T], object], subjects: Iterable[T]) -> None:
        """Swarm outside a measurement, where a failure leaves nothing worth measuring."""
        self._failures.clear()
        self.swarm(action, subjects)
        if self._failures:
            raise LabError(f"could not prepare the scenario: {next(iter(self._failures))}")

    @contextlib.contextmanager
    def measure(self, settle: bool = True, linger: float = 0) -> Iterator[None]:
        """Time the block. What is spent counts for `linger` seconds more and, with `settle`, until the writes end."""
        self.replayed = None
        self.meters.settled_writes(self._patience)
        own = self.lab.writes.copy()
        recording = Recording(self.lab.api, self.lab.namespace) if self.replays else None
        with recording or contextlib.nullcontext(), self._metering(settle, lambda: time.sleep(linger)) as results:
            yield
            followed = time.monotonic()
        self.result = results.pop()
        if recording:
            self.replayed = self._replay(recording, followed, self.lab.writes - own)

    def _replay(self, recording: Recording, followed: float, users_writes: Counter[str]) -> Result:
        """Time the writes that were made until the last status `followed`. The rest is background work here too."""
        play = recording.copy(gevent.pool.Pool(WRITERS).map)
        with self._metering(settle=False, background=lambda: play(followed, math.inf)) as results:
            self._samples += play(0, followed)
            self.lab.writes += users_writes  # They are timed and not counted, as for the operator.
        found, part = results.pop(), "control plane"  # The other parts only idle meanwhile.
        used = {"cpu_seconds": {part: found.cpu_seconds[part]}, "pss_mib": {part: found.pss_mib.get(part, 0)}}
        return replace(found, bmc_requests=0, bmc_connections=0, **used)

    def _deprovision(self) -> None:
        self.prepare(
            self.actions.deprovision, [name for name, seen in self.lab.watch.hosts.items() if seen.state != "available"]
        )

    @contextlib.contextmanager
    def _metering(self, settle: bool, background: Callable[[], object]) -> Iterator[list[Result]]:
        """Yield a list, which holds the result once the block has ended."""
        results: list[Result] = []
        meters, lab = self.meters, self.lab
        writes, own, bmcs, cpu = meters.writes(), lab.writes.copy(), lab.fleet.counters(), meters.cpu()
        self._samples.clear()
        self._failures.clear()
        started = time.monotonic()
        yield results
        seconds = time.monotonic() - started
        background()
        written = meters.settled_writes(self._patience) if settle else meters.writes()
        spent, measured, asked = meters.cpu(), time.monotonic() - started, lab.fleet.counters()
        lab.check()
        written = None if written is None or writes is None else written - writes - (lab.writes - own)
        leases = None if written is None else written.pop(LEASES, 0)
        result = Result(
            seconds=round(seconds, 3),
            measured_seconds=round(measured, 3),
            latency=Latency.of(self._samples) if self._samples else None,
            failures=dict(self._failures),
            cpu_seconds={part: round(total - cpu.get(part, 0), 3) for part, total in spent.items()},
            pss_mib={part: round(size, 1) for part, size in meters.memory().items()},
            api_writes=None if written is None else dict(written),
            lease_writes=leases,
            bmc_requests=asked.requests - bmcs.requests,
            bmc_connections=asked.connections - bmcs.connections,
        )
        results.append(result)

    def note(self, **figures: float) -> None:
        """Add to the latest result."""
        self.result.notes.update({name: round(figure, 2) for name, figure in figures.items()})

    def _record(self, name: str, response_time: float, exception: Exception | None, **_: object) -> None:
        if exception:
            self._failures[f"{name}: {exception}"] += 1
        else:
            self._samples.append(response_time / 1000)
