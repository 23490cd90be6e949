"""What is known of a machine's software RAID arrays.

The agent does not say which disks an array lies on. So the record names the arrays that we built and the disks under
them, and any other array may lie on any disk.
"""

from collections.abc import Sequence

from metalshard.crds import names
from metalshard.crds.deployment import SoftwareRaidVolume
from metalshard.worker.agent import disks
from metalshard.worker.agent.inventory import BlockDevice
from metalshard.worker.faults import Standing
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.view import View


def built(view: View) -> tuple[SoftwareRaidVolume, ...]:
    raid = view.status.provisioning.raid
    return (raid.software_raid_volumes if raid else None) or ()


def identity(disk: BlockDevice) -> str:
    """Name a device in a way that holds across boots. Of an array, only the size does."""
    if disks.is_array(disk):
        return digest(disk.size)
    return digest((disk.serial, disk.wwn) if disk.serial or disk.wwn else disk.by_path or disk.name)


def members(view: View, found: Sequence[BlockDevice]) -> tuple[str, ...]:
    """Return the disks under our arrays, if one of those is running."""
    plain = [disk for disk in found if not disks.is_array(disk)] if _like_ours(view, found) else []
    return tuple(disk.name for disk in plain if identity(disk) in view.record.array_disks)


def check_unspared(view: View, found: Sequence[BlockDevice], spared: Sequence[str], harm: str) -> None:
    if spared and len(_unspared(view, found, spared)) < len(disks.arrays(found)):
        raise Standing(f"{harm}, and one may lie on a disk of {names.SPARE_DISKS}")


def to_wipe(view: View, found: Sequence[BlockDevice], spared: Sequence[str]) -> list[str]:
    """Return the arrays to clean while disks are spared. Raise rather than leave one of ours that is not spared."""
    ours, free = _like_ours(view, found), _unspared(view, found, spared)
    left = [array.name for array in ours if array.name not in (*free, *spared)]
    if left and len(ours) > 1 and not set(members(view, found)) <= set(spared):
        raise Standing(
            f"Cleaning cannot tell which of {', '.join(left[:12])} lies on a disk of {names.SPARE_DISKS}. "
            "Spare the arrays to keep, in place of their disks"
        )
    return free


def _like_ours(view: View, found: Sequence[BlockDevice]) -> list[BlockDevice]:
    return [array for array in disks.arrays(found) if identity(array) in view.record.array_disks]


def _unspared(view: View, found: Sequence[BlockDevice], spared: Sequence[str]) -> list[str]:
    """Return the arrays that are sure to be ours, and to lie on no spared disk."""
    ours, under = _like_ours(view, found), members(view, found)
    # Once the status has given our arrays up, one of their size may be anybody's.
    if not built(view) or not under or set(under) & set(spared):
        return []
    seen, known = [identity(array) for array in ours], view.record.array_disks
    sure = (array for array, name in zip(ours, seen, strict=True) if seen.count(name) <= known.count(name))
    return [array.name for array in sure if array.name not in spared]
