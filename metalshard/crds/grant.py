"""How a worker asks a fleet-wide question, and how the leader answers it.

Each annotation has one writer, a version and the host's UID. One that names another UID was copied, and grants nothing.
"""

import hashlib
from enum import StrEnum
from typing import Literal

import msgspec


class Verdict(StrEnum):
    GRANTED = "granted"
    """The machine is this host's."""
    CONTESTED = "contested"
    """Another host may name this machine. Log in, record `goodCredentials` and `provisioning.ID`, and wait."""
    REFUSED = "refused"
    """Another host has the machine."""


class Permit(StrEnum):
    TAKEDOWN = "takedown"
    """To take a deployed host down. Spent when it is granted."""
    FLASH = "flash"
    """To flash firmware. Held until the worker withdraws the request."""


class Request(msgspec.Struct, frozen=True):
    permit: Permit
    id: str
    """New for each request, so that an old answer cannot serve again."""


class Asking(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """The part of the worker's record that the leader reads."""

    v: Literal[1]
    uid: str
    request: Request | None = None


class Grant(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    v: Literal[1]
    uid: str
    claim: str
    """The `claim_of` that the verdict is about. After an edit it no longer matches, and the worker waits."""
    verdict: Verdict
    reason: str = ""
    """Why the claim is refused, for `errorMessage`."""
    permitted: str = ""
    """The ID of the last request that was granted."""
    withheld: str = ""
    """Why the current request has to wait."""


def claim_of(address: str, boot_mac: str) -> str:
    """Name what a host lays claim to, from `spec.bmc.address` and `spec.bootMACAddress` as written."""
    return hashlib.blake2b(f"{address} {boot_mac.lower()}".encode(), digest_size=8).hexdigest()
