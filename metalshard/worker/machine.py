"""What a BMC says of a machine, and what can be asked of it: the values that Redfish and the lifecycle share."""

from dataclasses import dataclass, field
from enum import Enum

from metalshard.crds.address import BmcAddress


@dataclass(frozen=True, slots=True)
class Access:
    """All that it takes to reach one machine. Equal values share one login."""

    address: BmcAddress
    username: str = field(repr=False)
    password: str = field(repr=False)
    verify: bool = True
    ca: bytes = field(default=b"", repr=False)
    """PEM bundle from the host's Secret."""
    legacy_tls: bool = False
    keep_alive: bool = True


class Power(Enum):
    ON = "On"
    OFF = "Off"
    POWERING_ON = "PoweringOn"
    POWERING_OFF = "PoweringOff"
    UNKNOWN = "Unknown"


class Reset(Enum):
    ON = "on"
    SOFT_OFF = "soft off"
    HARD_OFF = "hard off"
    SOFT_RESTART = "soft restart"
    HARD_RESTART = "hard restart"


class Health(Enum):
    OK = "OK"
    WARNING = "Warning"
    CRITICAL = "Critical"
    UNKNOWN = "Unknown"


class BootTarget(Enum):
    NONE = "no override"
    CD = "virtual CD"
    HTTP = "UEFI HTTP"
    NETWORK = "network"
    DISK = "disk"
    SETUP = "BIOS setup"
    OTHER = "another device"


@dataclass(frozen=True, slots=True)
class System:
    """One reading of a ComputerSystem."""

    power: Power
    health: Health | None = None
    """None when the BMC gives no reading."""
    fingerprint: str = ""
    """See `crds.fingerprint`."""
    manufacturer: str = ""
    model: str = ""
    bios_version: str = ""
    lacks_http_boot: bool = False
    """True only where the reading shows that it cannot be given a URL to boot."""


@dataclass(frozen=True, slots=True)
class Boot:
    """The boot override that the next start will obey."""

    target: BootTarget
    persistent: bool = False
    uefi: bool | None = None
    """None when the BMC has no boot mode."""
    http_url: str = ""


@dataclass(frozen=True, slots=True)
class Slot:
    """A virtual drive that can take an ISO by URL."""

    path: str
    image: str = field(default="", repr=False)
    """Empty when nothing is inserted."""


@dataclass(frozen=True, slots=True)
class SecureBoot:
    supported: bool
    enabled: bool = False
    """What the next start will do."""
    queues: bool = False
    """A change becomes a job for the next start, which can be neither seen nor taken back."""
