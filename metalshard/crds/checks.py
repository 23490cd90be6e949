"""The admission rules for a host's spec, again: Metal3's own CRDs enforce none, and old objects are never re-judged.

Each function returns messages fit for the host's status. They are split by topic so that a fault holds up only the
work that it bears on.
"""

import re
from urllib.parse import urlsplit

from metalshard.crds import names
from metalshard.crds.address import MAC, BmcAddress, parse_address, redact
from metalshard.crds.deployment import BootMode, DiskFormat
from metalshard.crds.host import BareMetalHost, InspectionMode
from metalshard.crds.policies import CROSS_NAMESPACE_MESSAGE
from metalshard.crds.rules import CHECKSUM_MESSAGE, DEVICE_NAME, DEVICE_NAME_MESSAGE


def inspection_disabled(host: BareMetalHost) -> bool:
    return (
        host.spec.inspection_mode is InspectionMode.DISABLED
        or host.metadata.annotations.get(names.INSPECT) == "disabled"
    )


def address_problems(host: BareMetalHost) -> list[str]:
    if not host.address:
        return []
    try:
        address = parse_address(host.address)
    except ValueError as error:
        return [str(error)]
    if host.spec.boot_mode is BootMode.UEFI_SECURE_BOOT and not address.redfish:
        return [f"BMC driver {address.driver} does not support secure boot"]
    return []


def mac_problems(host: BareMetalHost) -> list[str]:
    address, mac = _usable_address(host), host.spec.boot_mac_address
    if address and not mac and (address.needs_mac or inspection_disabled(host)):
        return [f"BMC driver {address.driver} requires a BootMACAddress value"]
    if address and mac and not re.fullmatch(MAC, mac):
        return ["bootMACAddress is an invalid MAC address"]
    return []


def raid_problems(host: BareMetalHost) -> list[str]:
    raid = host.spec.raid
    if not raid or not raid.hardware_raid_volumes:
        return []
    problems = []
    if (address := _usable_address(host)) and not address.redfish:
        problems.append(f"BMC driver {address.driver} does not support configuring RAID")
    if raid.software_raid_volumes:
        problems.append("hardwareRAIDVolumes and softwareRAIDVolumes can not be set at the same time")
    for index, volume in enumerate(raid.hardware_raid_volumes):
        if volume.physical_disks and not volume.controller:
            problems.append(f"'physicalDisks' specified without 'controller' in hardware RAID volume {index}")
        if volume.physical_disks and volume.number_of_physical_disks not in (None, len(volume.physical_disks)):
            problems.append(f"the 'numberOfPhysicalDisks' and number of 'physicalDisks' is not same for volume {index}")
    return problems


def hint_problems(host: BareMetalHost) -> list[str]:
    hints = host.spec.root_device_hints
    if hints and hints.device_name and not re.fullmatch(DEVICE_NAME, hints.device_name):
        return [DEVICE_NAME_MESSAGE]
    return []


def image_problems(host: BareMetalHost) -> list[str]:
    image = host.spec.image
    if not image:
        return []
    problems = []
    if not _is_url(image.url):
        problems.append(f"image URL {redact(image.url)[:200]} is invalid")
    if not image.checksum and image.format is not DiskFormat.LIVE_ISO and not image.url.startswith("oci://"):
        problems.append(CHECKSUM_MESSAGE)
    return problems


def secret_problems(host: BareMetalHost) -> list[str]:
    spec = host.spec
    references = {"userData": spec.user_data, "networkData": spec.network_data, "metaData": spec.meta_data}
    return [
        f"{field}: {CROSS_NAMESPACE_MESSAGE}"
        for field, reference in references.items()
        if reference and reference.namespace not in ("", host.metadata.namespace)
    ]


def power_problems(host: BareMetalHost) -> list[str]:
    if host.spec.disable_power_off and not host.spec.online:
        return ["node can't simultaneously have online set to false and have power off disabled"]
    return []


def _usable_address(host: BareMetalHost) -> BmcAddress | None:
    try:
        return parse_address(host.address)
    except ValueError:
        return None


def _is_url(text: str) -> bool:
    """Whether `text` is an absolute URL or path."""
    try:
        url = urlsplit(text)
        _ = url.port  # Checked when it is read.
    except ValueError:
        return False
    absolute = bool(url.scheme) or text.startswith("/")
    # urlsplit silently drops leading spaces and line breaks.
    return absolute and text.isprintable() and not text.startswith(" ") and " " not in url.netloc
