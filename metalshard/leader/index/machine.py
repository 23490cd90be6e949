"""One spelling for each way in which a host names its machine."""

import posixpath
import sys
from typing import NamedTuple
from urllib.parse import unquote

from metalshard.crds import fingerprint
from metalshard.crds.address import parse_address

_WEB_PORTS = (80, 443)
_ABOVE_ANY_SYSTEM = ("", "redfish", "redfish/v1", "redfish/v1/systems")


class System(NamedTuple):
    host: str
    port: int
    """0 for either of the web's ports, on which one BMC answers."""
    path: str
    """Empty if the BMC is left to say, which may then be any of its systems."""

    def overlaps(self, other: "System") -> bool:
        """Tell whether the two are one system, if their hosts are one BMC."""
        return self.port == other.port and (self.path == other.path or not self.path or not other.path)


def system_of(address: str) -> System | None:
    try:
        bmc = parse_address(address)
    except ValueError:
        return None
    path = posixpath.normpath("/" + unquote(bmc.path).lower()).strip("/")
    return System(
        bmc.host,
        0 if bmc.port in _WEB_PORTS else bmc.port,
        "" if path in _ABOVE_ANY_SYSTEM else sys.intern(path),
    )


def fingerprint_of(provisioning_id: str) -> int:
    """Return 0 unless the ID is derived from the machine."""
    return parsed.int if (parsed := fingerprint.parse(provisioning_id)) else 0
