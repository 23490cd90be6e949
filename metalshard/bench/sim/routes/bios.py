"""BIOS attributes: staged in a Settings object, checked against the registry, and applied by the next start."""

import functools

from metalshard.bench.sim.generic import PARTS, SYSTEM, Tree
from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.messages import Json, Refusal, Reply, Request
from metalshard.bench.sim.model import ROOT, Model, link
from metalshard.bench.sim.routes import EQUIPMENT, route, view

_REGISTRY = "BiosAttributeRegistry.v1_0_0"
_SWITCH: Json = {"Type": "Enumeration", "Value": [{"ValueName": "Enabled"}, {"ValueName": "Disabled"}]}
_ATTRIBUTES: dict[str, tuple[object, Json]] = {
    "ProcVirtualization": ("Enabled", _SWITCH),
    "ProcHyperthreading": ("Enabled", _SWITCH),
    "Sriov": ("Disabled", _SWITCH),
    "QuietBoot": (True, {"Type": "Boolean"}),
    "BootDelay": (5, {"Type": "Integer", "LowerBound": 0, "UpperBound": 60}),
    "AssetTag": ("", {"Type": "String", "MinLength": 0, "MaxLength": 16}),
    "CoreCount": (32, {"Type": "Integer", "ReadOnly": True}),
    "AdminPassword": ("open-sesame", {"Type": "Password"}),
    "DriveKey": ("open-sesame", {"Type": "Password"}),
    **{f"Option{n:03}": ("Enabled", _SWITCH) for n in range(191)},
}
_PYTHON_TYPES = {"Boolean": bool, "Integer": int}


def _add_bios(tree: Tree) -> None:
    values = {name: value for name, (value, _) in _ATTRIBUTES.items()}
    settings = {
        "SettingsObject": tree.add(f"{SYSTEM}/Bios/Settings", "Bios.v1_2_0", Attributes={}),
        "SupportedApplyTimes": ["OnReset"],
    }
    fields = {"Attributes": values, "AttributeRegistry": _REGISTRY, "@Redfish.Settings": settings}
    tree[SYSTEM]["Bios"] = tree.add(f"{SYSTEM}/Bios", "Bios.v1_2_0", **fields)
    entries = [{"AttributeName": name, "ReadOnly": False} | entry for name, (_, entry) in _ATTRIBUTES.items()]
    content = f"{ROOT}/RegistryStore/{_REGISTRY}"
    about = {"Language": "en", "OwningEntity": "metalshard", "RegistryVersion": "1.0.0"}
    tree.add(content, "AttributeRegistry.v1_3_0", RegistryEntries={"Attributes": entries}, **about)
    places = {"Languages": ["en"], "Location": [{"Language": "en", "Uri": content}]}
    tree.add(f"{ROOT}/Registries/{_REGISTRY}", "MessageRegistryFile.v1_1_0", Registry=_REGISTRY, **places)


def attributes(machine: Machine) -> Json:
    """Return the attributes in force."""
    return dict((machine.document(_path(machine.model)) or {})["Attributes"] | machine.state.get("bios", {}))


@view("Bios")
def show_bios(machine: Machine, path: str, document: Json) -> Json:
    own: Json = machine.state.get("bios", {})
    if path != _path(machine.model):  # Some Settings objects list every attribute, and some only those pending.
        own = (own if document.get("Attributes") else {}) | machine.state.get("bios pending", {})
    return document | {"Attributes": (document.get("Attributes") or {}) | own} if own else document


@route("PATCH", "Bios")
def stage(request: Request, path: str) -> Reply:
    machine, body = request.machine, request.json()
    if path == _path(machine.model):
        raise Refusal(405, "OperationNotAllowed")
    machine.check_no_bios_job()
    changes, current = body.get("Attributes", {}), attributes(machine)
    for name, value in changes.items():
        if name not in current:
            raise Refusal(400, "PropertyUnknown", name)
        _check(name, value, _entries(machine.model).get(name, {}))
    offered = machine.model.documents[_path(machine.model)]["@Redfish.Settings"].get("SupportedApplyTimes")
    # Like iDRAC, one that offers apply times makes no job unless it is given one.
    if not machine.quirks.ignores_writes and (not offered or "@Redfish.SettingsApplyTime" in body):
        machine.state.setdefault("bios pending", {}).update(changes)
    return Reply(effect=f"stage {', '.join(changes)}")


def _check(name: str, value: object, entry: Json) -> None:
    if entry.get("ReadOnly"):
        raise Refusal(400, "PropertyNotWritable", name)
    if entry and type(value) is not _PYTHON_TYPES.get(entry["Type"], str):
        raise Refusal(400, "PropertyValueTypeError", str(value), name)
    if entry.get("Type") == "Enumeration" and not any(value in choice.values() for choice in entry["Value"]):
        raise Refusal(400, "PropertyValueNotInList", str(value), name)


def _apply(machine: Machine) -> None:
    if pending := machine.state.pop("bios pending", None):
        machine.state.setdefault("bios", {}).update(pending)
        if machine.quirks.restarts_to_apply:
            machine.fleet.loop.call_soon(machine.restart)


def _path(model: Model) -> str:
    return link(model.documents[model.system].get("Bios"))


@functools.cache
def _entries(model: Model) -> dict[str, Json]:
    registries = (each["RegistryEntries"] for each in model.documents.values() if "RegistryEntries" in each)
    return {entry["AttributeName"]: entry for registry in registries for entry in registry["Attributes"]}


PARTS.append(_add_bios)
EQUIPMENT.append(lambda machine: machine.on_boot.append(_apply))
