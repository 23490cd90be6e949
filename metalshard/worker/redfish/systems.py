"""Finding the ComputerSystem that an address names, and reading it cheaply."""

from dataclasses import dataclass
from typing import Any, TypedDict

import msgspec

from metalshard.crds.fingerprint import fingerprint
from metalshard.worker.faults import Fault, Standing
from metalshard.worker.machine import Health, Power, System
from metalshard.worker.redfish.client import Client, together
from metalshard.worker.redfish.documents import Doc, canonical, printable

SYSTEMS = "/redfish/v1/Systems"
RESET = "ComputerSystem.Reset"
MAX_NAMED = 8

# A poll skips the rest of the document, which is most of it.
_Polled = TypedDict(
    "_Polled",
    {
        "@odata.id": Any,
        "@odata.type": Any,
        "@Redfish.Settings": Any,
        "Actions": Any,
        "BiosVersion": Any,
        "Boot": Any,
        "Manufacturer": Any,
        "Model": Any,
        "PowerState": Any,
        "SerialNumber": Any,
        "Status": Any,
        "UUID": Any,
    },
    total=False,
)
decode_polled = msgspec.json.Decoder(_Polled).decode

_POWER = {power.value.lower(): power for power in Power} | {"paused": Power.ON}
_HEALTH = {health.value.lower(): health for health in Health}
_PLACEHOLDERS = frozenset(
    {
        "00000000-0000-0000-0000-000000000000",
        "ffffffff-ffff-ffff-ffff-ffffffffffff",
        "03000200-0400-0500-0006-000700080009",
        "00020003-0004-0005-0006-000700080009",
        "0123456789",
        "01234567890123456789ab",
        "123456789",
        "1234567890",
        "default string",
        "n/a",
        "na",
        "none",
        "not available",
        "not specified",
        "system serial number",
        "to be filled by o.e.m.",
        "unknown",
    }
)


@dataclass(frozen=True, slots=True)
class Candidate:
    """One of a BMC's systems."""

    path: str
    controllable: bool
    """It can be powered on and off, unlike a GPU tray."""
    system: System


def stated(doc: Doc, key: str) -> str:
    """Return a text field, unless it holds what firmware writes when nobody has filled it in."""
    value = doc.text(key)
    return "" if value.lower() in _PLACEHOLDERS or not value.strip("0") else value


def is_system(doc: Doc) -> bool:
    if kind := doc.text("@odata.type"):
        return kind.lstrip("#").partition(".")[0] == "ComputerSystem"
    return bool(doc.action(RESET))


def power_of(doc: Doc) -> Power:
    return _POWER.get(doc.text("PowerState").lower(), Power.UNKNOWN)


def read_system(doc: Doc, bmc_name: str) -> System:
    status = doc["Status"]
    health = status.text("HealthRollup") or status.text("Health")
    path = canonical(doc.href() or doc.path)
    return System(
        power=power_of(doc),
        health=_HEALTH.get(health.lower(), Health.UNKNOWN) if health else None,
        fingerprint=fingerprint(stated(doc, "UUID"), stated(doc, "SerialNumber"), path, bmc_name),
        manufacturer=doc.text("Manufacturer"),
        model=doc.text("Model"),
        bios_version=doc.text("BiosVersion"),
        lacks_http_boot=_lacks_http_boot(doc),
    )


def _lacks_http_boot(doc: Doc) -> bool:
    boot = doc["Boot"]
    if "HttpBootUri" not in boot and not doc.settings_path:  # A Settings object may hold it instead.
        return True
    return "UefiHttp" not in (boot.allowed("BootSourceOverrideTarget") or ["UefiHttp"])


async def list_systems(client: Client) -> list[Doc]:
    """Read every system, or fail: a choice among some of them would be a guess."""
    reply = await client.request("GET", SYSTEMS)
    if reply.status == 404:
        raise Standing(f"{client.bmc.name} has no {SYSTEMS}; check that spec.bmc.address names a Redfish service")
    page = client.document(reply)
    members = await client.members(page)
    if len(members) < page.number("Members@odata.count"):
        raise client.passing("lists fewer systems than it counts; put the system's path in spec.bmc.address")
    return [doc for doc in await together(client.get(member.path) for member in members) if is_system(doc)]


async def only_host(client: Client) -> Doc:
    systems = await list_systems(client)
    hosts = [system for system in systems if system.action(RESET)] or systems
    if len(hosts) == 1:
        return hosts[0]
    if not hosts:
        raise Standing(f"BMC {client.bmc.name} lists no system; check spec.bmc.address")
    raise Standing(f"BMC {client.bmc.name} has {len(hosts)} systems; end spec.bmc.address with one of {_named(hosts)}")


async def not_a_system(client: Client, path: str) -> Standing:
    try:
        systems = await list_systems(client)
    except Fault:
        systems = []
    way_out = f"end spec.bmc.address with one of {_named(systems)}" if systems else "check spec.bmc.address"
    return Standing(f"{printable(path)} is not a ComputerSystem of BMC {client.bmc.name}; {way_out}")


def _named(systems: list[Doc]) -> str:
    paths = sorted(printable(system.path, 100) for system in systems)
    return ", ".join(paths[:MAX_NAMED]) + (", ..." if len(paths) > MAX_NAMED else "")
