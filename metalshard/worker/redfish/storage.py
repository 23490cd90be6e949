"""RAID controllers and their volumes.

sushy's volume calls are not used: they wait for tasks by sleeping, and resend a write that failed.
"""

import re

from metalshard.worker.redfish.client import Client, together
from metalshard.worker.redfish.documents import Doc, canonical
from metalshard.worker.redfish.machine import Machine
from metalshard.worker.storage import Controller, Drive, NewVolume, Volume

_MAX_BYTES = 2**63 - 1
_RAID_TYPES = {
    "0": "RAID0",
    "1": "RAID1",
    "5": "RAID5",
    "6": "RAID6",
    "1+0": "RAID10",
    "5+0": "RAID50",
    "6+0": "RAID60",
}
_LEVELS = {raid_type: level for level, raid_type in _RAID_TYPES.items()}
_LEVELS_OF_VOLUME_TYPE = {
    "NonRedundant": ("0",),
    "Mirrored": ("1",),
    "StripedWithParity": ("5", "6"),
    "SpannedMirrors": ("1+0",),
    "SpannedStripesWithParity": ("5+0", "6+0"),
}
_ON_RESET = {"@Redfish.OperationApplyTime": "OnReset"}


async def read_controllers(machine: Machine) -> tuple[Controller, ...]:
    """List the controllers that can do RAID."""
    client = machine.client
    with client.operation():
        subsystems = await client.collection((await machine.document()).link("Storage"))
        found = await together(_controller(client, each) for each in subsystems if each.link("Volumes"))
        return tuple(filter(None, found))


async def create_volume(machine: Machine, collection: str, volume: NewVolume, *, staged: bool) -> None:
    client = machine.client
    with client.operation():
        takes = await _capabilities(client, await client.get(collection))
        body: dict[str, object] = {
            "RAIDType": _RAID_TYPES[volume.level],
            "Links": {"Drives": [{"@odata.id": path} for path in volume.drives]},
        }
        if volume.size:
            body["CapacityBytes"] = volume.size
        if volume.name:
            body[_name_field(takes)] = volume.name
        if volume.level in ("5+0", "6+0") and takes.flag("MediaSpanCount@Redfish.OptionalOnCreate"):
            body["MediaSpanCount"] = len(volume.drives) // 2
        await client.post(collection, body | _ON_RESET if staged else body)


async def delete_volume(machine: Machine, path: str, *, staged: bool) -> None:
    client = machine.client
    with client.operation():
        client.check(await client.request("DELETE", path, _ON_RESET if staged else None))


async def _controller(client: Client, storage: Doc) -> Controller | None:
    chips = storage.docs("StorageControllers") + await client.collection(storage.link("Controllers"))
    offered = {raid_type for chip in chips for raid_type in chip.texts("SupportedRAIDTypes")}
    collection = await client.find(storage.link("Volumes"))
    # A volume that cannot be read is a fault. Taken for absent, its disks would count as free.
    members = await together(client.get(member.path) for member in await client.all_members(collection))
    volumes = [each for each in members if not _passes_through(each)]
    if not collection or not (offered - {"None"} or any(map(_levels, volumes))):
        return None
    bare = {canonical(path) for each in members if _passes_through(each) for path in _members(each)}
    drives = [_drive(each, bare) for each in await client.find_all(storage.links("Drives")) if not each.absent]
    takes = await _capabilities(client, collection)
    limit = re.search(r"\{\d+,(\d{1,3})\}", takes.text(f"{_name_field(takes)}@Redfish.AllowablePattern"))
    return Controller(
        id=storage.text("Id"),
        path=collection.path.rstrip("/"),
        levels=tuple(level for level, raid_type in _RAID_TYPES.items() if raid_type in offered),
        drives=tuple(drives),
        volumes=tuple(_volume(each, drives) for each in volumes),
        # Preferred where there is a choice: such controllers take immediate changes only once an OS has booted.
        staged="OnReset" in collection["@Redfish.OperationApplyTimeSupport"].texts("SupportedValues"),
        longest_name=int(limit[1]) if limit else 64,
    )


async def _capabilities(client: Client, collection: Doc) -> Doc:
    described = collection["@Redfish.CollectionCapabilities"].docs("Capabilities")
    return await client.find(described[0].link("CapabilitiesObject") if described else "")


def _name_field(takes: Doc) -> str:
    return "DisplayName" if takes.flag("DisplayName@Redfish.OptionalOnCreate") else "Name"


def _drive(drive: Doc, bare: set[str]) -> Drive:
    size = int(drive.number("CapacityBytes", _MAX_BYTES))
    flaws = {
        "has failed": drive["Status"].text("Health") == "Critical",
        "is a hot spare": drive.text("HotspareType") not in ("", "None"),
        "is passed through to the host": canonical(drive.path) in bare,
        "has no known size": not size,
    }
    return Drive(
        path=drive.path,
        id=drive.text("Id"),
        size=size,
        rotational={"HDD": True, "SMR": True, "SSD": False}.get(drive.text("MediaType")),
        protocol=drive.text("Protocol"),
        unfit=next((flaw for flaw, present in flaws.items() if present), ""),
    )


def _volume(volume: Doc, drives: list[Drive]) -> Volume:
    spelled = {canonical(drive.path): drive.path for drive in drives}
    return Volume(
        path=volume.path,
        name=volume.text("DisplayName") or volume.text("Name") or volume.text("Id"),
        levels=_levels(volume),
        size=int(volume.number("CapacityBytes", _MAX_BYTES)),
        drives=frozenset(spelled.get(canonical(path), path) for path in _members(volume)),
        healthy=volume["Status"].text("Health") not in ("Warning", "Critical"),
    )


def _members(volume: Doc) -> list[str]:
    return volume["Links"].links("Drives")


def _levels(volume: Doc) -> tuple[str, ...]:
    if raid_type := volume.text("RAIDType"):
        return (_LEVELS.get(raid_type, raid_type),)
    return _LEVELS_OF_VOLUME_TYPE.get(volume.text("VolumeType"), ())


def _passes_through(volume: Doc) -> bool:
    """Some BMCs list a bare disk as a volume."""
    return volume.text("RAIDType") == "None" or volume.text("VolumeType") == "RawDevice"
