"""What a BMC says of a machine's BIOS and firmware: the values that Redfish and the lifecycle share."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import TypeAlias

from metalshard.crds.firmware import SettingSchema

BIOS, BMC, NIC = "bios", "bmc", "nic:"

Value: TypeAlias = str | int | bool | None


@dataclass(frozen=True, slots=True)
class Registry:
    """What a model of machine allows in its BIOS. Passwords are known by name alone."""

    schema: Mapping[str, SettingSchema] = field(default_factory=dict)
    digest: str = ""
    """Of the schema."""
    titles: Mapping[str, str] = field(default_factory=dict)
    """What the setup screen calls each attribute."""
    passwords: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class Bios:
    values: Mapping[str, Value] = field(default_factory=dict)
    """The attributes in force, without passwords."""
    registry: Registry = Registry()
    writable: bool = False
    vendor: str = ""
    model: str = ""


@dataclass(frozen=True, slots=True)
class Installed:
    versions: Mapping[str, str]
    """By component."""
    protocols: tuple[str, ...] | None
    """The URL schemes that the BMC fetches images by. Empty if it does not say, None if it takes no updates."""


@dataclass(frozen=True, slots=True)
class Route:
    """How one component's image is sent. It is found beforehand, so that the request follows its intent at once."""

    action: str = ""
    target: str = ""
    needs_target: bool = False
    on_reset: bool = False
    """The BMC can be told to wait for a boot. Left to itself, iDRAC restarts the machine at once."""


class Progress(Enum):
    RUNNING = "running"
    QUEUED = "queued"
    """It has not begun, and does not say whether it waits for its turn or for a boot."""
    ENDED = "ended"
    """The BMC has done its part. The image may still need a boot."""
    FAILED = "failed"
    UNKNOWN = "unknown"
    """There is no task to be found, which is neither success nor failure."""


@dataclass(frozen=True, slots=True)
class Task:
    progress: Progress
    path: str = ""
    said: str = ""
    """The IDs of its messages. Their text may quote the image's URL."""


def as_text(value: Value) -> str:
    """Return a value as HostFirmwareSettings shows it."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
