"""What gets put on a machine. A host's spec asks in these terms, and its status records what was done in the same."""

from enum import StrEnum
from typing import Annotated, Literal

from msgspec import Meta, field

from metalshard.crds.meta import Model, Natural, always, schema_only


class BootMode(StrEnum):
    UEFI = "UEFI"
    UEFI_SECURE_BOOT = "UEFISecureBoot"
    LEGACY = "legacy"


class ChecksumType(StrEnum):
    MD5 = "md5"
    SHA256 = "sha256"
    SHA512 = "sha512"
    AUTO = "auto"


class DiskFormat(StrEnum):
    RAW = "raw"
    QCOW2 = "qcow2"
    VDI = "vdi"
    VMDK = "vmdk"
    LIVE_ISO = "live-iso"


class Image(Model, frozen=True, kw_only=True):
    url: str = always("")
    """Where the image is served. Changing it reinstalls the host. oci:// is not supported yet."""
    checksum: str = ""
    """A hex digest, or the URL of a file of digests. Required unless the format is live-iso."""
    checksum_type: ChecksumType | None = None
    """The digest's algorithm. Unset or auto, it is told from the digest's length."""
    format: DiskFormat | None = None
    """The image's format. A live-iso is booted as it is, and nothing is written to disk."""
    oci_auth_secret_name: str = ""
    """Secret with the registry login for an oci:// image."""


class CustomDeploy(Model, frozen=True, kw_only=True):
    method: str = always("")
    """The agent's deploy step to run in place of writing an image."""


class FirmwareConfig(Model, frozen=True, kw_only=True):
    virtualization_enabled: bool | None = None
    """Turn the processor's virtualisation extensions on or off."""
    simultaneous_multithreading_enabled: bool | None = None
    """Turn simultaneous multithreading (Hyper-Threading) on or off."""
    sriov_enabled: bool | None = None
    """Turn SR-IOV on or off."""


class RootDeviceHints(Model, frozen=True, kw_only=True):
    device_name: str = ""
    """The disk's path: /dev/NAME or /dev/disk/by-path/NAME."""
    hctl: str = ""
    """Its SCSI address, such as 0:0:0:0."""
    model: str = ""
    """Any part of its model."""
    vendor: str = ""
    """Any part of its vendor's name."""
    serial_number: str = ""
    """Its whole serial number."""
    min_size_gigabytes: Natural = 0
    """Its least size, in GiB."""
    wwn: str = ""
    """Its World Wide Name."""
    wwn_with_extension: str = ""
    """Its World Wide Name followed by the vendor's extension."""
    wwn_vendor_extension: str = ""
    """That extension alone."""
    rotational: bool | None = None
    """True for a spinning disk, false for a solid-state one."""


class HardwareRaidVolume(Model, frozen=True, kw_only=True):
    level: Literal["0", "1", "2", "5", "6", "1+0", "5+0", "6+0"]
    """RAID level."""
    name: Annotated[str, Meta(max_length=64)] = ""
    """A name that no other volume of the host has."""
    size_gibibytes: Natural = 0
    """Size in GiB. Unset or 0 takes all the space."""
    rotational: bool | None = None
    """True to use only spinning disks, false to use only solid-state ones."""
    number_of_physical_disks: Annotated[int, Meta(ge=1)] | None = None
    """How many disks to use. Unset, the fewest that the level allows."""
    controller: str = ""
    """The RAID controller, as the BMC names it."""
    physical_disks: tuple[str, ...] = ()
    """The disks to use, as the BMC names them. Needs `controller`."""


class SoftwareRaidVolume(Model, frozen=True, kw_only=True):
    level: Literal["0", "1", "1+0"]
    """RAID level. The first volume's must be 1."""
    size_gibibytes: Natural = 0
    """Size in GiB. Unset or 0 takes all the space."""
    physical_disks: Annotated[tuple[RootDeviceHints, ...], Meta(min_length=2)] = ()
    """One set of hints for each disk to use."""


class Raid(Model, frozen=True, kw_only=True):
    hardware_raid_volumes: Annotated[tuple[HardwareRaidVolume, ...], schema_only(nullable=True)] | None = field(
        default=None, name="hardwareRAIDVolumes"
    )
    """Volumes of the RAID controller. Unset keeps what is there, while an empty list DELETES every volume."""
    software_raid_volumes: (
        Annotated[tuple[SoftwareRaidVolume, ...], Meta(max_length=2), schema_only(nullable=True)] | None
    ) = field(default=None, name="softwareRAIDVolumes")
    """Software RAID, which the agent builds. When set, even to an empty list, hardware volumes are ignored."""
