"""What a pod's processes tell each other, through memory that they share across the fork.

There are no locks and no queues, so a process may die or stop at any instruction without holding up another.
"""

import mmap
import struct
import zlib
from typing import Generic, TypeVar

import msgspec

V = TypeVar("V")

BEAT_SECONDS = 0.25
_HEADER = struct.Struct("II")


class Cell(Generic[V]):
    """One value with one writer. A reader that catches it half written keeps the value that it read last."""

    def __init__(self, model: type[V], initial: V, size: int = 1 << 16) -> None:
        self._memory = mmap.mmap(-1, size)  # Pages cost nothing until they are written.
        self._decoder = msgspec.msgpack.Decoder(model)
        self._last = initial

    def write(self, value: V) -> None:
        data = msgspec.msgpack.encode(value)
        self._memory[: _HEADER.size + len(data)] = _HEADER.pack(len(data), zlib.crc32(data)) + data

    def read(self) -> V:
        length, checksum = _HEADER.unpack_from(self._memory)
        data = self._memory[_HEADER.size : _HEADER.size + length]
        if data and zlib.crc32(data) == checksum:
            self._last = self._decoder.decode(data)
        return self._last


class Pulse(msgspec.Struct, frozen=True):
    at: float = 0.0
    """When the process's event loop last ran; 0 while there is no process."""
    ready: bool = False


class Snapshot(msgspec.Struct, frozen=True):
    scrape: int = 0
    text: str = ""


class Slot:
    """A role in the pod, which outlives the processes that fill it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.pulse = Cell(Pulse, Pulse())
        self.metrics = Cell(Snapshot, Snapshot(), size=16 << 20)


class Pod:
    def __init__(self, names: list[str]) -> None:
        self.slots = {name: Slot(name) for name in names}
        self.hold = Cell(str, "starting")
        """From the leader process: why hosts must be left alone."""
        self.scrape = Cell(int, 0)
        """From the leader process: a new number asks everyone for their metrics."""
        self.reaped = Cell(list[str], [])
        """From the supervisor: the Lease holders that it knows to be dead."""
