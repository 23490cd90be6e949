from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalshard.crds.deployment import HardwareRaidVolume
from metalshard.worker.faults import Standing
from metalshard.worker.lifecycle.layout import GIB, Plan, plan
from metalshard.worker.storage import Controller, Drive, Volume

LEVELS = ("0", "1", "5", "6", "1+0", "5+0", "6+0")


def want(level, size=0, count=None, disks="", **fields):
    named = {"physical_disks": tuple(disks), "controller": "c"} if disks else {}
    return HardwareRaidVolume(level=level, size_gibibytes=size, number_of_physical_disks=count, **named | fields)


def controller(drives, *volumes, name="c", **fields):
    """Drives are called a, b, c... and given as `s` or `h`, for SSD or HDD, and a size in GiB."""
    made = (
        Drive(id_, id_, int(each[1:]) * GIB, each[0] == "h")
        for id_, each in zip("abcdefghij" if name == "c" else "pqrstuvw", drives.split(), strict=False)
    )
    return Controller(name, name, LEVELS, tuple(made), volumes, **fields)


def volume(level, size, disks, name="old", **fields):
    return Volume(f"{name}-{disks}", name, (level,), int(size * GIB), frozenset(disks), **fields)


def unfit(whole, why):
    return replace(whole, drives=(replace(whole.drives[0], unfit=why), *whole.drives[1:]))


EIGHT, MIXED = "s100 " * 8, "h900 h900 s100 s100 s400 s400"
MIRROR = volume("1", 99.9, "ab")

PLANS = {
    **{
        f"RAID {level} takes the fewest disks": ([want(level)], [controller(EIGHT)], [], [disks])
        for level, disks in zip(LEVELS, ("a", "ab", "abc", "abcd", "abcd", "abcdef", "abcdefgh"), strict=True)
    },
    "takes the number of disks asked": ([want("5", count=5)], [controller(EIGHT)], [], ["abcde"]),
    "takes the smallest disks": ([want("1")], [controller(MIXED)], [], ["cd"]),
    "takes disks that are large enough": ([want("1", 200)], [controller(MIXED)], [], ["ef"]),
    "takes spinning disks": ([want("1", rotational=True)], [controller(MIXED)], [], ["ab"]),
    "prefers disks of one size": ([want("1")], [controller("s100 s400 s400")], [], ["bc"]),
    "takes the named disks": ([want("1", disks="ef")], [controller(MIXED)], [], ["ef"]),
    "takes the named controller": (
        [want("1", controller="d")],
        [controller(MIXED), controller(MIXED, name="d")],
        [],
        ["rs"],
    ),
    "goes on to the next controller": (
        [want("1"), want("1")],
        [controller("s9 s9"), controller("s9 s9", name="d")],
        [],
        ["ab", "pq"],
    ),
    "leaves disks that a later volume names": ([want("1"), want("0", disks="a")], [controller(EIGHT)], [], ["bc", "a"]),
    "leaves disks that a later volume needs": (
        [want("1"), want("1", rotational=False)],
        [controller("s100 s100 h900 h900")],
        [],
        ["cd", "ab"],
    ),
    "shares disks that both name": (
        [want("1", 20, disks="ab"), want("1", disks="ab")],
        [controller(EIGHT)],
        [],
        ["ab", "ab"],
    ),
    "passes over a spare": ([want("1")], [unfit(controller(EIGHT), "is a hot spare")], [], ["bc"]),
    "keeps a match": ([want("1")], [controller(EIGHT, MIRROR)], [], []),
    "keeps a match of another name": ([want("1", name="new")], [controller(EIGHT, MIRROR)], [], []),
    "keeps a rounded size": ([want("1", 50)], [controller(EIGHT, volume("1", 49.9, "ab"))], [], []),
    "keeps more disks than the fewest": ([want("5")], [controller(EIGHT, volume("5", 299, "abcd"))], [], []),
    "keeps a degraded match": ([want("1")], [controller(EIGHT, replace(MIRROR, healthy=False))], [], []),
    "keeps a match and adds the rest": ([want("1"), want("5")], [controller(EIGHT, MIRROR)], [], ["cde"]),
    "keeps both when one could be either": (
        [want("1"), want("1", rotational=True)],
        [controller(MIXED, volume("1", 899, "ab"), volume("1", 99, "cd"))],
        [],
        [],
    ),
    "deletes what is not listed": ([want("1")], [controller(EIGHT, MIRROR, volume("0", 99, "c"))], ["c"], []),
    "an empty list deletes all": ([], [controller(EIGHT, replace(MIRROR, healthy=False))], ["ab"], []),
    "an empty list needs no controller": ([], [], [], []),
    "rebuilds another level": ([want("0", count=2)], [controller(EIGHT, MIRROR)], ["ab"], ["ab"]),
    "rebuilds another size": ([want("1", 51)], [controller(EIGHT, volume("1", 50, "ab"))], ["ab"], ["ab"]),
    "rebuilds to take all the space": ([want("1")], [controller(EIGHT, volume("1", 50, "ab"))], ["ab"], ["ab"]),
    "rebuilds on other disks": ([want("1", disks="cd")], [controller(EIGHT, MIRROR)], ["ab"], ["cd"]),
    "rebuilds on other media": ([want("1", rotational=True)], [controller("s100 s100 h9 h9", MIRROR)], ["ab"], ["cd"]),
}


@pytest.mark.parametrize(("wanted", "controllers", "deleted", "created"), PLANS.values(), ids=PLANS)
def test_plan(wanted, controllers, deleted, created):
    made = plan(wanted, controllers)
    assert ["".join(sorted(each.drives)) for _, each in made.delete] == deleted
    assert ["".join(each.drives) for _, _, each in made.create] == created


OLD = controller(MIXED, volume("0", 899, "a"))
REFUSALS = {
    "no controller": ([want("1")], None, "lists no RAID controller"),
    "a level that is not offered": ([want("2")], OLD, "is RAID 2, but the controller offers only"),
    "an unknown controller": ([want("1", controller="x")], OLD, "controller 'x', but the BMC has only c"),
    "an unknown disk": ([want("1", disks="az")], OLD, "disk 'z', but c has only a, b"),
    "a disk twice": ([want("1", disks="aa")], OLD, "names a disk twice"),
    "a failed disk": ([want("1", disks="ab")], unfit(OLD, "has failed"), "'a', which has failed"),
    "the wrong media": ([want("1", disks="ab", rotational=False)], OLD, "is not solid-state"),
    "mixed media": ([want("1", disks="ac")], OLD, "different media"),
    "too few disks for the level": ([want("5", count=2)], OLD, "RAID 5 takes at least 3"),
    "an odd number of disks": ([want("1+0", count=5)], OLD, "an even number"),
    "too few disks in the machine": ([want("1"), want("5", rotational=True)], OLD, "1 needs 3 free rotational disks"),
    "too large": ([want("1", 1000)], OLD, "that hold 1000 GiB"),
    "too large for the named disks": ([want("1", 101, disks="cd")], OLD, "room for 100 GiB"),
    "nothing left to share": ([want("1", disks="cd"), want("1", 5, disks="cd")], OLD, "room for 0 GiB"),
    "partly shared disks": ([want("1", 5, disks="cd"), want("1", 5, disks="de")], OLD, "only some of its disks"),
    "a name twice": ([want("1", name="x"), want("1", name="x")], OLD, "shares the name 'x'"),
    "a long name": ([want("1", name="x" * 16)], replace(OLD, longest_name=15), "15 characters"),
    "too many volumes": ([want("0")] * 65, OLD, "more than 64"),
    "a match in the way": ([want("1"), want("0", disks="a")], controller(EIGHT, MIRROR), "that match are kept"),
    "a mirror that lost a disk": (
        [want("1", count=2)],
        controller(EIGHT, volume("1", 99, "a", healthy=False)),
        "degraded",
    ),
    "a volume of unknown disks": ([want("1")], controller(EIGHT, volume("1", 99, "")), "not fully described"),
}


@pytest.mark.parametrize(("wanted", "only", "words"), REFUSALS.values(), ids=REFUSALS)
def test_refusal(wanted, only, words):
    with pytest.raises(Standing, match=words):
        plan(wanted, [only] if only else [])


def built(whole, new, number):
    count = len(new.drives)
    data = {"0": count, "1": 1, "5": count - 1, "1+0": count // 2}[new.level]
    size = new.size or data * min(drive.size for drive in whole.drives if drive.path in new.drives) * 0.999
    return Volume(f"new-{number}", new.name, (new.level,), int(size), frozenset(new.drives))


WISHES = st.lists(
    st.builds(
        want,
        st.sampled_from(["0", "1", "5", "1+0"]),
        st.sampled_from([0, 50, 300]),
        rotational=st.none() | st.booleans(),
    ),
    max_size=4,
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.sampled_from(["s100", "s400", "h900"]), min_size=6, max_size=10), st.lists(WISHES, max_size=3))
def test_planning_again_never_undoes_a_step(drives, specs):
    whole, number = controller(" ".join(drives)), 0
    for wanted in specs:
        try:
            made = plan(wanted, [whole])
        except Standing:
            continue
        for _ in range(len(made.delete)):
            whole = replace(whole, volumes=tuple(each for each in whole.volumes if each != made.delete[0][1]))
            made = plan(wanted, [whole])
        for _ in range(len(made.create)):
            assert not made.delete
            number += 1
            whole = replace(whole, volumes=(*whole.volumes, built(whole, made.create[0][2], number)))
            made = plan(wanted, [whole])
        assert made == Plan()
