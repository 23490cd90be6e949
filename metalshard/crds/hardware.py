"""A machine's inventory, and the HardwareData kind that carries it."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, field

from metalshard.crds.meta import INT64, Mac, Model, Object, schema_only

VlanId = Annotated[int, Meta(ge=0, le=4094), schema_only(format="int32")]


class Cpu(Model, frozen=True, kw_only=True):
    arch: str = ""
    """Instruction set, such as x86_64 or aarch64."""
    model: str = ""
    """The maker's name for the processor."""
    clock_megahertz: Annotated[float, schema_only(format="double")] = 0
    """Clock speed in MHz."""
    flags: tuple[str, ...] = ()
    """Feature flags, sorted. Only the agent sees them."""
    count: int = 0
    """Logical processors, over all sockets."""


class Bios(Model, frozen=True, kw_only=True):
    date: str = ""
    """Release date."""
    vendor: str = ""
    """Who made it."""
    version: str = ""
    """The running version."""


class Firmware(Model, frozen=True, kw_only=True):
    bios: Bios = Bios()
    """The BIOS or UEFI firmware."""


class Lldp(Model, frozen=True, kw_only=True):
    switch_id: str = field(default="", name="switchID")
    """The switch's chassis ID."""
    port_id: str = field(default="", name="portID")
    """The port on the switch."""
    switch_system_name: str = ""
    """The switch's name."""


class Vlan(Model, frozen=True, kw_only=True):
    id: VlanId = 0
    """The 802.1Q tag."""
    name: str = ""
    """The switch's name for the VLAN."""


class Nic(Model, frozen=True, kw_only=True):
    name: str = ""
    """The OS's name for the interface after agent inspection, the BMC's after fast inspection."""
    model: str = ""
    """PCI vendor and product IDs, such as "0x8086 0x1572"."""
    mac: Mac = ""
    """MAC address."""
    ip: str = ""
    """An address that the interface had during inspection."""
    speed_gbps: int = 0
    """Link speed in Gbit/s, rounded down."""
    vlans: tuple[Vlan, ...] = ()
    """VLANs that the switch offers on the port."""
    vlan_id: VlanId = 0
    """The port's untagged VLAN."""
    pxe: bool = False
    """Whether the machine can boot from this interface."""
    pci_address: str = ""
    """Place on the PCI bus."""
    lldp: Lldp | None = None
    """What the switch announces about itself."""


class DiskType(StrEnum):
    HDD = "HDD"
    SSD = "SSD"
    NVME = "NVME"


class Disk(Model, frozen=True, kw_only=True):
    name: str = ""
    """A Linux device path after agent inspection, the BMC's name for the disk after fast inspection."""
    alternate_names: tuple[str, ...] = ()
    """Every Linux device path of the disk."""
    rotational: bool = False
    """Whether the disk spins. `type` says more."""
    type: DiskType | None = None
    """The kind of disk."""
    size_bytes: Annotated[int, INT64] = 0
    """Capacity in bytes."""
    vendor: str = ""
    """Who made it."""
    model: str = ""
    """The maker's name for it."""
    serial_number: str = ""
    """Serial number."""
    wwn: str = ""
    """World Wide Name."""
    wwn_vendor_extension: str = ""
    """The vendor's extension of the World Wide Name."""
    wwn_with_extension: str = ""
    """World Wide Name followed by that extension."""
    hctl: str = ""
    """SCSI address, as host:channel:target:lun."""


class SystemVendor(Model, frozen=True, kw_only=True):
    manufacturer: str = ""
    """Who made the machine."""
    product_name: str = ""
    """Its model."""
    serial_number: str = ""
    """Its serial number."""


class Hardware(Model, frozen=True, kw_only=True):
    system_vendor: SystemVendor = SystemVendor()
    """Make, model and serial number."""
    firmware: Firmware = Firmware()
    """Firmware versions."""
    ram_mebibytes: int = 0
    """Memory in MiB."""
    nics: tuple[Nic, ...] = ()
    """Network interfaces. One with both an IPv4 and an IPv6 address is listed twice."""
    storage: tuple[Disk, ...] = ()
    """Disks."""
    cpu: Cpu = Cpu()
    """Processors."""
    hostname: str = ""
    """The name that the machine had during agent inspection."""


class HardwareDataSpec(Model, frozen=True, kw_only=True):
    hardware: Hardware | None = None
    """The inventory, in the shape of a host's `status.hardware`."""


class HardwareData(Object, frozen=True, kw_only=True):
    """The inventory of the host of the same name. Inspection writes it, or you can supply it beforehand."""

    spec: HardwareDataSpec = HardwareDataSpec()
    """What the machine is made of."""
