"""The agent's ISO for one kernel and initramfs, with room reserved for what differs from boot to boot.

A host's ISO is never stored. It is the template with two small files laid over their reserved ranges, so its size
never changes, and every pod that has the same parts serves it with the same layout.
"""

import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from metalshard.worker.media.iso import Iso

# With this label and publisher, and `ir_pub_id`, upstream's ramdisk takes its network configuration from the CD.
LABEL = "config-2"
PUBLISHER = "metalshard"
KERNEL = "/boot/kernel"
INITRAMFS = "/boot/initramfs"
GRUB_CONFIG = "/boot/grub/grub.cfg"
NETWORK_DATA = "/openstack/latest/network_data.json"
RESERVED = {GRUB_CONFIG: 16 << 10, NETWORK_DATA: 64 << 10}

_CA_FILE = "etc/ironic-python-agent/metalshard-ca.crt"
_AGENT_CONFIG = f"[DEFAULT]\ncafile = /{_CA_FILE}\ninsecure = false\n"
# Where the signed builds of GRUB look for their configuration. Debian's and Ubuntu's find the CD by /.disk/info.
_GRUB_HOMES = ("/EFI/BOOT", "/EFI/centos", "/EFI/redhat", "/EFI/fedora", "/EFI/debian", "/EFI/ubuntu")
_GRUB_POINTER = f"search --no-floppy --set=root --file {KERNEL}\nconfigfile {GRUB_CONFIG}\n"

Segment = bytes | range
"""Private bytes, or a range of the template."""


@dataclass(frozen=True, slots=True)
class Template:
    file: BinaryIO
    """It has no name, so it goes when its last reader does."""
    size: int
    spans: Mapping[str, range]

    def overlay(self, files: Mapping[str, bytes]) -> list[Segment]:
        """Return the whole ISO with these contents, each of which fits, in its reserved files."""
        segments: list[Segment] = []
        position = 0
        for path in sorted(files, key=lambda path: self.spans[path].start):
            span = self.spans[path]
            assert len(files[path]) <= len(span)
            segments += [range(position, span.start), files[path].ljust(len(span), b"\n")]
            position = span.stop
        return [*segments, range(position, self.size)]


def cut(segments: list[Segment], start: int, stop: int) -> Iterator[Segment]:
    """Yield the part of these segments from `start` up to `stop`."""
    for segment in segments:
        if part := segment[max(start, 0) : max(stop, 0)]:
            yield part
        start -= len(segment)
        stop -= len(segment)


def build(kernel: Path, initramfs: Path, esp: Path | None, bios_loader: Path | None, cas: str) -> Template:
    """Write a template. This blocks for seconds, and appends the agent's CAs to `initramfs`."""
    with initramfs.open("ab") as file:
        # The kernel unpacks one archive after another, each from a multiple of four bytes.
        file.write(bytes(-file.tell() % 4))
        file.write(_cpio({_CA_FILE: cas, "etc/ironic-python-agent.d/metalshard.conf": _AGENT_CONFIG}))
    iso = Iso(LABEL, PUBLISHER)
    iso.add(KERNEL, kernel)
    iso.add(INITRAMFS, initramfs)
    for path, size in RESERVED.items():
        iso.add(path, b"\n" * size)
    iso.add("/openstack/latest/meta_data.json", b"{}")
    iso.add("/.disk/info", b"metalshard agent\n")
    for home in _GRUB_HOMES:
        iso.add(f"{home}/grub.cfg", _GRUB_POINTER.encode())
    for path, loader in (("/boot/bios.img", bios_loader), ("/boot/esp.img", esp)):
        if loader:
            iso.add(path, loader)
            iso.boot_from(path, uefi=loader is esp)
    image = tempfile.TemporaryFile()  # noqa: SIM115
    iso.write(image)
    image.flush()
    return Template(image, image.seek(0, 2), {path: iso.span(path) for path in (KERNEL, INITRAMFS, *RESERVED)})


def _cpio(files: Mapping[str, str]) -> bytes:
    """Pack files, each under its own folder, in the `newc` format."""
    entries = [(str(Path(name).parent), 0o40755, b"") for name in files]
    entries += [(name, 0o100644, text.encode()) for name, text in files.items()]
    archive = bytearray()
    for inode, (name, mode, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")], 1):
        header = (inode, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
        for part in (b"070701" + b"".join(b"%08X" % number for number in header) + name.encode() + b"\0", data):
            archive += part
            archive += bytes(-len(archive) % 4)
    return bytes(archive)
