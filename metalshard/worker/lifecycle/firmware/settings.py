"""What HostFirmwareSettings and `spec.firmware` ask of a BIOS, checked and converted against its registry."""

import re
from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import replace

from metalshard.crds.deployment import FirmwareConfig
from metalshard.crds.firmware import (
    AttributeType,
    FirmwareSettingsStatus,
    HostFirmwareSettings,
    SchemaReference,
    SettingSchema,
)
from metalshard.worker.faults import Unsupported
from metalshard.worker.firmware.values import Bios, Value, as_text
from metalshard.worker.lifecycle.firmware import verdicts

# Attribute names, or titles where the names are serial numbers, as `_plain` spells them.
_SWITCHES = {
    "virtualizationEnabled": {
        "procvirtualization",
        "procamdvirtualization",
        "intelvirtualizationtechnology",
        "processorvmxenable",
        "svmmode",
    },
    "simultaneousMultithreadingEnabled": {
        "logicalproc",
        "prochyperthreading",
        "procsmt",
        "hyperthreading",
        "hyperthreadingall",
        "smtcontrol",
        "smtmode",
    },
    "sriovEnabled": {"sriov", "sriovglobalenable", "sriovsupport", "sriovenable"},
}
_TITLES = {"svmmode", "smtcontrol", "sriovsupport"}
_WORDS = {True: ("Enabled", "Enable", "Auto"), False: ("Disabled", "Disable")}
_DECORATION = re.compile(r"^(Processors|DevicesandIOPorts)_|[_#][0-9A-F]{4}$|[\W_]")
_INTEGER = re.compile(r"-?[0-9]{1,19}")
_UNLISTED = SettingSchema()


def changes(wanted: Mapping[str, int | str], bios: Bios) -> tuple[dict[str, Value], list[str]]:
    """Return the settings that differ, in the types that the BIOS takes, and what is wrong with any."""
    differing: dict[str, Value] = {}
    problems = []
    for name, given in sorted(wanted.items()):
        if name in bios.values and as_text(bios.values[name]) == str(given):
            continue
        try:
            value = _convert(name, str(given), bios)
        except ValueError as error:
            problems.append(f"Invalid BIOS setting {name!r:.200}: {error}")
        else:
            if as_text(value) != as_text(bios.values[name]):
                differing[name] = value
    return differing, problems


def switches(config: FirmwareConfig, bios: Bios) -> dict[str, str]:
    """Return the attributes that `spec.firmware` stands for on this machine."""
    asked = (config.virtualization_enabled, config.simultaneous_multithreading_enabled, config.sriov_enabled)
    wanted: dict[str, str] = {}
    for (switch, known), on in zip(_SWITCHES.items(), asked, strict=True):
        if on is None:
            continue
        titles = known & _TITLES
        names = [
            name
            for name in bios.values
            if _plain(name) in known or _plain(bios.registry.titles.get(name, "")) in titles
        ]
        if not names:
            raise Unsupported(
                f"This BIOS has no attribute for spec.firmware.{switch}. Remove it, or use HostFirmwareSettings"
            )
        wanted |= {name: _word(name, on, bios) for name in names}
    return wanted


def judge(
    item: HostFirmwareSettings, bios: Bios, schema: SchemaReference | None, now: datetime
) -> tuple[FirmwareSettingsStatus, list[str]]:
    """Return the status that the reading calls for, with its time left as it was, and the spec's problems."""
    differing, problems = changes(item.spec.settings, bios)
    conditions = verdicts.conditions(
        item, now, changed=bool(differing or problems), problems=problems, fine="Success", invalid="ConfigurationError"
    )
    shown = {name: as_text(value) for name, value in bios.values.items()}
    return replace(item.status, settings=shown, schema=schema, conditions=conditions), problems


def _convert(name: str, text: str, bios: Bios) -> Value:
    if not bios.values:
        raise ValueError("the BMC shows no BIOS settings")
    if name not in bios.values:
        secret = name in bios.registry.passwords or "password" in name.lower()
        raise ValueError("passwords cannot be set" if secret else "this BIOS has no such attribute")
    if not bios.writable:
        raise ValueError("the BMC does not let BIOS settings be changed")
    limits, current = bios.registry.schema.get(name, _UNLISTED), bios.values[name]
    if limits.read_only:
        raise ValueError("it is read-only")
    kind = limits.attribute_type or {bool: AttributeType.BOOLEAN, int: AttributeType.INTEGER}.get(type(current))
    if kind is AttributeType.BOOLEAN:
        if text not in ("true", "false"):
            raise ValueError(f"{text!r:.64} is neither true nor false")
        return text == "true"
    if kind is AttributeType.INTEGER:
        if not _INTEGER.fullmatch(text) or abs(int(text)) >= 2**63:
            raise ValueError(f"{text!r:.64} is not an integer")
        _check_range(text, int(text), limits.lower_bound, limits.upper_bound)
        return int(text)
    if limits.allowable_values and text not in limits.allowable_values:
        raise ValueError(f"{text!r:.64} is not one of {', '.join(limits.allowable_values):.300}")
    _check_range(f"a length of {len(text)}", len(text), limits.min_length, limits.max_length)
    return text


def _check_range(what: str, number: int, least: int | None, most: int | None) -> None:
    if least is not None and number < least:
        raise ValueError(f"{what} is below the minimum of {least}")
    if most is not None and number > most:
        raise ValueError(f"{what} is above the maximum of {most}")


def _plain(name: str) -> str:
    return _DECORATION.sub("", name).lower()


def _word(name: str, on: bool, bios: Bios) -> str:
    current, words = bios.values[name], _WORDS[on]
    if isinstance(current, bool):
        return as_text(on)
    allowed = bios.registry.schema.get(name, _UNLISTED).allowable_values
    guess = words[1] if current in ("Enable", "Disable") else words[0]
    return next((word for word in words if word in allowed), guess)
