"""What the worker, the gateway and the agent tell each other about one boot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, StrEnum

import msgspec

from metalshard.crds.hardware import Lldp, Vlan
from metalshard.crds.meta import Model, Time


class Source(StrEnum):
    """Whose agent image a boot uses."""

    OURS = "ours"
    INITRD = "initrd"
    """A kernel and initramfs that the host's PreprovisioningImage names, in our media."""
    ISO = "iso"
    """A ready-made ISO, booted unchanged. It carries no token, and gets one by its MAC."""


class Job(Model, frozen=True, kw_only=True):
    """Work that an agent was given. How far it has got is read from the agent, so this is written once."""

    purpose: str
    at: Time
    agent: str
    """The fingerprint of the agent. One that restarts has another, and has forgotten the job."""
    base: int
    """How many commands the agent had run before."""
    steps: tuple[str, ...]
    root: str = ""
    """The kernel's name for the disk to write to, which holds for this boot only."""


class AgentRecord(Model, frozen=True, kw_only=True):
    """One boot of the agent. Its token and URLs are derived from `boot`, and die when this is removed."""

    boot: str
    at: Time
    expires: Time
    """When its media stops being served. Unlike the other times, this is on the real clock."""
    occasion: str = ""
    """The stay in one state for which it was booted."""
    architecture: str
    legacy: bool = False
    source: Source = Source.OURS
    network: bool = False
    """Whether the machine boots by iPXE, and so asks for its script by MAC."""
    inspect: bool = False
    """Whether the agent waits for addresses and LLDP as it starts."""
    started: bool = False
    """Whether the machine has since been off or restarted, so that what runs on it is this boot."""
    silent_since: Time | None = None
    job: Job | None = None


class Setback(Model, frozen=True, kw_only=True):
    """Failures of the agent's work outside provisioning, which is tried again ever more slowly."""

    occasion: str
    asked: str
    """A digest of what the user had asked for."""
    boot: str
    count: int
    at: Time


class Neighbour(Model, frozen=True, kw_only=True):
    """What the switch announces on one interface."""

    lldp: Lldp | None = None
    vlan_id: int = 0
    vlans: tuple[Vlan, ...] = ()


class Contact(Model, frozen=True, kw_only=True):
    """What the gateway has heard from one boot."""

    boot: str
    url: str = ""
    """Where the agent listens. Empty until its first heartbeat."""
    fingerprint: str = ""
    """SHA-256 of its certificate, in hex."""
    claimed: bool = False
    """Whether the token has been given out by MAC."""
    neighbours: Mapping[str, Neighbour] = msgspec.field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Endpoint:
    """All that it takes to command one running agent."""

    url: str
    fingerprint: str
    token: str = field(repr=False)


class Progress(Enum):
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Outcome:
    """One entry in the agent's list of commands, with nothing secret left in it."""

    progress: Progress
    step: str = ""
    """The `Order.step` that succeeded. The agent does not say which one is running or has failed."""
    error: str = ""


@dataclass(frozen=True, slots=True)
class DeployStep:
    """A deploy step that the agent offers. Those with a priority above 0 run in every deployment."""

    name: str
    priority: int = 0
    reboots: bool = False


@dataclass(frozen=True, slots=True)
class CheckedImage:
    """An image as the agent is to fetch it."""

    url: str = field(repr=False)
    format: str
    """Empty if it was neither given nor checked."""
    algorithm: str
    """Empty if only the agent will see the digest."""
    checksum: str = field(repr=False)
    """A digest in lower case, or the URL of a file of digests."""


@dataclass(frozen=True, slots=True)
class ConfigDrive:
    user_data: bytes = field(repr=False)
    meta_data: Mapping[str, object] = field(repr=False, hash=False)
    network_data: Mapping[str, object] | None = field(repr=False, hash=False)
