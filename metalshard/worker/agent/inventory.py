"""The agent's inventory, and how it maps onto a host's `status.hardware`."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated

from msgspec import Meta, Struct

from metalshard.crds.address import normalise_mac
from metalshard.crds.hardware import Bios, Cpu, Disk, DiskType, Firmware, Hardware, Lldp, Nic, SystemVendor, Vlan
from metalshard.worker.agent.values import Neighbour

MAX_DEVICES = 1024
MAX_VLANS = 64
_LONGEST_NAME = 128
# TLV types and subtypes of IEEE 802.1AB, and of the 802.1 extension.
_CHASSIS, _PORT, _SYSTEM_NAME, _ORGANISATION = 1, 2, 5, 127
_CHASSIS_MAC, _CHASSIS_IP, _PORT_MAC, _PORT_IP = 4, 5, 3, 4
_PORT_VLAN, _VLAN_NAME = bytes.fromhex("0080c201"), bytes.fromhex("0080c203")


class Interface(Struct, frozen=True):
    name: str
    mac_address: str | None = None
    ipv4_address: str | None = None
    ipv6_address: str | None = None
    vendor: str | None = None
    product: str | None = None
    speed_mbps: int | None = None
    pci_address: str | None = None


class BlockDevice(Struct, frozen=True):
    name: str
    size: int = 0
    rotational: bool = False
    model: str | None = None
    vendor: str | None = None
    serial: str | None = None
    wwn: str | None = None
    wwn_with_extension: str | None = None
    wwn_vendor_extension: str | None = None
    hctl: str | None = None
    by_path: str | None = None


class Processor(Struct, frozen=True):
    architecture: str | None = None
    model_name: str | None = None
    frequency: str | float | None = None
    count: int | None = None
    flags: tuple[str, ...] = ()


class Memory(Struct, frozen=True):
    total: int | None = None
    physical_mb: int | None = None


class SystemFirmware(Struct, frozen=True):
    vendor: str | None = None
    version: str | None = None
    build_date: str | None = None


class Vendor(Struct, frozen=True):
    manufacturer: str | None = None
    product_name: str | None = None
    serial_number: str | None = None
    firmware: SystemFirmware = SystemFirmware()


class BootInfo(Struct, frozen=True):
    current_boot_mode: str = "uefi"
    pxe_interface: str | None = None


class Inventory(Struct, frozen=True):
    interfaces: Annotated[tuple[Interface, ...], Meta(max_length=MAX_DEVICES)] = ()
    disks: Annotated[tuple[BlockDevice, ...], Meta(max_length=MAX_DEVICES)] = ()
    cpu: Processor = Processor()
    memory: Memory = Memory()
    system_vendor: Vendor = Vendor()
    boot: BootInfo = BootInfo()
    hostname: str | None = None


def hardware_of(inventory: Inventory, neighbours: Mapping[str, Neighbour], boot_mac: str) -> Hardware:
    vendor, cpu, memory = inventory.system_vendor, inventory.cpu, inventory.memory
    bios = vendor.firmware
    # BOOTIF may have the hardware type, 01, before the address.
    pxe = normalise_mac((inventory.boot.pxe_interface or boot_mac)[-17:])
    return Hardware(
        system_vendor=SystemVendor(
            manufacturer=vendor.manufacturer or "",
            product_name=vendor.product_name or "",
            serial_number=vendor.serial_number or "",
        ),
        firmware=Firmware(bios=Bios(date=bios.build_date or "", vendor=bios.vendor or "", version=bios.version or "")),
        ram_mebibytes=memory.physical_mb or (memory.total or 0) >> 20,
        nics=tuple(
            nic
            for interface in inventory.interfaces
            for nic in _nics(interface, neighbours.get(interface.name, Neighbour()), pxe)
        ),
        storage=tuple(map(_disk, inventory.disks)),
        cpu=Cpu(
            arch=cpu.architecture or "",
            model=cpu.model_name or "",
            clock_megahertz=_megahertz(cpu.frequency),
            flags=tuple(sorted(cpu.flags)),
            count=cpu.count or 0,
        ),
        hostname=inventory.hostname or "",
    )


def _megahertz(frequency: str | float | None) -> int:
    with suppress(ValueError, OverflowError):
        return round(float(frequency or 0))
    return 0


def _nics(interface: Interface, neighbour: Neighbour, pxe: str) -> Iterator[Nic]:
    mac = normalise_mac(interface.mac_address or "")
    for ip in [ip for ip in (interface.ipv4_address, interface.ipv6_address) if ip] or [""]:
        yield Nic(
            name=interface.name,
            model=f"{interface.vendor or ''} {interface.product or ''}".strip(),
            mac=mac,
            ip=ip,
            speed_gbps=max(interface.speed_mbps or 0, 0) // 1000,
            vlans=neighbour.vlans,
            vlan_id=neighbour.vlan_id,
            pxe=bool(mac) and mac == pxe,
            pci_address=interface.pci_address or "",
            lldp=neighbour.lldp,
        )


def _disk(device: BlockDevice) -> Disk:
    solid = DiskType.NVME if device.name.startswith("/dev/nvme") else DiskType.SSD
    return Disk(
        name=device.by_path or device.name,
        alternate_names=(device.name, device.by_path) if device.by_path else (device.name,),
        rotational=device.rotational,
        type=DiskType.HDD if device.rotational else solid,
        size_bytes=device.size,
        vendor=device.vendor or "",
        model=device.model or "",
        serial_number=device.serial or "",
        wwn=device.wwn or "",
        wwn_vendor_extension=device.wwn_vendor_extension or "",
        wwn_with_extension=device.wwn_with_extension or "",
        hctl=device.hctl or "",
    )


def neighbour_of(tlvs: Iterable[tuple[int, str]]) -> Neighbour:
    """Read an LLDP frame, given as types and hex values. Anyone on the link can send one, so bad parts are skipped."""
    switch = port = name = ""
    untagged = 0
    vlans = []
    for kind, text in tlvs:
        with suppress(ValueError, IndexError):
            value = bytes.fromhex(text)
            tag = int.from_bytes(value[4:6])
            if kind == _CHASSIS:
                switch = _identifier(value, _CHASSIS_MAC, _CHASSIS_IP)
            elif kind == _PORT:
                port = _identifier(value, _PORT_MAC, _PORT_IP)
            elif kind == _SYSTEM_NAME:
                name = _text(value)
            elif kind == _ORGANISATION and tag < 4095 and value[:4] == _PORT_VLAN:
                untagged = tag
            elif kind == _ORGANISATION and tag < 4095 and value[:4] == _VLAN_NAME:
                vlans.append(Vlan(id=tag, name=_text(value[7 : 7 + min(value[6], 32)])))
    lldp = Lldp(switch_id=switch, port_id=port, switch_system_name=name)
    return Neighbour(lldp=None if lldp == Lldp() else lldp, vlan_id=untagged, vlans=tuple(vlans[:MAX_VLANS]))


def _identifier(value: bytes, mac_subtype: int, ip_subtype: int) -> str:
    if value[0] == mac_subtype:
        return value[1:7].hex(":")
    if value[0] == ip_subtype:
        return str(ip_address(value[2:]))
    return _text(value[1:])


def _text(value: bytes) -> str:
    return value[:_LONGEST_NAME].decode(errors="replace").rstrip("\0")
