"""The scenarios, in the order in which they run. Each prepares what it needs and measures once."""

import itertools
import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import gevent
import psutil

from metalshard.bench.actions import TIMEOUT_SECONDS, Actions
from metalshard.bench.agent.readers import Readers
from metalshard.bench.api import Json
from metalshard.bench.bios_change import bios_change
from metalshard.bench.errors import LabError
from metalshard.bench.results import Latency
from metalshard.bench.trial import Trial
from metalshard.bench.watch import Seen

_READERS = 200
_SAMPLE = 64
"""Hosts flipped to learn when the whole fleet obeys again: enough to reach every worker."""
_WORKERS = (1, 2, 4, 8, 16)


class Floor(Enum):
    PLAYED = auto()
    """By `floor.py`, in the operator's place."""
    REPLAYED = auto()
    """From a recording of the API writes."""


@dataclass(frozen=True, slots=True)
class Scenario:
    run: Callable[[Trial], None]
    floor: Floor | None = Floor.REPLAYED
    restarts: bool = False
    """It starts and stops the operator, which must therefore be the lab's."""

    @property
    def description(self) -> str:
        return self.run.__doc__ or ""


def enrol(trial: Trial, inspect: bool = False) -> None:
    """All hosts are created at once, with inspection disabled, and become available."""
    machines = trial.new_machines()
    with trial.measure():
        trial.swarm(lambda machine: trial.actions.enrol(machine, inspect), machines)


def enrol_and_inspect(trial: Trial) -> None:
    """All hosts are created at once, are inspected over Redfish, and become available."""
    enrol(trial, inspect=True)


def flip_while_enrolling(trial: Trial) -> None:
    """Up to 16 hosts are flipped, one after another, while all the others are enrolled as in `enrol`."""
    count, machines = min((trial.size + 1) // 2, 16), trial.new_machines()
    trial.prepare(trial.actions.enrol, machines[:count])
    flips: list[float] = []
    unrecorded = Actions(trial.lab, lambda response_time, **_: flips.append(response_time / 1000))

    with trial.measure():
        enrolling = gevent.spawn(trial.swarm, trial.actions.enrol, machines[count:])
        for machine in itertools.cycle(machines[:count]):
            if not unrecorded.flip(machine.name):
                raise LabError(f"{machine.name} did not follow a flip")
            if enrolling.dead:
                break
        enrolling.get()
    latency = Latency.of(flips)
    trial.note(flips=latency.count, flip_p50_seconds=latency.p50, flip_p99_seconds=latency.p99)


def idle(trial: Trial) -> None:
    """Nothing is asked of the fleet."""
    trial.hosts()
    with trial.measure(settle=False):
        time.sleep(trial.duration)


def flip(trial: Trial) -> None:
    """Up to 21 hosts have their power flipped, one after another."""
    hosts = _some(trial.hosts(), 21)
    with trial.measure():
        for host in hosts:
            trial.swarm(trial.actions.flip, [host])


def storm(trial: Trial) -> None:
    """All hosts have their power flipped at once."""
    hosts = trial.hosts()
    with trial.measure():
        trial.swarm(trial.actions.flip, hosts)


def churn(trial: Trial) -> None:
    """Each host has its power flipped once, at an even rate over the duration."""
    hosts = _some(trial.hosts(), trial.size)

    def flip_in_turn(turn: int) -> None:
        time.sleep(trial.duration * turn / len(hosts))
        trial.actions.flip(hosts[turn])

    with trial.measure():
        trial.swarm(flip_in_turn, range(len(hosts)))


def cold_restart(trial: Trial) -> None:
    """The operator has stopped. It is started, and at that moment some hosts have their power flipped."""
    hosts = _some(trial.hosts(), _SAMPLE)
    trial.lab.stop_operators()
    with trial.measure(linger=trial.duration):
        trial.lab.start_operator(wait=False)
        trial.swarm(trial.actions.flip, hosts)


def failover(trial: Trial) -> None:
    """Of two operators the leading one is killed, and at that moment some hosts have their power flipped."""
    hosts = _some(trial.hosts(), _SAMPLE)
    trial.lab.start_operator()
    with trial.measure():
        trial.lab.operators.pop(0).kill()
        trial.swarm(trial.actions.flip, hosts)


def workers(trial: Trial) -> None:
    """The operator is started with 1, 2, 4, 8 and 16 workers, which list their hosts, log in to each and poll it."""
    hosts = trial.hosts()
    figures: dict[str, float] = {}
    for count in _WORKERS:
        trial.lab.stop_operators()
        with trial.measure(settle=False):
            enough = trial.lab.fleet.counters().requests + 2 * len(hosts)
            operator = trial.lab.start_operator(workers=count)
            while trial.lab.fleet.counters().requests < enough:
                trial.lab.check()
                time.sleep(1)
        processes = [psutil.Process(life.pid) for life in operator.workers()]
        spent = {
            "cpu_seconds": [sum(process.cpu_times()[:2]) for process in processes],
            "own_mib": [process.memory_full_info().uss / 2**20 for process in processes],
        }
        for name, values in spent.items():
            figures |= {f"{name}_mean_of_{count}": statistics.mean(values), f"{name}_most_of_{count}": max(values)}
    trial.note(**figures)
    trial.lab.stop_operators()
    trial.lab.start_operator()


def live_iso(trial: Trial) -> None:
    """All hosts boot a live ISO at once."""
    hosts = trial.hosts()
    with trial.measure():
        trial.swarm(trial.actions.boot_iso, hosts)


def delete(trial: Trial) -> None:
    """All hosts are deleted at once."""
    hosts = trial.hosts()
    with trial.measure():
        trial.swarm(trial.actions.delete, hosts)


def disk(trial: Trial) -> None:
    """All hosts boot the agent, are cleaned and have an image written at once. Those delays add up to the duration."""
    hosts, image, tenth = trial.hosts(), _give_agent(trial), trial.duration / 10
    trial.lab.fleet.run_agents(hosts, boot_seconds=5 * tenth, clean_seconds=tenth, write_seconds=4 * tenth)
    with trial.measure():
        trial.swarm(lambda host: trial.actions.write_disk(host, image), hosts)
    trial.note(simulated_delay_seconds=trial.duration, over_delay=trial.result.seconds / trial.duration)


def media(trial: Trial) -> None:
    """While 200 clients read agents' ISOs as fast as they can, other hosts have their power flipped in turn."""
    lab, hosts, image = trial.lab, trial.hosts(), _give_agent(trial)
    booting = hosts[: min(_READERS, (len(hosts) + 1) // 2)]
    lab.fleet.run_agents(booting, boot_seconds=TIMEOUT_SECONDS)

    def boot(host: str) -> None:
        lab.edit_host(host, online=True, image=image)
        lab.watch.wait(host, lambda seen: seen == Seen("provisioning", True), TIMEOUT_SECONDS)

    def urls() -> list[str]:
        return [url for machine in lab.fleet.show() if machine.name in booting for url in machine.media.values()]

    trial.swarm(boot, booting)
    lab.operators[0].wait_until(lambda: len(urls()) == len(booting))
    sizes, others = [trial.meters.memory().get("operator", 0)], itertools.cycle(hosts[len(booting) :])
    with Readers(lab.folder, urls(), _READERS) as readers, trial.measure(settle=False):
        start = readers.bytes_read()
        for _ in range(2):
            end = time.monotonic() + trial.duration / 2
            while time.monotonic() < end:
                trial.swarm(trial.actions.flip, itertools.islice(others, 1))
            sizes.append(trial.meters.memory().get("operator", 0))
        read = readers.bytes_read() - start
    trial.note(
        read_mib_per_second=read / 2**20 / trial.result.seconds,
        mib_gained_in_first_half=sizes[1] - sizes[0],
        mib_gained_in_second_half=sizes[2] - sizes[1],
    )


def _give_agent(trial: Trial) -> Json:
    """Replace the operator by one that has an agent image, and return a disk image."""
    trial.lab.stop_operators()
    operator = trial.lab.start_operator(agent=True)
    operator.wait_until(lambda: "built the agent's ISO" in operator.log.read_text())
    return trial.lab.site.image()


def _some(hosts: list[str], count: int) -> list[str]:
    return random.Random(0).sample(hosts, min(count, len(hosts)))


SCENARIOS = {
    "enrol": Scenario(enrol, Floor.PLAYED),
    "enrol-flip": Scenario(flip_while_enrolling, Floor.PLAYED),
    "idle": Scenario(idle, Floor.PLAYED),
    "flip": Scenario(flip, Floor.PLAYED),
    "storm": Scenario(storm, Floor.PLAYED),
    "churn": Scenario(churn, Floor.PLAYED),
    "cold-restart": Scenario(cold_restart, restarts=True),
    "failover": Scenario(failover, restarts=True),
    "workers": Scenario(workers, floor=None, restarts=True),
    "live-iso": Scenario(live_iso),
    "bios": Scenario(bios_change),
    "delete": Scenario(delete),
    "enrol-inspect": Scenario(enrol_and_inspect),
    "disk": Scenario(disk, restarts=True),
    "media": Scenario(media, floor=None, restarts=True),
}
