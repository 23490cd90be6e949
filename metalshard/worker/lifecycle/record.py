"""The progress that Metal3's status has no field for, as stored in the host's record annotation.

Times are on `View.clock`, which stands still while the fleet is frozen.
"""

import msgspec

from metalshard.crds import names
from metalshard.crds.grant import Asking
from metalshard.crds.meta import Model, ObjectMeta, Time
from metalshard.worker.agent.values import AgentRecord, Setback
from metalshard.worker.lifecycle.firmware_record import FirmwareRecord, Receipt, inherited
from metalshard.worker.machine import Reset


class PowerRequest(Model, frozen=True, kw_only=True):
    """A change of power that has been asked for and not yet seen."""

    reset: Reset
    at: Time
    unanswered: int = 0
    """How many times in a row it went out with no clear answer."""
    reported: bool = False
    """Whether the host's status has said that it is overdue."""


class Deployment(Model, frozen=True, kw_only=True):
    """A deployment that has begun to change the machine."""

    request: str
    """A digest of what was asked for, so that an edit meanwhile is noticed."""
    writing: bool = False
    """The agent has been given the job, so the disks may have changed."""
    written: bool = False
    """The agent has finished, and only the boot from disk is left."""
    started: bool = False
    """Whether the machine has been told to boot the result."""
    failed: bool = False


class Failures(Model, frozen=True, kw_only=True):
    """Failed deployments of one request. The count outlives deprovisioning."""

    request: str
    count: int
    at: Time
    message: str


class VolumeRequest(Model, frozen=True, kw_only=True):
    """A change to a RAID controller that has been asked for and not yet seen."""

    controller: str
    volumes: int
    """How many the controller has once it is done."""
    at: Time
    needs_start: bool = False
    """It is staged, and the machine has not been started since."""


class RaidWork(Model, frozen=True, kw_only=True):
    """Hardware RAID that is being rebuilt."""

    request: str
    """A digest of the volumes asked for."""
    controllers: int
    """How many there are. They can drop out of sight while the machine starts."""
    in_setup: bool = False
    """The machine has been told to boot to BIOS setup."""
    deleted: tuple[str, ...] = ()
    created: tuple[int, ...] = ()
    """The places in the spec of the volumes that have been ordered."""
    pending: tuple[VolumeRequest, ...] = ()


class Attachment(Model, frozen=True, kw_only=True):
    """A data image that may be in a drive. URLs can carry credentials, hence the digests."""

    slot: str
    url: str
    file_name: str


class Record(Asking, frozen=True, kw_only=True):
    in_use: bool = False
    """The machine was deployed or adopted."""
    clean: bool = False
    """The disks have been cleaned, and not used since."""
    power: PowerRequest | None = None
    restarted_for: tuple[str, ...] = ()
    """Reboot annotations that a restart has served, on a host that may not be switched off."""
    deployment: Deployment | None = None
    torn_down: bool = False
    """Deprovisioning has stopped what was deployed."""
    secure_boot_left: bool = False
    """Secure Boot is still on from the last deployment, until something is to boot without it."""
    failures: Failures | None = None
    agent: AgentRecord | None = None
    setback: Setback | None = None
    array_disks: tuple[str, ...] = ()
    """Digests that identify the software RAID arrays that we built, and the disks under them."""
    stale_arrays: bool = False
    """The software RAID arrays have been deployed on, or half rebuilt."""
    firmware: FirmwareRecord | None = None
    flashed: tuple[Receipt, ...] = ()
    """The last image that each component took."""
    raid: RaidWork | None = None
    data_image: Attachment | None = None
    subscribing: Time | None = None
    """When an event subscription was sent that has had no answer."""


_DECODER = msgspec.json.Decoder(Record)


def read_record(metadata: ObjectMeta) -> Record | None:
    """Return the host's record, or None if it cannot be read."""
    if names.RECORD not in metadata.annotations:
        return Record(v=1, uid=metadata.uid)
    try:
        record = _DECODER.decode(metadata.annotations[names.RECORD])
    except (msgspec.DecodeError, RecursionError):
        return None
    if record.uid == metadata.uid:
        return record
    # Of a copy, only what tells of the machine's past is believed, and no work that was in hand.
    return Record(
        v=1,
        uid=metadata.uid,
        in_use=record.in_use,
        secure_boot_left=record.secure_boot_left,
        firmware=inherited(record.firmware),
        flashed=record.flashed,
    )


def write_record(record: Record) -> str | None:
    """Return the annotation's value, or None if there is nothing to keep."""
    return None if record == Record(v=1, uid=record.uid) else msgspec.json.encode(record).decode()
