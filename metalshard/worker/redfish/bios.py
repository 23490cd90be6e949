"""Reading BIOS attributes with their registry, and staging changes for the next boot. One request at a time."""

import asyncio
import hashlib
import re
from collections import OrderedDict
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from metalshard.crds.firmware import AttributeType, SettingSchema
from metalshard.worker.faults import Passing, Unsupported
from metalshard.worker.firmware.values import Bios, Registry, Value
from metalshard.worker.redfish.client import MAX_REGISTRY, Client
from metalshard.worker.redfish.documents import MAX_TEXT, Doc
from metalshard.worker.redfish.login import ROOT
from metalshard.worker.redfish.machine import Machine
from metalshard.worker.redfish.replies import Reply

MAX_ATTRIBUTES = 4096
MAX_SCHEMA_BYTES = 1 << 20
"""What the API server can be expected to store."""
KEPT_REGISTRIES = 128

_SECRET = re.compile(r"password|passwd|passphrase|secret", re.IGNORECASE)
_TYPES = {kind.value: kind for kind in AttributeType}


@dataclass(slots=True)
class _Shelf:
    registry: Registry | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Registries:
    """One download for each model and BIOS version. Scopes share nothing, so a BMC can mislead only its own."""

    def __init__(self) -> None:
        self._shelves: OrderedDict[tuple[str, ...], _Shelf] = OrderedDict()

    async def get(self, scope: str, client: Client, system: Doc, bios: Doc) -> Registry | None:
        key = (scope, *map(system.text, ("Manufacturer", "Model", "BiosVersion")), bios.text("AttributeRegistry"))
        shelf = self._shelves.setdefault(key, _Shelf())
        self._shelves.move_to_end(key)
        if len(self._shelves) > KEPT_REGISTRIES:
            self._shelves.popitem(last=False)
        async with shelf.turn:
            if shelf.registry is None and (reply := await _download(client, bios.text("AttributeRegistry"))):
                shelf.registry = await asyncio.to_thread(_parse, reply, bios["Attributes"])
            return shelf.registry


async def read_bios(machine: Machine, registries: Registries, scope: str) -> Bios:
    client = machine.client
    with client.operation():
        system = await machine.document()
        bios = await client.find(system.link("Bios"))
        attributes = bios["Attributes"].fields
        if not attributes:
            return Bios()
        if len(attributes) > MAX_ATTRIBUTES:
            raise client.excessive(f"{MAX_ATTRIBUTES} BIOS attributes")
        registry = await registries.get(scope, client, system, bios)
        writable = bool(await _settings_path(client, bios))
    passwords = registry.passwords if registry else frozenset()
    values = {
        name: value
        for name, value in attributes.items()
        if isinstance(value, Value) and len(name) <= MAX_TEXT and name not in passwords and not _SECRET.search(name)
    }
    registry = registry or _registry(dict.fromkeys(values, SettingSchema()), {}, passwords)
    return Bios(values, registry, writable, system.text("Manufacturer"), system.text("Model"))


async def stage_settings(machine: Machine, changes: Mapping[str, Value]) -> None:
    """Have the next boot apply the changes. Safe to repeat."""
    client = machine.client
    with client.operation():
        bios = await client.get((await machine.document()).link("Bios"))
        pending = await client.find(await _settings_path(client, bios))
        if not pending:
            raise Unsupported(f"BMC {client.bmc.name} does not let its BIOS settings be changed")
        body: dict[str, object] = {"Attributes": dict(changes)}
        if "OnReset" in bios["@Redfish.Settings"].texts("SupportedApplyTimes"):
            body["@Redfish.SettingsApplyTime"] = {"ApplyTime": "OnReset"}
        reply = await client.try_patch(pending, body)
        # iDRAC refuses a second request while it holds a job for the first.
        if not changes.items() <= pending["Attributes"].fields.items():
            client.check(reply)


async def _settings_path(client: Client, bios: Doc) -> str:
    if "@Redfish.Settings" not in bios:
        return bios.path
    # MegaRAC has a Settings object that it does not always link to.
    return bios.settings_path or (await client.find(f"{bios.path.rstrip('/')}/SD")).path


async def _download(client: Client, name: str) -> Reply | None:
    files = await client.members(await client.find((await client.find(ROOT)).link("Registries")))
    by_id = {file.path.rstrip("/").rpartition("/")[2]: file.path for file in files}
    # The file's ID may have another version than the name that the Bios resource gives, or lack its model.
    stems = (name, name.partition(".")[0], "BiosAttributeRegistry")
    path = next((path for stem in stems if stem for each, path in by_id.items() if each.startswith(stem)), "")
    places = [place for place in (await client.find(path)).docs("Location") if place.href("Uri")]
    if not places:
        return None
    english = min(places, key=lambda place: not place.text("Language").startswith("en"))
    reply = await client.request("GET", english.href("Uri"), limit=MAX_REGISTRY)
    if not reply.ok and issubclass(reply.remedy()[0], Passing):
        raise client.fault(reply)
    return reply if reply.ok else None


def _parse(reply: Reply, current: Doc) -> Registry | None:
    entries = (reply.parse() or Doc())["RegistryEntries"]
    named = {name: entry for entry in entries.docs("Attributes") if (name := entry.text("AttributeName"))}
    if not 0 < len(named) <= MAX_ATTRIBUTES:
        return None
    passwords = frozenset(
        name
        for name, entry in named.items()
        if entry.text("Type") == AttributeType.PASSWORD or entry.flag("WriteOnly") or _SECRET.search(name)
    )
    named = {name: entry for name, entry in named.items() if name not in passwords}

    # Supermicro numbers its choices, and reads and writes them by the names on the screen.
    def in_use(label: str) -> int:
        return sum(current.fields.get(name) in _choices(entry, label) for name, entry in named.items())

    label = max(("ValueName", "ValueDisplayName"), key=in_use)
    # Where a rule sets ReadOnly, the flag tells only how one machine's other settings stood at the download.
    rules = (each["Dependency"] for each in entries.docs("Dependencies"))
    ruled = {rule.text("MapToAttribute") for rule in rules if rule.text("MapToProperty") == "ReadOnly"}
    schema = {name: _limits(entry, label, ruled=name in ruled) for name, entry in named.items()}
    if len(msgspec.json.encode(schema)) > MAX_SCHEMA_BYTES:
        schema = {name: SettingSchema(attribute_type=limits.attribute_type) for name, limits in schema.items()}
    return _registry(schema, {name: entry.text("DisplayName") for name, entry in named.items()}, passwords)


def _registry(schema: Mapping[str, SettingSchema], titles: Mapping[str, str], passwords: frozenset[str]) -> Registry:
    return Registry(schema, hashlib.sha256(msgspec.json.encode(schema, order="sorted")).hexdigest(), titles, passwords)


def _choices(entry: Doc, label: str) -> tuple[str, ...]:
    values = (choice.fields.get(label) for choice in entry.docs("Value"))
    return tuple(dict.fromkeys(value for value in values if isinstance(value, str)))


def _limits(entry: Doc, label: str, *, ruled: bool) -> SettingSchema:
    kind = _TYPES.get(entry.text("Type"))

    def bound(key: str, of: AttributeType) -> int | None:
        value = entry.fields.get(key)
        return value if kind is of and type(value) is int and abs(value) < 2**63 else None

    return SettingSchema(
        attribute_type=kind,
        allowable_values=_choices(entry, label) if kind is AttributeType.ENUMERATION else (),
        lower_bound=bound("LowerBound", AttributeType.INTEGER),
        upper_bound=bound("UpperBound", AttributeType.INTEGER),
        min_length=bound("MinLength", AttributeType.STRING),
        max_length=bound("MaxLength", AttributeType.STRING),
        read_only=entry.flag("Immutable") or (not ruled and entry.flag("ReadOnly")),
        unique=entry.flag("IsSystemUniqueProperty"),
    )
