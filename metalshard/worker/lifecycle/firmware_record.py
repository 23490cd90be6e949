"""The progress of work on firmware and BIOS settings."""

from collections.abc import Mapping

from msgspec.structs import replace

from metalshard.crds.meta import Model, Time


class Flash(Model, frozen=True, kw_only=True):
    """An image that may have been sent. It is never sent again while this stands."""

    component: str
    image: str
    """A digest of the URL, which may hold credentials."""
    before: str
    """The version that it is to replace."""
    at: Time
    task: str = ""
    staged: bool = False
    """The BMC has done its part, and a boot is needed."""
    seen: Time | None = None
    """Since when an updated BMC has shown its new version at every look."""
    failure: str = ""
    harmless: bool = False
    """It was never taken, or left the version as it was with no complaint, so it is no threat to other machines."""


class Receipt(Model, frozen=True, kw_only=True):
    """The version that an image installed. It outlives the HostFirmwareComponents' status, which a move drops."""

    component: str
    image: str
    version: str


class Failure(Model, frozen=True, kw_only=True):
    request: str
    """Names what was asked for, so that an edit brings a new try."""
    message: str


class FirmwareRecord(Model, frozen=True, kw_only=True):
    flashes: tuple[Flash, ...] = ()
    settings: Mapping[str, str] = {}
    """Staged, and not yet read back."""
    setup: bool = False
    """The boot override may point at BIOS setup."""
    awake: Time | None = None
    """When the machine was started so that its BMC would list its NICs."""
    asked: Time | None = None
    """Since when a deployed host's start has waited for the leader's answer."""
    deferred: bool = False
    """That start goes ahead without the updates, for want of a permit."""
    ready: bool = False
    """All is staged on a deployed host, which may now be started."""
    started: Time | None = None
    """When the boot that applies it all began."""
    shared: bool = False
    """That boot also installs firmware, which may discard the settings."""
    failure: Failure | None = None

    @property
    def unjudged(self) -> tuple[Flash, ...]:
        return tuple(flash for flash in self.flashes if not flash.failure)

    @property
    def in_hand(self) -> bool:
        """Whether something has been begun and has neither succeeded nor failed."""
        return bool(self.unjudged or self.settings or self.setup or self.ready or self.started)


def inherited(work: FirmwareRecord | None) -> FirmwareRecord | None:
    """Return what a moved or restored host keeps: that these images are not to be sent again."""
    if work is None or not work.flashes:
        return None
    unknown = "The update of {} was under way when the host was moved or backed up. Check its version, and remove it"
    flashes = (replace(each, failure=each.failure or unknown.format(each.component)) for each in work.flashes)
    return FirmwareRecord(flashes=tuple(flashes))
