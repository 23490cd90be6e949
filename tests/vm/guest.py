"""A QEMU guest that follows a simulated BMC: it starts and stops with the machine, and boots what the BMC says."""

import shutil
import subprocess
from pathlib import Path

from metalshard.bench.process import Child

TAP, HOST_ADDRESS, LEASED_ADDRESS = "guest0", "192.0.2.1", "192.0.2.10"
OVMF = Path("/usr/share/OVMF")


class Guest:
    """Its disks are sparse scratch files with the serial numbers DISK0, DISK1 and so on."""

    def __init__(self, machine, folder, disks=2, keys_enrolled=False):
        self.machine = machine
        self.disks = [folder / f"disk{number}.raw" for number in range(disks)]
        self._folder = folder
        self._qemu = None
        self._keys = ".ms" if keys_enrolled else ""
        for number, disk in enumerate(self.disks):
            with disk.open("wb") as file:
                file.truncate((5 + number) << 30)
        shutil.copy(OVMF / f"OVMF_VARS_4M{self._keys}.fd", folder / "vars.fd")
        machine.on_boot.append(self._start)
        machine.on_power_off.append(self.stop)

    @property
    def console(self):
        log = self._folder / "console.log"
        return log.read_text(errors="replace") if log.exists() else ""

    def fill(self, number):
        """Give a disk a partition with a file system in it."""
        disk = self.disks[number]
        subprocess.run(["sgdisk", "--new=1:2048:+8M", disk], check=True, capture_output=True)
        mkfs = ["mkfs.vfat", "-F", "12", "--offset=2048", "-n", "USERDATA", disk, "8192"]
        subprocess.run(mkfs, check=True, capture_output=True)

    def head(self, number):
        """The part of a disk that holds its partition table and the start of its first partition."""
        with self.disks[number].open("rb") as file:
            return file.read(2 << 20)

    def stop(self, _=None):
        if self._qemu:
            self._qemu.kill()
            self._qemu = None

    def _start(self, machine):
        booted = machine.booted
        network = booted.medium == "network"
        command = [
            *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-serial", "stdio", "-m", "1536"),
            *("-accel", "tcg", "-machine", f"q35,smm={'on' if self._keys else 'off'}", "-device", "virtio-rng-pci"),
            *("-netdev", f"tap,id=net,ifname={TAP},script=no,downscript=no"),
            *("-device", f"virtio-net-pci,netdev=net,mac={machine.mac},romfile=" + ",bootindex=0" * network),
        ]
        if booted.uefi:
            command += ["-drive", f"if=pflash,format=raw,readonly=on,file={OVMF}/OVMF_CODE_4M{self._keys}.fd"]
            command += ["-drive", f"if=pflash,format=raw,file={self._folder}/vars.fd"]
            command += ["-global", "driver=cfi.pflash01,property=secure,value=on"] * bool(self._keys)
        for number, disk in enumerate(self.disks):
            command += _scsi(f"disk{number}", f"format=raw,cache=unsafe,file={disk}", f"scsi-hd,serial=DISK{number}")
        if booted.medium == "cd":
            remote = f"file.driver=https,file.url={booted.url},file.sslverify=off,file.readahead=1M,file.timeout=120"
            command += _scsi("cd", f"format=raw,readonly=on,{remote}", "scsi-cd,bootindex=0")
        self._qemu = Child("QEMU", command, self._folder / "console.log")


def _scsi(name, drive, device):
    """OVMF sees only the first device of a controller, so each gets its own."""
    controller = ["-device", f"virtio-scsi-pci,id={name}-bus"]
    return [*controller, "-drive", f"if=none,id={name},{drive}", "-device", f"{device},drive={name},bus={name}-bus.0"]
