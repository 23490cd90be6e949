"""The annotations that hold a part of a host's status as JSON.

Go clients write null and "" for what is unset, so both count as absent here.
"""

from collections.abc import Iterator
from typing import Any, TypeVar

import msgspec

from metalshard.crds import names
from metalshard.crds.hardware import Hardware, HardwareData
from metalshard.crds.schema import Schema, schema_of
from metalshard.crds.status import HostStatus

T = TypeVar("T")


def parse_status(text: str) -> HostStatus:
    """Read a whole or partial status, or raise ValueError. Fields of newer Metal3 releases are ignored."""
    return _parse(text, HostStatus, "status")


def parse_hardware(text: str) -> Hardware:
    """Read an inventory, or raise ValueError. People write these, so an unknown field is taken for a mistake."""
    hardware = _parse(text, Hardware, names.HARDWARE_DETAILS)
    schema = schema_of(HardwareData)["properties"]["spec"]["properties"]["hardware"]
    for name in _unknown_fields(msgspec.json.decode(text), schema):
        raise ValueError(f"error decoding {names.HARDWARE_DETAILS} annotation: unknown field {name[:100]!r}")
    return hardware


def _parse(text: str, model: type[T], annotation: str) -> T:
    try:
        return msgspec.convert(_without_unset(msgspec.json.decode(text)), model)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"error decoding {annotation} annotation: {str(error)[:300]}") from None


def _without_unset(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_unset(item) for name, item in value.items() if item not in (None, "")}
    return [_without_unset(item) for item in value] if isinstance(value, list) else value


def _unknown_fields(value: Any, schema: Schema) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _unknown_fields(item, schema["items"])
    elif isinstance(value, dict):
        for name, item in value.items():
            if name in schema["properties"]:
                yield from _unknown_fields(item, schema["properties"][name])
            else:
                yield name
