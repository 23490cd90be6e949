"""A simulated machine's disks, and what the agent's steps do to them."""

import base64
import gzip
import io
from dataclasses import dataclass, field

import pycdlib

from metalshard.bench.sim.messages import Json

GIB = 1 << 30


class StepError(Exception):
    """Its arguments are the type and the details that the agent reports."""


@dataclass(slots=True)
class Disk:
    name: str
    size: int
    serial: str = ""
    content: str = ""
    """The URL of the image on it, or whatever a test put in its first partition."""
    config_drive: str = ""
    members: tuple[str, ...] = ()
    """The disks under a software RAID array."""
    running: bool = True
    """An array that did not start is not listed, but is deleted like any other."""

    @property
    def partition(self) -> str:
        return f"{self.name}p1" if self.name[-1].isdigit() else f"{self.name}1"

    def config_file(self, name: str) -> bytes:
        iso, content = pycdlib.PyCdlib(), io.BytesIO()
        iso.open_fp(io.BytesIO(gzip.decompress(base64.b64decode(self.config_drive))))
        iso.get_file_from_iso_fp(content, rr_path=f"/openstack/latest/{name}")
        return content.getvalue()


@dataclass(slots=True)
class Storage:
    disks: list[Disk]
    history: list[str] = field(default_factory=list)
    """Each change as it begins, such as `write /dev/sda`."""
    udev_lags: bool = False
    """The agent does not notice that a disk is in an array."""

    def __getitem__(self, name: str) -> Disk:
        return {disk.name: disk for disk in self.disks}[name]

    def inventory(self) -> list[Json]:
        return [
            {
                "name": disk.name,
                "size": disk.size,
                "rotational": False,
                "model": "" if disk.members else "Simulated Disk",
                "serial": disk.serial or None,
                "hctl": None if disk.members else f"{slot}:0:0:0",
                "by_path": None if disk.members else f"/dev/disk/by-path/pci-0000:00:{slot + 3:02x}.0-scsi-0:0:0:0",
            }
            for slot, disk in enumerate(self.disks)
            if disk.running
        ]

    def find(self, hint: Json) -> Disk:
        for disk in self.disks:
            if _named(hint, disk.name):
                return disk
        raise StepError("DeviceNotFound", f"No suitable device was found for deployment using these hints {hint}")

    def erase(self, skip: list[Json]) -> None:
        """Wipe each disk unless it is in an array, or both it and its partition are to be skipped."""
        members = {name for disk in self.disks for name in disk.members if not self.udev_lags}
        for disk in self.disks:
            skipped = all(any(_named(hint, name) for hint in skip) for name in (disk.name, disk.partition))
            if disk.running and not skipped and disk.name not in members:
                self.history.append(f"erase {disk.name}")
                disk.content = disk.config_drive = ""

    def delete_arrays(self) -> None:
        self.history += [f"delete {disk.name}" for disk in self.disks if disk.members]
        self.disks = [disk for disk in self.disks if not disk.members]

    def create_arrays(self, volumes: list[Json]) -> None:
        for number, volume in enumerate(sorted(volumes, key=lambda volume: volume["size_gb"] == "MAX")):
            members = [self.find(hint) for hint in volume["physical_disks"]]
            if any(disk.content for disk in members):
                raise StepError("SoftwareRAIDError", "Partitions detected on devices during RAID config")
            size = min(disk.size for disk in members) if volume["size_gb"] == "MAX" else volume["size_gb"] * GIB
            self.history.append(f"create /dev/md{number}")
            self.disks.append(Disk(f"/dev/md{number}", size, members=tuple(disk.name for disk in members)))


def _named(hint: Json, name: str) -> bool:
    """Match the one kind of hint that the operator sends."""
    operator, value = hint["name"].split()
    return bool(value in name if operator == "<in>" else value == name)
