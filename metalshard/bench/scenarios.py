"""The scenarios, in the order in which they run. Each prepares what it needs and measures once."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass

from metalshard.bench.trial import Trial

_SAMPLE = 64
"""Hosts flipped to learn when the whole fleet obeys again: enough to reach every worker."""


@dataclass(frozen=True, slots=True)
class Scenario:
    run: Callable[[Trial], None]
    floor: bool = False
    """The floor can do this too."""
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
    trial.lab.operators.pop().stop()
    with trial.measure():
        trial.lab.start_operator(wait=False)
        trial.swarm(trial.actions.flip, hosts)


def failover(trial: Trial) -> None:
    """Of two operators the leading one is killed, and at that moment some hosts have their power flipped."""
    hosts = _some(trial.hosts(), _SAMPLE)
    trial.lab.start_operator()
    with trial.measure():
        trial.lab.operators.pop(0).kill()
        trial.swarm(trial.actions.flip, hosts)


def live_iso(trial: Trial) -> None:
    """All hosts boot a live ISO at once."""
    hosts = trial.hosts()
    with trial.measure():
        trial.swarm(trial.actions.boot_iso, hosts)
    trial.prepare(trial.actions.deprovision, hosts)


def delete(trial: Trial) -> None:
    """All hosts are deleted at once."""
    hosts = trial.hosts()
    with trial.measure():
        trial.swarm(trial.actions.delete, hosts)


def _some(hosts: list[str], count: int) -> list[str]:
    return random.Random(0).sample(hosts, min(count, len(hosts)))


SCENARIOS = {
    "enrol": Scenario(enrol, floor=True),
    "idle": Scenario(idle, floor=True),
    "flip": Scenario(flip, floor=True),
    "storm": Scenario(storm, floor=True),
    "churn": Scenario(churn, floor=True),
    "cold-restart": Scenario(cold_restart, restarts=True),
    "failover": Scenario(failover, restarts=True),
    "live-iso": Scenario(live_iso),
    "delete": Scenario(delete),
    "enrol-inspect": Scenario(enrol_and_inspect),
}
