"""Short names for values that the record must recognise again, but is not to hold."""

import hashlib

import msgspec


def digest(value: object) -> str:
    return hashlib.blake2b(msgspec.json.encode(value, order="sorted"), digest_size=8).hexdigest()
