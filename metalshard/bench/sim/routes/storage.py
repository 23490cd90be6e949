"""RAID volumes, made and deleted at once or as the machine next starts."""

from collections.abc import Callable, Sequence

from metalshard.bench.sim.generic import Tree, ref
from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.members import add_member, members, remove_member
from metalshard.bench.sim.messages import Json, Refusal, Reply, Request
from metalshard.bench.sim.model import link
from metalshard.bench.sim.routes import route

_APPLY_TIMES = "@Redfish.OperationApplyTimeSupport"
_DATA_DRIVES: dict[str, Callable[[int], int]] = {
    "RAID0": lambda count: count,
    "RAID1": lambda count: int(count == 2),
    "RAID5": lambda count: count - 1,
    "RAID6": lambda count: count - 2,
    "RAID10": lambda count: count // 2,
    "RAID50": lambda count: count - 2,
    "RAID60": lambda count: count - 4,
}
_RESERVED_BYTES = 64 << 20


def add_controller(machine: Machine, name: str, drives: Sequence[tuple[str, int]], *, staged: bool = False) -> str:
    """Fit a RAID controller with drives of these media and bytes, and return the path of its volumes."""
    storage = f"{machine.model.system}/Storage"
    tree, path = Tree({storage: machine.edit(storage)}), f"{storage}/{name}"
    links = [
        tree.add(f"{path}/Drives/Disk.{bay}", "Drive.v1_13_0", MediaType=media, CapacityBytes=size, Protocol="SAS")
        for bay, (media, size) in enumerate(drives)
    ]
    volumes = tree.collection(f"{path}/Volumes", "Volume")
    tree[link(volumes)][_APPLY_TIMES] = {"SupportedValues": ["OnReset" if staged else "Immediate"]}
    chips = [{"MemberId": "0", "SupportedRAIDTypes": list(_DATA_DRIVES)}]
    tree.add(path, "Storage.v1_10_0", Drives=links, Volumes=volumes, StorageControllers=chips)
    machine.documents.update(tree)
    return link(volumes)


@route("POST", "VolumeCollection")
def create_volume(request: Request, path: str) -> Reply:
    machine, body = request.machine, request.json()
    raid_type, drives = body.get("RAIDType", ""), [link(each) for each in body.get("Links", {}).get("Drives", [])]
    attached = [link(each) for each in (machine.document(path.rpartition("/")[0]) or {}).get("Drives", [])]
    if not drives or not set(drives) <= set(attached):
        raise Refusal(400, "PropertyValueIncorrect", "Drives")
    if raid_type not in _DATA_DRIVES or _DATA_DRIVES[raid_type](len(drives)) < 1:
        raise Refusal(400, "PropertyValueNotInList", raid_type, "RAIDType")
    room = _room(machine, path, drives) * _DATA_DRIVES[raid_type](len(drives))
    size = body.get("CapacityBytes", room)
    if not 1 << 30 <= size <= room:
        raise Refusal(400, "PropertyValueOutOfRange", str(size), "CapacityBytes")
    fields: Json = {name: body[name] for name in ("Name", "DisplayName", "RAIDType") if name in body}
    fields |= {"CapacityBytes": size, "Links": {"Drives": [ref(drive) for drive in drives]}}
    return _apply(request, path, lambda: add_member(machine, path, "Volume.v1_6_2", **fields), f"create {raid_type}")


@route("DELETE", "Volume")
def delete_volume(request: Request, path: str) -> Reply:
    return _apply(request, path.rpartition("/")[0], lambda: remove_member(request.machine, path), "delete volume")


def _room(machine: Machine, collection: str, drives: list[str]) -> int:
    """Return the bytes that are free on each of the drives."""
    room: int = min((machine.document(drive) or {})["CapacityBytes"] for drive in drives) - _RESERVED_BYTES
    for volume in members(machine, collection):
        used = {link(each) for each in volume["Links"]["Drives"]}
        if used == set(drives):
            room -= volume["CapacityBytes"] // _DATA_DRIVES[volume["RAIDType"]](len(used))
        elif used & set(drives):
            raise Refusal(400, "PropertyValueConflict", "Drives", "RAIDType")
    return room


def _apply(request: Request, collection: str, change: Callable[[], object], effect: str) -> Reply:
    """A controller holds one staged change at a time, and takes an immediate one only while it has power."""
    machine = request.machine
    offered = (machine.document(collection) or {}).get(_APPLY_TIMES, {}).get("SupportedValues", ["Immediate"])
    when = request.json().get("@Redfish.OperationApplyTime", "Immediate")
    if when not in offered:
        raise Refusal(400, "PropertyValueNotInList", when, "@Redfish.OperationApplyTime")
    if collection in machine.state or (when == "Immediate" and machine.power != "On"):
        raise Refusal(409, "ResourceInUse")
    if machine.quirks.ignores_writes:
        return Reply(202)
    if when == "Immediate":
        change()
        return Reply(202, effect=effect)

    def on_boot(_: Machine) -> None:
        machine.on_boot.remove(machine.state.pop(collection))
        change()

    machine.state[collection] = on_boot
    machine.on_boot.append(on_boot)
    return Reply(202, effect=f"stage {effect}")
