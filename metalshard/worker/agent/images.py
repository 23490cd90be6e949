"""Checks a host's image and checksum before any disk is wiped.

Whoever writes a host chooses these URLs, and may also play its agent. So nothing that is fetched here is passed on,
to the host's status or to the agent, but for the names of a format and of an algorithm.
"""

import re

import aiohttp

from metalshard.crds.address import redact
from metalshard.crds.deployment import ChecksumType, Image
from metalshard.worker.agent.values import CheckedImage
from metalshard.worker.faults import Standing
from metalshard.worker.media.web import fetch, is_web_url, read_up_to

MAX_CHECKSUM_FILE = 1 << 20
CHECK_SECONDS = 30
_SECTOR = 512
_ALGORITHMS = {32: "md5", 64: "sha256", 128: "sha512"}
_DIGEST = "[0-9a-fA-F]{128}|[0-9a-fA-F]{64}|[0-9a-fA-F]{32}"
_SIGNATURES = {"qcow2": (0, b"QFI\xfb"), "vmdk": (0, b"KDMV"), "vdi": (64, b"\x7f\x10\xda\xbe")}
_COMPRESSED = (b"\x1f\x8b", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh", b"PK\x03\x04")


def as_given(image: Image) -> CheckedImage:
    """Check what can be checked without a request."""
    if not is_web_url(image.url):
        raise Standing(f"The image URL {redact(image.url)} must start with http:// or https://")
    if is_web_url(image.checksum):
        return CheckedImage(image.url, image.format or "", _declared(image), image.checksum)
    digest = image.checksum.strip().lower()
    if not re.fullmatch(_DIGEST, digest):
        raise Standing("image.checksum must be an MD5, SHA-256 or SHA-512 digest in hex, or an http(s) URL")
    return CheckedImage(image.url, image.format or "", _algorithm(image, digest), digest)


async def check(session: aiohttp.ClientSession, image: Image) -> CheckedImage:
    given = as_given(image)
    algorithm = given.algorithm
    if is_web_url(given.checksum):
        async with fetch(session, given.checksum, "checksum file", CHECK_SECONDS) as response:
            listing = await read_up_to(response, MAX_CHECKSUM_FILE + 1)
        if len(listing) > MAX_CHECKSUM_FILE:
            raise Standing(f"The checksum file {redact(given.checksum)} is larger than 1 MiB")
        algorithm = _algorithm(image, digest_in(listing.decode(errors="replace"), image))
    # The agent asks for the whole file too, and not every server takes HEAD or Range.
    async with fetch(session, image.url, "image", CHECK_SECONDS) as response:
        first = await read_up_to(response, _SECTOR)
    return CheckedImage(image.url, format_of(first, image), algorithm, given.checksum)


def format_of(first: bytes, image: Image) -> str:
    """Tell the format from the first sector, and refuse what the agent would only refuse after cleaning."""
    what = f"The image {redact(image.url)}"
    found = next((name for name, (at, magic) in _SIGNATURES.items() if first[at:].startswith(magic)), "raw")
    if found == "raw" and first.startswith(_COMPRESSED):
        raise Standing(f"{what} is compressed: serve it unpacked, or as qcow2")
    if found == "raw" and first[_SECTOR - 2 :] != b"\x55\xaa":
        raise Standing(f"{what} is not qcow2, vdi, vmdk, or a raw disk with a partition table")
    if found == "qcow2" and any(first[8:16]):
        raise Standing(f"{what} depends on a backing file: flatten it with qemu-img convert")
    if image.format and image.format != found:
        raise Standing(f"{what} is {found}, but image.format says {image.format}")
    return found


def digest_in(listing: str, image: Image) -> str:
    """Find the digest that the agent will take from a checksum file."""
    name = re.split("[?#]", image.url)[0].rpartition("/")[2]
    lines = [line.strip() for line in listing.splitlines() if line.strip()]
    if len(lines) == 1 and " " not in lines[0]:
        found = re.fullmatch(f"({_DIGEST})", lines[0])
    else:
        named = re.compile(rf"\s\*?{re.escape(name)}$|\s\({re.escape(name)}\)\s")
        entries = (line for line in lines if not line.startswith("#") and named.search(line))
        found = next(filter(None, (re.search(rf"^({_DIGEST})\s|\s({_DIGEST})$", line) for line in entries)), None)
    what = f"The checksum file {redact(image.checksum)}"
    if not found:
        raise Standing(f"{what} has no digest for the image's file name")
    digest = found[0].strip()
    if digest != digest.lower():
        raise Standing(f"{what} is in upper case, which the agent refuses: put the digest itself in image.checksum")
    return digest


def _declared(image: Image) -> str:
    return "" if image.checksum_type in (None, ChecksumType.AUTO) else str(image.checksum_type)


def _algorithm(image: Image, digest: str) -> str:
    found = _ALGORITHMS[len(digest)]
    if _declared(image) not in ("", found):
        raise Standing(f"The image's checksum is {found}, but image.checksumType says {image.checksum_type}")
    return found
