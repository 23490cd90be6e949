"""`status.provisioning.ID`: a version 8 UUID that identifies the machine, however its BMC is addressed.

It holds digests of the system's UUID (48 bits), path (32 bits, less the UUID's own marks) and serial (48 bits).
A BMC that has only just started may lack the first or the last, so these are compared apart, and zero when unknown.
"""

import hashlib
from uuid import UUID

_UNKNOWN = bytes(6)
_VERSION = 8


def fingerprint(system_uuid: str, serial: str, path: str, bmc: str) -> str:
    # Machines that state no identity are told apart by their BMC, or all of one model would be the same machine.
    place = bytearray(_digest(path if system_uuid or serial else f"{bmc} {path}", 4))
    place[0], place[2] = _VERSION << 4 | place[0] & 0x0F, 0x80 | place[2] & 0x3F
    return str(UUID(bytes=_digest(system_uuid.lower(), 6) + place + _digest(serial, 6)))


def parse(provisioning_id: str) -> UUID | None:
    """Return None unless the ID is derived from the machine, as ours are. Ironic's are random."""
    try:
        parsed = UUID(provisioning_id)
    except ValueError:
        return None
    return parsed if parsed.version == _VERSION else None


def completed(known: str, seen: str) -> str | None:
    """Return what is known of the machine after this reading, or None if the reading is of another machine."""
    if known == seen or (old := parse(known)) is None or (new := parse(seen)) is None:
        return seen
    if new.bytes[:6] == new.bytes[10:] == _UNKNOWN:
        return known
    ends = [{each.bytes[part] for each in (old, new)} - {_UNKNOWN} for part in (slice(6), slice(10, None))]
    if any(len(digests) > 1 for digests in ends):
        return None
    first, last = (next(iter(digests), _UNKNOWN) for digests in ends)
    return str(UUID(bytes=first + new.bytes[6:10] + last))


def _digest(text: str, size: int) -> bytes:
    return hashlib.blake2b(text.encode(), digest_size=size).digest() if text else bytes(size)
