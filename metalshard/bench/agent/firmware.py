"""Loads an agent as firmware and a boot loader would: from an ISO read by ranges, or by an iPXE script."""

import asyncio
import re
import shlex
import ssl
from dataclasses import dataclass

import aiohttp

from metalshard.bench.errors import LabError

_SECTOR = 2048
_DIRECTORIES = 64 * _SECTOR
_CA_TAIL = 1 << 20
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----\n", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Loaded:
    arguments: dict[str, str]
    trust: ssl.SSLContext | bool
    """The CAs in the initramfs, or False to verify nothing."""
    network_data: bytes = b""


class Firmware:
    """Shared by a fleet. Like most BMCs, it does not verify the server of its media."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._trust: dict[tuple[str, int], ssl.SSLContext] = {}
        self._reading_trust = asyncio.Lock()

    async def from_iso(self, url: str) -> Loaded | None:
        """Return None for an ISO that holds no agent."""
        head = await self._read(url, range(_DIRECTORIES))
        config, initramfs, network = (
            _find(head, path) for path in ("boot/grub/grub.cfg", "boot/initramfs", "openstack/latest/network_data.json")
        )
        if not (config and initramfs and network):
            return None
        arguments = _arguments((await self._read(url, config)).decode(), "linux")
        return Loaded(arguments, await self._cas(url, initramfs), (await self._read(url, network)).strip())

    async def from_network(self, entry: str, mac: str) -> Loaded | None:
        """Return None if the server has no script for this MAC."""
        async with self._session.get(f"{entry.rpartition('/')[0]}/ipxe/{mac.replace(':', '-')}") as response:
            if not response.ok:
                return None
            script = await response.text()
        url = script.partition("\ninitrd ")[2].split()[0]
        async with self._session.head(url, raise_for_status=True) as response:
            return Loaded(_arguments(script, "kernel"), await self._cas(url, range(response.content_length or 0)))

    async def _cas(self, url: str, initramfs: range) -> ssl.SSLContext:
        """Loading some 150 CAs costs more than the rest of a boot, so each initramfs is read once."""
        key = url.split("/")[2], len(initramfs)
        async with self._reading_trust:
            if key not in self._trust:
                found = _CERTIFICATE.findall(await self._read(url, initramfs[-_CA_TAIL:]))
                self._trust[key] = ssl.create_default_context(cadata=b"".join(found).decode())
        return self._trust[key]

    async def _read(self, url: str, span: range) -> bytes:
        async with self._session.get(url, headers={"Range": f"bytes={span.start}-{span.stop - 1}"}, ssl=False) as reply:
            if reply.status != 206:
                raise LabError(f"a range of the boot media was answered with HTTP {reply.status}")
            return await reply.read()


def _arguments(script: str, command: str) -> dict[str, str]:
    line = next(line for line in script.splitlines() if line.startswith(command))
    return dict(word.partition("=")[::2] for word in shlex.split(line)[2:])


def _find(head: bytes, path: str) -> range | None:
    """Follow a path through the Joliet directories of an ISO."""
    descriptors = (head[start:][:_SECTOR] for start in range(16 * _SECTOR, 20 * _SECTOR, _SECTOR))
    joliet = next((found for found in descriptors if found.startswith(b"\x02CD001")), None)
    span = _extent(joliet[156:]) if joliet else None
    for name in path.split("/"):
        records, span = head[span.start : span.stop] if span else b"", None
        while records and records[0] and not span:
            if records[33 : 33 + records[32]] == name.encode("utf-16-be"):
                span = _extent(records)
            records = records[records[0] :]
    return span


def _extent(record: bytes) -> range:
    start = int.from_bytes(record[2:6], "little") * _SECTOR
    return range(start, start + int.from_bytes(record[10:14], "little"))
