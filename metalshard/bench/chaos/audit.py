"""The evidence of a run, and the judgement of it. Pure: all times are by one `time.time`."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

import msgspec

WATCH_LAG_SECONDS = 10.0
"""How much later than a worker we may learn that it has been given a bucket."""
LANDING_SECONDS = 5.0
"""How long after its process was killed or resumed a write that had passed the fence may arrive."""
LOGOUT_SECONDS = 90.0
"""A logout comes at most this long after the login's last use: a poll, or a backoff, and some slack."""

_DISRUPTIVE = ("power ", "restart", "erase ", "write ", "flash")


@dataclass(frozen=True, slots=True)
class Moment:
    machine: str
    time: float


@dataclass(frozen=True, slots=True)
class Change(Moment):
    """A write to a BMC, or a change to a disk."""

    effect: str
    worker: str = ""
    """Empty for what the agent did."""
    reset: bool = False


@dataclass(frozen=True, slots=True)
class Order(Moment):
    """What a user asked. It stands until the machine's next order."""

    name: str
    allows: Mapping[str, int]
    gives_up_os: bool = False
    """What runs on the machine is no longer wanted, so its restart is sent again rather than lost."""


@dataclass(frozen=True, slots=True)
class Login(Moment):
    """One that is still open at the end. Its time is that of its last use."""

    worker: str


@dataclass(frozen=True, slots=True)
class Generation:
    time: float
    number: int
    holders: Mapping[int, str]
    """Each bucket's Lease, whether it owns the bucket or is draining it."""


@dataclass(frozen=True, slots=True)
class Spell:
    subjects: frozenset[str]
    start: float
    end: float


@dataclass(slots=True)
class Evidence:
    pace: float = 1.0
    """The operator's pauses, as a share of their defaults."""
    buckets: dict[str, int] = field(default_factory=dict)
    orders: list[Order] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    went_off: list[Moment] = field(default_factory=list)
    reported_off: list[Moment] = field(default_factory=list)
    """When a watch showed `poweredOn` turn false."""
    generations: list[Generation] = field(default_factory=list)
    workers: dict[str, str] = field(default_factory=dict)
    """By Lease."""
    stopped_cleanly: set[str] = field(default_factory=set)
    interruptions: list[Spell] = field(default_factory=list)
    """Of workers: a pause, or the instant of a kill."""
    bmc_faults: list[Spell] = field(default_factory=list)
    logins: list[Login] = field(default_factory=list)
    lost_flashes: int = 0
    leftovers: list[str] = field(default_factory=list)
    """Orders that were never met, and finalizers and media that remain."""


class Verdict(msgspec.Struct, kw_only=True):
    two_writers: list[str] = []
    unasked: list[str] = []
    falsely_off: list[str] = []
    left_behind: list[str] = []
    late_writes: int = 0
    """The one exception: past the fence when their process was paused or killed, and there after the handover."""
    unjudged_writes: int = 0
    """Made while our own watch missed a generation of the assignment."""
    lost_restarts: int = 0
    """A restart leaves no trace on a BMC, so after a fault one of two errors has to be risked. This is a reboot's."""
    repeated_restarts: int = 0
    """And this is a deployment's. Only hosts that may not be switched off are ever restarted."""
    lost_flashes: int = 0
    """Recorded and then never sent, which no successor can know. The host showed an error, and was asked again."""
    idle_resets: int = 0
    """Reset requests that changed nothing."""
    orphaned_logins: int = 0
    """Nobody could end them: their worker was killed or paused, or their BMC failing. The BMC expires them."""

    @property
    def violations(self) -> list[str]:
        return [*self.two_writers, *self.unasked, *self.falsely_off, *self.left_behind]


M = TypeVar("M", bound=Moment)


def audit(evidence: Evidence) -> Verdict:
    verdict = Verdict(left_behind=list(evidence.leftovers), lost_flashes=evidence.lost_flashes)
    late = _judge_writers(evidence, verdict)
    _judge_changes(evidence, verdict, late)
    _judge_reports(evidence, verdict)
    _judge_logins(evidence, verdict)
    verdict.idle_resets = sum(change.reset and not change.effect for change in evidence.changes)
    return verdict


def _judge_writers(evidence: Evidence, verdict: Verdict) -> set[Change]:
    """A bucket has one holder in each generation, so it is enough that every write comes from the holder."""
    times = [generation.time for generation in evidence.generations]
    excused: dict[tuple[str, Spell], Change] = {}
    for change in filter(lambda change: change.worker, evidence.changes):
        now = max(bisect_right(times, change.time) - 1, 0)
        possible = evidence.generations[now : bisect_right(times, change.time + WATCH_LAG_SECONDS)]
        holders = {evidence.workers.get(each.holders.get(evidence.buckets[change.machine], "")) for each in possible}
        if change.worker in holders:
            continue
        spell = next(
            iter(_covering(evidence.interruptions, change.worker, change.time - LANDING_SECONDS, change.time)), None
        )
        numbers = [each.number for each in evidence.generations[now : now + 2]]
        if spell and excused.setdefault((change.machine, spell), change) is change:
            verdict.late_writes += 1
        elif numbers and numbers[-1] - numbers[0] > 1:
            verdict.unjudged_writes += 1
        else:
            verdict.two_writers.append(f"{change.machine}: {change.worker} wrote to it without its bucket: {change}")
    return set(excused.values())


def _judge_changes(evidence: Evidence, verdict: Verdict, late: set[Change]) -> None:
    verdict.lost_restarts = sum("restart" in order.allows for order in evidence.orders)
    for order, changes in _by_order(evidence, evidence.changes):
        done = Counter(change.effect for change in changes if _disrupts(change.effect))
        verdict.lost_restarts -= "restart" in done and "restart" in order.allows
        if order.gives_up_os and done["restart"] > 1:
            verdict.repeated_restarts += done["restart"] - 1
            done["restart"] = 1
        # A late write that took effect has to be put right, which no order allows for.
        excused = any(change.effect for change in late.intersection(changes))
        if (excess := done - Counter(order.allows)) and not excused:
            story = ", ".join(f"{each.effect} at {each.time - order.time:.1f} s" for each in changes if each.effect)
            verdict.unasked.append(
                f"{order.machine}: {dict(excess)} beyond '{order.name}' of {order.time:.0f}: {story}"
            )


def _judge_reports(evidence: Evidence, verdict: Verdict) -> None:
    """Each report that a machine is off needs an earlier loss of power of its own, under the same order."""
    losses = {(order.machine, order.time): moments for order, moments in _by_order(evidence, evidence.went_off)}
    for order, reports in _by_order(evidence, evidence.reported_off):
        for count, report in enumerate(reports, 1):
            if sum(loss.time <= report.time for loss in losses.get((order.machine, order.time), ())) < count:
                verdict.falsely_off.append(f"{order.machine}: reported off while it ran, at {report.time:.0f}")


def _judge_logins(evidence: Evidence, verdict: Verdict) -> None:
    for login in evidence.logins:
        failing = _covering(evidence.bmc_faults, login.machine, login.time, login.time + LOGOUT_SECONDS)
        paused = _covering(
            evidence.interruptions, login.worker, login.time, login.time + LOGOUT_SECONDS * evidence.pace
        )
        if failing or paused or login.worker not in evidence.stopped_cleanly:
            verdict.orphaned_logins += 1
        else:
            verdict.left_behind.append(f"{login.machine}: a login of {login.worker}, last used at {login.time:.0f}")


def _disrupts(effect: str) -> bool:
    return effect.startswith(_DISRUPTIVE) or "while running" in effect


def _covering(spells: list[Spell], subject: str, start: float, end: float) -> list[Spell]:
    return [spell for spell in spells if subject in spell.subjects and spell.start <= end and start <= spell.end]


def _by_order(evidence: Evidence, moments: Iterable[M]) -> list[tuple[Order, list[M]]]:
    """Group moments under the order that stood for their machine."""
    orders = defaultdict(list, {machine: [Order(machine, 0, "nothing", {})] for machine in evidence.buckets})
    for order in evidence.orders:
        orders[order.machine].append(order)
    groups: defaultdict[tuple[str, int], list[M]] = defaultdict(list)
    for moment in sorted(moments, key=lambda moment: moment.time):
        index = bisect_right(orders[moment.machine], moment.time, key=lambda order: order.time) - 1
        groups[moment.machine, index].append(moment)
    return [(orders[machine][index], group) for (machine, index), group in groups.items()]
