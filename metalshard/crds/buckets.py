"""Which bucket a host is in. Buckets are stored in labels, so the hash must never change."""

import hashlib

from metalshard.crds.address import parse_address
from metalshard.crds.meta import Key

BUCKETS = 256


def bucket_of(key: Key, address: str) -> int:
    """Hash the BMC's host and port, so that one worker speaks to it, or the host's name while it has no usable BMC."""
    try:
        identity = parse_address(address).endpoint
    except ValueError:
        identity = str(key)
    return hashlib.sha256(identity.encode()).digest()[0]
