"""BMC addresses and MAC addresses, brought to one spelling so that they can be compared.

An address may hold a password. Nothing returned or raised here repeats its user info.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from ipaddress import IPv6Address

from metalshard.crds.images import ImageFormat


class BootMethod(Enum):
    IPXE = "iPXE"
    VIRTUAL_MEDIA = "virtual media"
    UEFI_HTTP = "UEFI HTTP"


@dataclass(frozen=True, slots=True)
class Driver:
    boot_method: BootMethod
    needs_mac: bool
    redfish: bool = True
    dell: bool = False


DRIVERS = {
    "redfish": Driver(BootMethod.IPXE, needs_mac=True),
    "ilo5-redfish": Driver(BootMethod.IPXE, needs_mac=True),
    "idrac-redfish": Driver(BootMethod.IPXE, needs_mac=True, dell=True),
    "redfish-virtualmedia": Driver(BootMethod.VIRTUAL_MEDIA, needs_mac=False),
    "ilo5-virtualmedia": Driver(BootMethod.VIRTUAL_MEDIA, needs_mac=False),
    "idrac-virtualmedia": Driver(BootMethod.VIRTUAL_MEDIA, needs_mac=False, dell=True),
    "redfish-uefihttp": Driver(BootMethod.UEFI_HTTP, needs_mac=True),
    "ipmi": Driver(BootMethod.IPXE, needs_mac=False, redfish=False),
    "libvirt": Driver(BootMethod.IPXE, needs_mac=True, redfish=False),
}
SCHEMES = {
    name + transport: name
    for name, driver in DRIVERS.items()
    for transport in (("", "+http", "+https") if driver.redfish else ("",))
}

# The admission rules use these two as well, so they keep to what RE2 and Python read alike.
SCHEME = "[A-Za-z][A-Za-z0-9+.-]*"
MAC = "(?i:([0-9a-f]{2}:){5}(([0-9a-f]{2}:){2}|([0-9a-f]{2}:){14})?[0-9a-f]{2})"
"""Six octets, or the 8 and 20 of EUI-64 and InfiniBand."""

_DNS_LABEL = "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?"
_PARTS = re.compile(rf"(?:(?P<scheme>{SCHEME}):(?://)?)?(?:[^/?#]*@)?(?P<endpoint>[^/?#]*)(?P<path>[^?#]*)")
_ENDPOINT = re.compile(r"(?P<host>.*?)(?::(?P<port>[0-9]*))?", re.DOTALL)
_IPMI_PORT = 623
_LONGEST_ADDRESS = 2048


@dataclass(frozen=True, slots=True)
class BmcAddress:
    driver: str
    """A key of `DRIVERS`."""
    boot_method: BootMethod
    tls: bool
    host: str
    """In lower case. An IPv6 address is compressed and has no brackets."""
    port: int
    path: str
    """The system's path as written, or empty when the BMC's only system is meant."""

    @property
    def endpoint(self) -> str:
        """`host:port`, the same for every spelling of one BMC's address."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def origin(self) -> str:
        """The URL of a Redfish BMC, with no path and no default port."""
        if self.tls:
            return f"https://{self.endpoint.removesuffix(':443')}"
        return f"http://{self.endpoint.removesuffix(':80')}"

    @property
    def redfish(self) -> bool:
        return DRIVERS[self.driver].redfish

    @property
    def dell(self) -> bool:
        return DRIVERS[self.driver].dell

    @property
    def needs_mac(self) -> bool:
        """Whether `bootMACAddress` is required even with inspection enabled."""
        return DRIVERS[self.driver].needs_mac

    @property
    def accept_formats(self) -> tuple[ImageFormat, ...]:
        return (ImageFormat.INITRD,) if self.boot_method is BootMethod.IPXE else (ImageFormat.ISO, ImageFormat.INITRD)


@lru_cache(maxsize=1 << 14)  # More than a worker should have hosts, or a round of polls would never hit it.
def parse_address(address: str) -> BmcAddress:
    """Read `spec.bmc.address`, or raise a ValueError whose message is fit for the host's status."""
    if len(address) > _LONGEST_ADDRESS:
        raise ValueError(f"BMC address is longer than {_LONGEST_ADDRESS} characters")
    parts = _PARTS.match(address)
    assert parts  # Every part is optional.
    scheme = (parts["scheme"] or "ipmi").lower()
    if scheme not in SCHEMES:
        shown = redact(address)
        # In `user:password@host`, what looks like a scheme is the user's name.
        raise ValueError(f"Unknown BMC type '{scheme if shown.lower().startswith(scheme) else ''}' for address {shown}")
    if "@" in address[parts.end("endpoint") :] and ":" in address[parts.end("scheme") + 1 : parts.end("endpoint")]:
        # A password with a slash in it would be taken for a port and a path.
        raise ValueError(f"BMC address {redact(address)} is invalid: move the user name and password to the Secret")
    if not address.isprintable():
        raise ValueError("BMC address is invalid: it holds a line break or another control character")

    name = SCHEMES[scheme]
    driver = DRIVERS[name]
    tls = driver.redfish and not scheme.endswith("+http")
    endpoint = _ENDPOINT.fullmatch(parts["endpoint"])
    assert endpoint
    host = _normalise_host(endpoint["host"])
    if host is None:
        shown = "" if "@" in address[parts.end("endpoint") :] else endpoint["host"]
        raise ValueError(f"BMC address hostname/IP : [{shown}] is invalid")
    port = int(endpoint["port"] or (443 if tls else 80 if driver.redfish else _IPMI_PORT))
    if not 0 < port < 65536:
        raise ValueError(f"BMC address port {port} is invalid")
    # One leading slash, since a URL library would read `//name` as another host.
    path = "" if parts["path"].strip("/") in ("", "redfish/v1") else "/" + parts["path"].lstrip("/")
    return BmcAddress(name, driver.boot_method, tls, host, port, path)


def _normalise_host(host: str) -> str | None:
    if re.fullmatch(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*", host):
        return host.lower()
    if re.fullmatch(r"\[[0-9A-Fa-f:.]+\]", host):
        with suppress(ValueError):
            ip = IPv6Address(host[1:-1])
            return str(ip.ipv4_mapped or ip)
    return None


def redact(url: str) -> str:
    """Drop whatever could be the user info, query or fragment of a URL, however malformed it is."""
    scheme = re.match(rf"{SCHEME}://|", url)
    assert scheme
    location, *after = re.split("[?#]", url[scheme.end() :], maxsplit=1)
    # With an @ after the ?, there is no telling a password from a query.
    return scheme[0] + ("..." if "@" in "".join(after) else location.rpartition("@")[2])


def normalise_mac(text: str) -> str:
    """Return a MAC address in lower case with colons, or "" if `text` is not one.

    BMCs also separate the digits with hyphens or dots, or not at all.
    """
    digits = re.sub("[:.-]", "", text.strip()).lower()
    return bytes.fromhex(digits).hex(":") if re.fullmatch("[0-9a-f]{12}", digits) else ""
