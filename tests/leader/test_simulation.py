"""The partitioning and the lease arithmetic under crashes, pauses, stale caches and lost replies.

The decisions are the product's. The API server, and the order in which the processes call them, are modelled here.
"""

import random
from dataclasses import dataclass, field

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from metalshard.kube.assignment import Assignment, Standing
from metalshard.kube.timing import Silence, Timing
from metalshard.leader import partition

TIMING = Timing(15)


class TwoOwners(AssertionError):
    pass


@dataclass
class Worker:
    name: str
    seen: Assignment | None = None
    cursor: int = 0
    held: frozenset = frozenset()
    standing: Standing = field(default_factory=lambda: Standing(accepting=True))
    deadline: float = 0
    paused_until: float = 0
    in_flight: list = field(default_factory=list)


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.now = 0.0
        self.assignments = [Assignment(epoch="0")]
        self.leases = [{}]  # Every version of {name: (version, standing, or None once released)}.
        self.workers = []
        self.leaders = [Silence(TIMING.duration / 2) for _ in range(2)]

    def put(self, name, standing):
        self.leases.append(self.leases[-1] | {name: (str(len(self.leases)), standing)})

    def cached(self, history, faults):
        return self.random.choice(history[-6:]) if faults and self.random.random() < 0.3 else history[-1]

    def join(self):
        self.workers.append(Worker(f"worker-{len(self.leases)}"))
        self.put(self.workers[-1].name, Standing())

    def follow(self, worker, faults):
        # An informer may lag, but never goes back.
        worker.cursor = max(worker.cursor, self.cached(range(len(self.assignments)), faults))
        offered = self.assignments[worker.cursor]
        if offered.supersedes(worker.seen):
            worker.seen, worker.held = offered, offered.owned_by(worker.name)
            worker.standing = Standing(accepting=True, epoch=offered.epoch, generation=offered.generation)

    def renew(self, worker, faults):
        worker.in_flight.append((self.now, worker.standing))
        while worker.in_flight and not (faults and self.random.random() < 0.2):
            sent, standing = worker.in_flight.pop(self.random.randrange(len(worker.in_flight)))
            if self.leases[-1][worker.name][1] is None:
                self.workers.remove(worker)
                return self.join()
            self.put(worker.name, standing)
            if not (faults and self.random.random() < 0.2):
                worker.deadline = TIMING.fence(sent)
        return None

    def govern(self, silence, faults):
        current = self.cached(self.assignments, faults)
        leases = self.leases[-1] if current.generation == 0 else self.cached(self.leases, faults)
        silence.contact(self.now)
        silence.observe({name: version for name, (version, _) in leases.items()}, self.now)
        for name, lease in leases.items():
            if lease[1] and silence.of(name, self.now) >= TIMING.duration and self.leases[-1][name] == lease:
                self.put(name, None)
        members = {name: standing for name, (_, standing) in leases.items() if standing}
        planned = partition.plan(current, members, leases.keys() - members.keys())
        if planned is not current and current is self.assignments[-1]:
            self.assignments.append(planned)

    def fault(self):
        worker, roll = self.random.choice(self.workers), self.random.random()
        if roll < 0.03:
            worker.paused_until = self.now + self.random.uniform(0, 40)
        elif roll < 0.05 and len(self.workers) < 6:
            self.join()
        elif roll < 0.07 and len(self.workers) > 1:
            self.workers.remove(worker)
            if self.random.random() < 0.5:  # Its supervisor lived to see it.
                self.put(worker.name, None)
        elif roll < 0.075:
            self.assignments.append(Assignment(epoch=str(self.now)))
        elif roll < 0.08:
            self.now += self.random.uniform(0, 60)

    def run(self, steps, faults):
        for _ in range(steps):
            self.now += self.random.uniform(0, 1)
            if faults:
                self.fault()
            worker = self.random.choice(self.workers)
            if worker.paused_until < self.now:
                self.random.choice([self.follow, self.renew, self.renew])(worker, faults)
            self.govern(self.random.choice(self.leaders), faults)
            if not faults:
                for worker in list(self.workers):
                    self.follow(worker, faults)
                    self.renew(worker, faults)
            unfenced = [bucket for each in self.workers if self.now < each.deadline for bucket in each.held]
            if len(unfenced) != len(set(unfenced)):
                raise TwoOwners(f"at {self.now}")


@settings(max_examples=40, phases=[Phase.generate])
@given(st.integers(0, 1 << 32))
def test_no_bucket_has_two_unfenced_owners_and_all_settle(seed):
    world = World(seed)
    world.join()
    world.run(400, faults=True)
    world.run(80, faults=False)
    sizes = [len(worker.held) for worker in world.workers]
    assert sum(sizes) == 256
    assert max(sizes) - min(sizes) <= 1


SAFEGUARDS = {
    "the fence": (Timing, "fence", lambda self, sent: float("inf")),
    "the generation check": (partition, "has_drained", lambda *_: True),
}


@pytest.mark.parametrize("removal", SAFEGUARDS.values(), ids=SAFEGUARDS)
def test_the_simulation_fails_without(removal, monkeypatch):
    monkeypatch.setattr(*removal)
    with pytest.raises(TwoOwners):
        for seed in range(40):
            test_no_bucket_has_two_unfenced_owners_and_all_settle.hypothesis.inner_test(seed)


def test_replacing_a_worker_moves_only_its_buckets():
    def members(names):
        return dict.fromkeys(names, Standing(accepting=True, epoch="e"))

    before = partition.plan(Assignment(epoch="e"), members("abcde"), set())
    after = partition.plan(before, members("abcdz"), {"e"})
    assert [after.owned_by(name) for name in "abcdz"] == [before.owned_by(name) for name in "abcde"]


def test_silence_starts_again_after_an_outage():
    silence = Silence(blind_after=5)
    silence.contact(0)
    silence.observe({"a": "1"}, 0)
    assert (silence.of("a", 4), silence.of("a", 100)) == (4, 0)
    silence.contact(100)
    assert silence.of("a", 101) == 1
