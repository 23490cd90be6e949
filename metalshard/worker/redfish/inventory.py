"""A machine's hardware as its BMC reports it. What the BMC lacks is left out; a read that may yet succeed is raised."""

import ipaddress
import re
from contextlib import suppress
from itertools import chain

from metalshard.crds.address import normalise_mac
from metalshard.crds.hardware import Bios, Cpu, Disk, DiskType, Firmware, Hardware, Nic, SystemVendor
from metalshard.worker.redfish.client import Client, together
from metalshard.worker.redfish.documents import Doc, canonical
from metalshard.worker.redfish.metrics import vendor_of
from metalshard.worker.redfish.systems import stated

MAX_DEVICES = 256
"""Of NICs and of disks, which keeps the host within what the API server stores."""

_ARCHES = {"x86-64": "x86_64", "x86": "x86_64", "ARM-A64": "aarch64", "ARM": "aarch64"}
_ARCH_BY_MODEL = {"x86_64": r"\b(intel|xeon|amd|epyc)\b", "aarch64": r"\b(armv[89]|aarch64|ampere|grace|neoverse)"}
_MAX_BYTES = 2**63 - 1


async def read_inventory(client: Client, system: Doc) -> Hardware:
    await client.learn_expansion()
    processors, dimms, interfaces, controllers = await together(
        client.collection(system.link(name)) for name in ("Processors", "Memory", "EthernetInterfaces", "Storage")
    )
    nics, disks = _nics(interfaces), await _disks(client, system, controllers)
    if max(len(nics), len(disks)) > MAX_DEVICES:
        raise client.excessive(f"{MAX_DEVICES} NICs or disks")
    return Hardware(
        system_vendor=await _identity(client, system),
        firmware=Firmware(bios=Bios(version=system.text("BiosVersion"))),
        ram_mebibytes=_ram(system, dimms),
        nics=nics,
        storage=disks,
        cpu=_cpu(system, processors),
        hostname=system.text("HostName"),
    )


async def _identity(client: Client, system: Doc) -> SystemVendor:
    manufacturer, model, serial = (stated(system, key) for key in ("Manufacturer", "Model", "SerialNumber"))
    if vendor_of(manufacturer) == "dell":
        serial = stated(system, "SKU") or serial  # The service tag, which is what the OS reports.
    chassis = Doc()
    if not (manufacturer and model and serial):
        chassis = await client.find(next(iter(system["Links"].links("Chassis")), ""))
    return SystemVendor(
        manufacturer=manufacturer or stated(chassis, "Manufacturer"),
        product_name=model or stated(chassis, "Model"),
        serial_number=serial or stated(chassis, "SerialNumber"),
    )


def _ram(system: Doc, dimms: list[Doc]) -> int:
    total = sum(dimm.number("CapacityMiB") for dimm in dimms if not dimm.absent)
    return int(total or system["MemorySummary"].number("TotalSystemMemoryGiB") * 1024)


def _cpu(system: Doc, processors: list[Doc]) -> Cpu:
    summary = system["ProcessorSummary"]
    cpus = [each for each in processors if each.text("ProcessorType") in ("CPU", "") and not each.absent]
    first = cpus[0] if cpus else Doc()
    model = first.text("Model") or summary.text("Model")
    guesses = (arch for arch, pattern in _ARCH_BY_MODEL.items() if re.search(pattern, model, re.IGNORECASE))
    stated_arch = _ARCHES.get(first.text("InstructionSet")) or _ARCHES.get(first.text("ProcessorArchitecture"))
    return Cpu(
        arch=stated_arch or next(guesses, ""),
        model=model,
        clock_megahertz=round(first.number("OperatingSpeedMHz") or first.number("MaxSpeedMHz")),
        count=int(sum(cpu.number("TotalThreads") for cpu in cpus) or summary.number("LogicalProcessorCount")),
    )


def _nics(interfaces: list[Doc]) -> tuple[Nic, ...]:
    """Give one entry per MAC and address family, leaving out the host's link to its BMC."""
    by_mac: dict[str, Doc] = {}
    for interface in sorted(interfaces, key=lambda each: each.text("EthernetInterfaceType") == "Virtual"):
        mac = normalise_mac(interface.text("MACAddress")) or normalise_mac(interface.text("PermanentMACAddress"))
        to_bmc = interface["Links"].link("HostInterface") or interface.text("Id") == "ToManager"
        if mac.strip("0:") and mac.strip("f:") and not to_bmc and not interface.absent:
            by_mac.setdefault(mac, interface)
    return tuple(
        Nic(name=interface.text("Id"), mac=mac, ip=ip, speed_gbps=int(interface.number("SpeedMbps") // 1000))
        for mac, interface in by_mac.items()
        for ip in [*filter(None, (_ip(interface, "IPv4Addresses"), _ip(interface, "IPv6Addresses")))] or [""]
    )


def _ip(interface: Doc, family: str) -> str:
    for entry in interface.docs(family):
        with suppress(ValueError):
            address = ipaddress.ip_address(entry.text("Address"))
            if not (address.is_unspecified or address.is_link_local):
                return str(address)
    return ""


async def _disks(client: Client, system: Doc, controllers: list[Doc]) -> tuple[Disk, ...]:
    """List physical drives. SimpleStorage repeats them with less detail, so it counts only when Storage has none."""
    owners = {canonical(path): (path, each) for each in controllers for path in each.links("Drives")}
    drives = await client.find_all([path for path, _ in owners.values()])
    disks = [_disk(drive, owners[canonical(drive.path)][1]) for drive in drives if _is_disk(drive)]
    if not disks:
        simple = await client.collection(system.link("SimpleStorage"))
        devices = chain.from_iterable(each.docs("Devices") for each in simple)
        disks = [_disk(device, Doc()) for device in devices if _is_disk(device) and _size(device)]
    return tuple(disks)


def _size(drive: Doc) -> int:
    return int(drive.number("CapacityBytes", _MAX_BYTES))


def _is_disk(drive: Doc) -> bool:
    virtual = drive.text("Model").startswith("Virtual ") and "USB" in drive.text("Name") + drive.text("Protocol")
    return bool(_size(drive) or drive.text("Model")) and not drive.absent and not virtual


def _disk(drive: Doc, controller: Doc) -> Disk:
    kind = _disk_type(drive, controller)
    names = (each.text("DurableName") for each in drive.docs("Identifiers") if each.text("DurableNameFormat") == "NAA")
    naa = next(names, "").lower().replace(":", "").removeprefix("0x")
    return Disk(
        name=drive.text("Name") or drive.text("Id"),
        rotational=kind is DiskType.HDD,
        type=kind,
        size_bytes=_size(drive),
        vendor=drive.text("Manufacturer"),
        model=drive.text("Model"),
        serial_number=stated(drive, "SerialNumber"),
        wwn=f"0x{naa[:16]}" if re.fullmatch("[0-9a-f]{16,32}", naa) and naa.strip("0") else "",
    )


def _disk_type(drive: Doc, controller: Doc) -> DiskType | None:
    media, protocol = drive.text("MediaType"), drive.text("Protocol")
    if media in ("HDD", "SMR"):
        return DiskType.HDD
    spoken = {name for each in controller.docs("StorageControllers") for name in each.texts("SupportedDeviceProtocols")}
    if protocol in ("NVMe", "PCIe") or (not protocol and (spoken == {"NVMe"} or drive.text("Name").startswith("NVMe"))):
        return DiskType.NVME
    return DiskType.SSD if media == "SSD" else None
