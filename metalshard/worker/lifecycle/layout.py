"""Plans hardware RAID: which volumes stay, which go, and which disks the new ones take.

A plan is whole or it is an error, so nothing is deleted for a layout that cannot be built. Planning again after any
part of a plan gives the rest of it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from metalshard.crds.deployment import HardwareRaidVolume
from metalshard.worker.faults import Standing, Unsupported
from metalshard.worker.storage import Controller, Drive, NewVolume, Volume

GIB = 1 << 30
MOST_VOLUMES = 64
MOST_TRIES = 2000
"""Bounds the search for a way to share the disks out."""
NEARLY_ALL = 0.95
"""Controllers keep a little of each disk, so a volume with this part of the space has all of it."""

_FEWEST_DISKS = {"0": 1, "1": 2, "2": 3, "5": 3, "6": 4, "1+0": 4, "5+0": 6, "6+0": 8}
_PARITY_DISKS = {"0": 0, "2": 2, "5": 1, "6": 2, "5+0": 2, "6+0": 4}

Wanted = Sequence[HardwareRaidVolume]


@dataclass(frozen=True, slots=True)
class Plan:
    delete: tuple[tuple[Controller, Volume], ...] = ()
    create: tuple[tuple[int, Controller, NewVolume], ...] = ()
    """Each with its place in the spec, in that order."""


@dataclass(frozen=True, slots=True)
class _Claim:
    """The disks of one volume, kept or new."""

    controller: Controller
    drives: frozenset[str]
    level: str
    size: int


def plan(wanted: Wanted, controllers: Sequence[Controller]) -> Plan:
    _check(wanted, controllers)
    existing = [(controller, volume) for controller in controllers for volume in controller.volumes]
    kept = _pair(wanted, existing)
    doomed = tuple(each for place, each in enumerate(existing) if place not in kept.values())
    for controller, volume in doomed:
        if wanted and not (volume.healthy and _described(controller, volume)):
            raise Standing(
                f"The volume {volume.name!r} on {controller.id} is degraded or not fully described, so it cannot be "
                "compared with spec.raid. Repair it, or delete all volumes with hardwareRAIDVolumes: []"
            )
    claims = {
        index: _Claim(existing[place][0], existing[place][1].drives, wanted[index].level, existing[place][1].size)
        for index, place in kept.items()
    }
    try:
        claims = _Search(wanted, controllers).complete(claims)
    except Standing as fault:
        if not kept:
            raise
        raise Standing(f"{fault}. Volumes that match are kept; hardwareRAIDVolumes: [] deletes them") from None
    create = tuple(
        (index, claim.controller, NewVolume(claim.level, _in_order(claim), claim.size, wanted[index].name))
        for index, claim in sorted(claims.items())
        if index not in kept
    )
    return Plan(doomed, create)


def _check(wanted: Wanted, controllers: Sequence[Controller]) -> None:
    if len(wanted) > MOST_VOLUMES:
        raise Standing(f"spec.raid lists more than {MOST_VOLUMES} hardware volumes")
    names = [volume.name for volume in wanted]
    for index, volume in enumerate(wanted):
        count, fewest = _count(volume), _FEWEST_DISKS[volume.level]
        if volume.name and names.count(volume.name) > 1:
            raise _problem(index, f"shares the name {volume.name!r} with another")
        if len(set(volume.physical_disks)) < len(volume.physical_disks):
            raise _problem(index, "names a disk twice")
        if count < fewest or (volume.level == "1" and count > fewest) or ("+" in volume.level and count % 2):
            allowed = "2" if volume.level == "1" else f"{'an even number, ' * ('+' in volume.level)}at least {fewest}"
            raise _problem(index, f"has {count} disks, but RAID {volume.level} takes {allowed}")
    if wanted and not controllers:
        raise Unsupported(
            "The BMC lists no RAID controller, though some do so only while the machine is on. "
            "Remove spec.raid.hardwareRAIDVolumes, or use software RAID"
        )


def _pair(wanted: Wanted, existing: Sequence[tuple[Controller, Volume]]) -> dict[int, int]:
    """Give as many wanted volumes as possible an existing one of their own, by augmenting paths."""
    options = [
        sorted(
            (place for place, each in enumerate(existing) if _matches(volume, *each)),
            key=lambda place: existing[place][1].name != volume.name,
        )
        for volume in wanted
    ]
    holders: dict[int, int] = {}

    def seat(index: int, tried: set[int]) -> bool:
        for place in sorted(options[index], key=holders.__contains__):
            if place not in tried:
                tried.add(place)
                if place not in holders or seat(holders[place], tried):
                    holders[place] = index
                    return True
        return False

    for index in sorted(range(len(wanted)), key=lambda index: not wanted[index].physical_disks):
        seat(index, set())
    return {index: place for place, index in holders.items()}


def _matches(wanted: HardwareRaidVolume, controller: Controller, volume: Volume) -> bool:
    """A name is no reason to lose data, and nor is a number of disks that the spec leaves open."""
    drives = _drives(controller, volume.drives)
    if wanted.level not in volume.levels or wanted.controller not in ("", controller.id):
        return False
    if wanted.physical_disks and set(wanted.physical_disks) != {drive.id for drive in drives}:
        return False
    if wanted.number_of_physical_disks not in (None, len(volume.drives)):
        return False
    if wanted.rotational is not None and any(drive.rotational is (not wanted.rotational) for drive in drives):
        return False
    if wanted.size_gibibytes:
        return abs(volume.size - wanted.size_gibibytes * GIB) < GIB / 2
    if not _described(controller, volume):
        return False
    used = sum(
        other.size / _data_disks((other.levels or ("0",))[0], len(other.drives))
        for other in controller.volumes
        if other.drives & volume.drives
    )
    return used >= NEARLY_ALL * min(drive.size for drive in drives)


def _described(controller: Controller, volume: Volume) -> bool:
    drives = _drives(controller, volume.drives)
    whole = 0 < len(drives) == len(volume.drives) and all(drive.size for drive in drives)
    return whole and bool(volume.levels and volume.size)


class _Search:
    """Finds disks for the new volumes. It takes the smallest that will do, and goes back if a later one needs them."""

    def __init__(self, wanted: Wanted, controllers: Sequence[Controller]) -> None:
        self._wanted = wanted
        self._controllers = controllers
        self._tries = MOST_TRIES

    def complete(self, claims: dict[int, _Claim]) -> dict[int, _Claim]:
        missing = [index for index in range(len(self._wanted)) if index not in claims]
        if not missing:
            return claims
        index = min(missing, key=lambda index: not self._wanted[index].physical_disks)
        first: Standing | None = None
        for claim in self._options(index, list(claims.values())):
            self._tries -= 1
            try:
                return self.complete(claims | {index: claim})
            except Standing as fault:
                first = first or fault
            if self._tries <= 0:
                break
        raise first or _problem(index, _lack(self._wanted[index]))

    def _options(self, index: int, claims: list[_Claim]) -> Iterator[_Claim]:
        volume = self._wanted[index]
        for controller in self._able(index):
            if volume.physical_disks:
                choices = [_named(index, volume, controller, claims)]
            else:
                choices = _unclaimed(volume, controller, claims)
            for drives in choices:
                yield _Claim(controller, frozenset(d.path for d in drives), volume.level, volume.size_gibibytes * GIB)

    def _able(self, index: int) -> list[Controller]:
        volume = self._wanted[index]
        named = [each for each in self._controllers if volume.controller in ("", each.id)]
        if not named:
            known = ", ".join(each.id for each in self._controllers)
            raise _problem(index, f"names the controller {volume.controller!r:.80}, but the BMC has only {known}")
        if not (able := [each for each in named if volume.level in each.levels]):
            offered = ", ".join(sorted({level for each in named for level in each.levels})) or "no level"
            raise _problem(index, f"is RAID {volume.level}, but the controller offers only {offered}")
        if not (fitting := [each for each in able if len(volume.name) <= each.longest_name]):
            raise _problem(index, f"has a name of more than the {able[0].longest_name} characters that are allowed")
        return fitting


def _named(index: int, volume: HardwareRaidVolume, controller: Controller, claims: list[_Claim]) -> list[Drive]:
    """Volumes share disks only if they name the very same ones."""
    by_id = {drive.id: drive for drive in controller.drives}
    for name in volume.physical_disks:
        if name not in by_id:
            raise _problem(index, f"names the disk {name!r:.80}, but {controller.id} has only {', '.join(by_id)}")
        if by_id[name].unfit:
            raise _problem(index, f"names the disk {name!r}, which {by_id[name].unfit}")
        if volume.rotational not in (None, by_id[name].rotational):
            raise _problem(index, f"names the disk {name!r}, which is not {_kind(volume)}")
    drives = [by_id[name] for name in volume.physical_disks]
    if len({_family(drive) for drive in drives}) > 1:
        raise _problem(index, "names disks of different media or protocols, which controllers do not mix")
    paths = frozenset(drive.path for drive in drives)
    sharing = [claim for claim in claims if claim.drives & paths]
    if any(claim.drives != paths for claim in sharing):
        raise _problem(index, "shares only some of its disks with another volume")
    smallest = min(drive.size for drive in drives)
    used = sum(claim.size / _data_disks(claim.level, len(paths)) or smallest for claim in sharing)
    room = int((smallest - used) * _data_disks(volume.level, len(paths)) / GIB)
    if room < max(volume.size_gibibytes, 1):
        raise _problem(index, f"does not fit: its disks have room for {max(room, 0)} GiB")
    return drives


def _unclaimed(volume: HardwareRaidVolume, controller: Controller, claims: list[_Claim]) -> list[list[Drive]]:
    """List the distinct choices among free disks of one family: those of equal size first, then the smallest."""
    count, taken = _count(volume), {path for claim in claims for path in claim.drives}
    least = max(volume.size_gibibytes, 1) * GIB / _data_disks(volume.level, count)
    free = [
        drive
        for drive in controller.drives
        if drive.path not in taken
        and not drive.unfit
        and drive.size >= least
        and volume.rotational in (None, drive.rotational)
    ]
    choices: dict[object, list[Drive]] = {}
    for family, members in groupby(sorted(free, key=lambda drive: (_family(drive), drive.size)), _family):
        drives = list(members)
        for start in range(len(drives) - count + 1):
            choice = drives[start : start + count]
            choices.setdefault((family, *(drive.size for drive in choice)), choice)
    return sorted(choices.values(), key=lambda choice: (choice[-1].size - choice[0].size, choice[0].size))


def _lack(volume: HardwareRaidVolume) -> str:
    size = f" that hold {volume.size_gibibytes} GiB" if volume.size_gibibytes else ""
    disks = " ".join(filter(None, ("free", _kind(volume), "disks")))
    return f"needs {_count(volume)} {disks} of one kind on one controller{size}, and there are not so many"


def _kind(volume: HardwareRaidVolume) -> str:
    return {None: "", True: "rotational", False: "solid-state"}[volume.rotational]


def _family(drive: Drive) -> tuple[bool, str]:
    return bool(drive.rotational), drive.protocol


def _count(volume: HardwareRaidVolume) -> int:
    return len(volume.physical_disks) or volume.number_of_physical_disks or _FEWEST_DISKS[volume.level]


def _data_disks(level: str, count: int) -> int:
    if level in _PARITY_DISKS:
        return max(count - _PARITY_DISKS[level], 1)
    return max(count // 2, 1)


def _drives(controller: Controller, paths: frozenset[str]) -> list[Drive]:
    return [drive for drive in controller.drives if drive.path in paths]


def _in_order(claim: _Claim) -> tuple[str, ...]:
    return tuple(drive.path for drive in _drives(claim.controller, claim.drives))


def _problem(index: int, what: str) -> Standing:
    return Standing(f"Hardware RAID volume {index} {what}")
