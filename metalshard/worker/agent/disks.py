"""Which disk is written, which are spared and which join an array.

Hints are matched here, against the inventory of the running agent, and the agent is given kernel names. So a hint
that matches nothing is found before anything is wiped, and the agent never falls back on a choice of its own.
Each function raises `Standing` if the host asks for what these disks cannot give.
"""

from collections.abc import Sequence

import msgspec

from metalshard.crds import names
from metalshard.crds.deployment import RootDeviceHints, SoftwareRaidVolume
from metalshard.worker.agent.inventory import BlockDevice
from metalshard.worker.faults import Standing

GIB = 1 << 30
SMALLEST_ROOT = 4 * GIB
MULTIPATH = "/dev/dm-"
_EFI_MIRROR = range(540 << 20, 552 << 20)
_HINT_KEYS = frozenset(field.encode_name for field in msgspec.structs.fields(RootDeviceHints))


def matches(hints: RootDeviceHints, disk: BlockDevice) -> bool:
    by_path = hints.device_name.startswith("/dev/disk/by-path/")
    # The inventory's `wwn` includes the vendor's extension, if there is one.
    short_wwn = _fold(disk.wwn).removesuffix(_fold(disk.wwn_vendor_extension).removeprefix("0x"))
    whole = (
        (hints.device_name, disk.by_path if by_path else disk.name),
        (hints.hctl, disk.hctl),
        (hints.serial_number, disk.serial),
        (hints.wwn, short_wwn if _fold(hints.wwn) == short_wwn else disk.wwn),
        (hints.wwn_with_extension, disk.wwn_with_extension),
        (hints.wwn_vendor_extension, disk.wwn_vendor_extension),
    )
    partial = ((hints.model, disk.model), (hints.vendor, disk.vendor))
    return (
        all(_fold(wanted) == _fold(found) != "" for wanted, found in whole if wanted)
        and all(_fold(wanted) and _fold(wanted) in _fold(found) for wanted, found in partial if wanted)
        and disk.size >= hints.min_size_gigabytes * GIB
        and hints.rotational in (None, disk.rotational)
    )


def root_disk(
    hints: RootDeviceHints, disks: Sequence[BlockDevice], spared: Sequence[str] = (), in_arrays: Sequence[str] = ()
) -> str:
    """Return the first free disk that meets the hints or, with none, the smallest that is large enough."""
    free = [disk for disk in disks if disk.name not in (*spared, *in_arrays)]
    if hints == RootDeviceHints():
        found = sorted((disk for disk in free if disk.size >= SMALLEST_ROOT), key=lambda disk: (disk.size, disk.name))
        wanted = "has 4 GiB or more"
    else:
        found = [disk for disk in free if matches(hints, disk)]
        wanted = f"matches the root device hints {_show(hints)}"
    if not found:
        but = f" that {names.SPARE_DISKS} leaves free" if spared else ""
        where, other = "", ""
        if in_arrays:
            where, other = " outside software RAID", ". Or delete the arrays with spec.raid.softwareRAIDVolumes: []"
        raise Standing(f"No disk{where}{but} {wanted}. Set spec.rootDeviceHints to one of: {_list(free)}{other}")
    return found[0].name


def spare_hints(annotation: str | None) -> tuple[RootDeviceHints, ...]:
    """Read the annotation strictly, since a key that was ignored could cost a disk."""
    if annotation is None:
        return ()
    try:
        entries = msgspec.json.decode(annotation, type=list[dict[str, str | int | bool]])
        hints = msgspec.convert(entries, tuple[RootDeviceHints, ...])
    except msgspec.DecodeError as error:
        raise Standing(f"{names.SPARE_DISKS} must be a JSON list of root device hints: {error}") from None
    if unknown := {key for entry in entries for key in entry} - _HINT_KEYS:
        raise Standing(f"{names.SPARE_DISKS} has the unknown hint {min(unknown)[:64]!r}")
    if RootDeviceHints() in hints:
        raise Standing(f"{names.SPARE_DISKS} has an entry with no hint in it")
    return hints


def spared_disks(hints: Sequence[RootDeviceHints], disks: Sequence[BlockDevice]) -> tuple[str, ...]:
    """Return every disk that meets one of the hints, under each name that a path to it has."""
    for hint in hints:
        if not any(matches(hint, disk) for disk in disks):
            raise Standing(f"No disk matches {_show(hint)} in {names.SPARE_DISKS}. The disks are: {_list(disks)}")
    units = {_unit(disk) for disk in disks if any(matches(hint, disk) for hint in hints)}
    return tuple(disk.name for disk in disks if _unit(disk) in units)


def check_multipath(disks: Sequence[BlockDevice], spared: Sequence[str]) -> None:
    """The partitions of multipath devices have names that do not say whose they are, so all are spared or none."""
    mapped = [disk for disk in disks if disk.name.startswith(MULTIPATH)]
    free = [disk for disk in mapped if disk.name not in spared]
    if 0 < len(free) < len(mapped):
        raise Standing(
            f"Cleaning cannot spare one multipath device and wipe another. Set spec.automatedCleaningMode to disabled, "
            f"or add these to {names.SPARE_DISKS}: {_list(free)}"
        )


def arrays(disks: Sequence[BlockDevice]) -> list[BlockDevice]:
    """Return the software RAID volumes, without the mirror that the agent makes of their disks' EFI partitions."""
    return [disk for disk in disks if is_array(disk) and disk.size not in _EFI_MIRROR]


def is_array(disk: BlockDevice) -> bool:
    return disk.name.startswith("/dev/md")


def check_volumes(volumes: Sequence[SoftwareRaidVolume]) -> None:
    if volumes and volumes[0].level != "1":
        raise Standing("The first software RAID volume must have level 1")
    if sum(not volume.size_gibibytes for volume in volumes) > 1:
        raise Standing("Only one software RAID volume can take all the space: give the other sizeGibibytes")


def members(volume: SoftwareRaidVolume, disks: Sequence[BlockDevice], spared: Sequence[str]) -> tuple[str, ...]:
    """Return the disks of one array: one for each set of hints or, with none, all that are not spared."""
    free = [disk for disk in disks if disk.name not in spared and not is_array(disk)]
    chosen = [] if volume.physical_disks else free
    for hints in volume.physical_disks:
        disk = next((disk for disk in free if disk not in chosen and matches(hints, disk)), None)
        if disk is None:
            raise Standing(f"No free disk matches {_show(hints)} of a software RAID volume among: {_list(free)}")
        chosen.append(disk)
    if len(chosen) < 2:
        raise Standing(f"A software RAID volume needs two disks or more. The free disks are: {_list(free)}")
    return tuple(disk.name for disk in chosen)


def root_array(volumes: Sequence[SoftwareRaidVolume], disks: Sequence[BlockDevice]) -> str:
    """Return the first volume's array. After a reboot the kernel may have numbered them otherwise."""
    found = arrays(disks)
    if len(found) != len(volumes):
        raise Standing(
            f"The host has {len(found)} software RAID arrays, not {len(volumes)}. "
            f"Set spec.rootDeviceHints to one of: {_list(disks)}"
        )
    # The agent numbers the volume that takes all the space last.
    first, second = ("/dev/md0", "/dev/md1") if volumes[0].size_gibibytes else ("/dev/md1", "/dev/md0")
    candidates = [array.name for array in found if array.name != second or len(found) == 1]
    if first in candidates:
        return first
    if len(candidates) == 1:
        return candidates[0]
    # Only the first volume is sure to be a mirror, whose size is that of one member.
    if size := volumes[0].size_gibibytes * GIB:
        fitting = [array for array in found if size - GIB < array.size <= size]
        if len(fitting) == 1:
            return fitting[0].name
    raise Standing(f"The first software RAID volume cannot be told by size. Set spec.rootDeviceHints: {_list(found)}")


def _unit(disk: BlockDevice) -> object:
    """Return what all paths to one disk have in common."""
    return (disk.wwn, disk.wwn_with_extension, disk.serial, disk.size) if disk.wwn else disk.name


def _fold(text: str | None) -> str:
    return (text or "").strip().lower()


def _show(hints: RootDeviceHints) -> str:
    return msgspec.json.encode(hints).decode()[:300]


def _list(disks: Sequence[BlockDevice]) -> str:
    shown = [f"{disk.name} ({disk.size // GIB} GiB, serial {disk.serial or 'unknown'})"[:120] for disk in disks[:12]]
    return ", ".join(shown + ["..."] * (len(disks) > 12)) or "none"
