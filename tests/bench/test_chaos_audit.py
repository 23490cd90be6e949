"""The auditor finds each kind of violation, and excuses only what it should."""

import pytest

from metalshard.bench.chaos.audit import Change, Evidence, Generation, Login, Moment, Order, Spell, audit

HANDOVER = 100


def evidence(**more):
    """One machine that was asked to reboot, and whose bucket goes from worker a to worker b."""
    base = {
        "buckets": {"m": 7},
        "workers": {"lease-a": "a", "lease-b": "b"},
        "generations": [Generation(0, 1, {7: "lease-a"}), Generation(HANDOVER, 2, {7: "lease-b"})],
        "orders": [Order("m", 10, "reboot", {"power off": 1, "power on": 1})],
    }
    return Evidence(**base | more)


def write(time, worker, effect=""):
    return Change("m", time, effect, worker)


def paused(worker, start, end):
    return [Spell(frozenset([worker]), start, end)]


REBOOT = [write(20, "a", "power off"), write(110, "b", "power on")]
CASES = {
    "a reboot across a handover": ({"changes": REBOOT}, {}),
    "our watch lags behind the new holder": ({"changes": [write(99, "b")]}, {}),
    "the old holder writes on": ({"changes": [write(101, "a")]}, {"two_writers": 1}),
    "a worker writes long before its turn": ({"changes": [write(50, "b")]}, {"two_writers": 1}),
    "one write outlasts a pause": (
        {"changes": [write(111, "a")], "interruptions": paused("a", 80, 110)},
        {"late_writes": 1},
    ),
    "a second does not": (
        {"changes": [write(111, "a"), write(112, "a")], "interruptions": paused("a", 80, 110)},
        {"late_writes": 1, "two_writers": 1},
    ),
    "nor does one long after it": (
        {"changes": [write(130, "a")], "interruptions": paused("a", 80, 110)},
        {"two_writers": 1},
    ),
    "we missed a generation": (
        {"changes": [write(50, "b")], "generations": [Generation(0, 1, {7: "lease-a"}), Generation(100, 4, {})]},
        {"unjudged_writes": 1},
    ),
    "a second reboot": ({"changes": [*REBOOT, write(120, "b", "power off")]}, {"unasked": 1}),
    "a reset before any order": ({"changes": [write(5, "a", "power off")]}, {"unasked": 1}),
    "a wipe": ({"changes": [Change("m", 20, "erase /dev/sda")]}, {"unasked": 1}),
    "a flash": ({"changes": [write(20, "a", "flash")]}, {"unasked": 1}),
    "an ISO pulled away": ({"changes": [write(20, "a", "eject CD while running from it")]}, {"unasked": 1}),
    "a reboot's restart is lost": ({"orders": [Order("m", 10, "reboot", {"restart": 1})]}, {"lost_restarts": 1}),
    "a reboot's restart is repeated": (
        {"orders": [Order("m", 10, "reboot", {"restart": 1})], "changes": [write(t, "a", "restart") for t in (11, 12)]},
        {"unasked": 1},
    ),
    "a deployment's restart is repeated": (
        {
            "orders": [Order("m", 10, "provision", {"restart": 1}, gives_up_os=True)],
            "changes": [write(t, "a", "restart") for t in (11, 12)],
        },
        {"repeated_restarts": 1},
    ),
    "off, and then reported": ({"went_off": [Moment("m", 20)], "reported_off": [Moment("m", 21)]}, {}),
    "reported, and then off": ({"went_off": [Moment("m", 22)], "reported_off": [Moment("m", 21)]}, {"falsely_off": 1}),
    "off only under an earlier order": (
        {"went_off": [Moment("m", 5)], "reported_off": [Moment("m", 21)]},
        {"falsely_off": 1},
    ),
    "a stopped worker's login": ({"logins": [Login("m", 50, "a")], "stopped_cleanly": {"a"}}, {"left_behind": 1}),
    "a killed worker's login": ({"logins": [Login("m", 50, "a")]}, {"orphaned_logins": 1}),
    "a login at a BMC that then died": (
        {"logins": [Login("m", 50, "a")], "stopped_cleanly": {"a"}, "bmc_faults": paused("m", 60, 70)},
        {"orphaned_logins": 1},
    ),
    "a login whose worker was then paused": (
        {"logins": [Login("m", 50, "a")], "stopped_cleanly": {"a"}, "interruptions": paused("a", 60, 70)},
        {"orphaned_logins": 1},
    ),
    "one whose worker was paused long after": (
        {"logins": [Login("m", 50, "a")], "stopped_cleanly": {"a"}, "interruptions": paused("a", 60, 70), "pace": 0.1},
        {"left_behind": 1},
    ),
    "an order that was never met": ({"leftovers": ["m: not met"]}, {"left_behind": 1}),
}


@pytest.mark.parametrize(("given", "expected"), CASES.values(), ids=CASES)
def test_audit(given, expected):
    verdict = audit(evidence(**given))
    found = {name: value for name in verdict.__struct_fields__ if (value := getattr(verdict, name))}
    assert {name: len(value) if isinstance(value, list) else value for name, value in found.items()} == expected
