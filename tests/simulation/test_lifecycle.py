"""The real lifecycle, tender, executor and draft keep the invariants, and do not without their safeguards."""

import dataclasses
import os
from types import SimpleNamespace

import pytest

from metalshard.worker import executor, tender
from metalshard.worker.lifecycle import power
from metalshard.worker.lifecycle.status import amend
from metalshard.worker.machine import Power
from metalshard.worker.shard import Shard
from tests.simulation import clock, workers
from tests.simulation.world import Violation, simulate

SEEDS = int(os.environ.get("SIMULATION_SEEDS", "150"))
SEARCHED = 1000


@pytest.fixture(autouse=True)
def virtual_time(monkeypatch):
    clock.install(monkeypatch)
    monkeypatch.setattr(tender, "Survey", lambda _: SimpleNamespace(after_pass=lambda _: None, stop=lambda: None))
    monkeypatch.setattr(tender, "random", SimpleNamespace(uniform=lambda least, most: (least + most) / 2))
    monkeypatch.setattr(tender, "log", SimpleNamespace(warning=lambda *_, **__: None, exception=raise_again))


def raise_again(*_, **__):
    raise


@pytest.mark.parametrize("first", range(0, SEEDS, 50))
def test_the_invariants_hold_and_the_host_converges(first):
    for seed in range(first, min(first + 50, SEEDS)):
        assert simulate(seed).store.host is None


def test_a_seed_repeats_exactly():
    assert simulate(7).dice.getstate() == simulate(7).dice.getstate()


def without_the_fence(monkeypatch):
    monkeypatch.setattr(Shard, "check", lambda self: None)


def without_conditional_writes(monkeypatch):
    patch = workers.Client.patch

    def unconditionally(self, resource, key, body, **options):
        del body["metadata"]["resourceVersion"]
        return patch(self, resource, key, body, **options)

    monkeypatch.setattr(workers.Client, "patch", unconditionally)


def without_recorded_intents(monkeypatch):
    act = executor.Executor._act

    def record_afterwards(self, step, draft, facts):
        return act(self, dataclasses.replace(step, intent=None, after=step.after or step.intent), draft, facts)

    monkeypatch.setattr(executor.Executor, "_act", record_afterwards)


def with_powering_off_taken_for_off(monkeypatch):
    observe = power.observe

    def hastily(view):
        leaving = view.read(power.ReadSystem()).power is Power.POWERING_OFF
        return amend(view, powered_on=False) if leaving else observe(view)

    monkeypatch.setattr(power, "observe", hastily)


REMOVALS = [
    (without_the_fence, "two writers"),
    (without_conditional_writes, "unasked"),
    (without_recorded_intents, "unasked"),
    (with_powering_off_taken_for_off, "falsely off"),
]


@pytest.mark.parametrize(("removal", "violation"), REMOVALS, ids=[removal.__name__ for removal, _ in REMOVALS])
def test_the_simulation_fails(removal, violation, monkeypatch):
    removal(monkeypatch)
    for seed in range(SEARCHED):
        try:
            simulate(seed)
        except Violation as found:
            if str(found).startswith(violation):
                return
            if str(found).startswith("defect"):
                raise
    pytest.fail(f"no seed shows {violation!r}")
