"""Builds what the guests boot: a Debian ramdisk around the stock agent, boot loaders, and an image to deploy.

Everything is installed from Debian and PyPI into the user's cache folder, and built again when this file changes.
"""

import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

AGENT = "ironic-python-agent==13.0.0"
SUITE, PYTHON = "bookworm", "3.11"
RAMDISK_PACKAGES = """
    base-files base-passwd bsdextrautils busybox ca-certificates coreutils dash dmidecode dosfstools e2fsprogs
    efibootmgr fdisk gdisk grep hdparm iproute2 kmod libc-bin lshw mdadm mount parted procps psmisc python3
    qemu-utils sed udev util-linux util-linux-extra
"""
BOOT_PACKAGES = "busybox-static grub-efi-amd64-signed grub-common grub-pc-bin linux-image-amd64 shim-signed"
MODULES = """
    virtio_pci virtio_net virtio_scsi virtio_rng sd_mod sr_mod isofs vfat nls_cp437 nls_ascii nls_utf8 efivarfs raid1
"""
BOOTED, READ = "DEPLOYED IMAGE BOOTED", "DEPLOYED IMAGE READ:"

# The agent's address comes from DHCP, unless its CD has network data.
RAMDISK_INIT = """#!/bin/sh
export PATH=/usr/sbin:/usr/bin:/opt/agent/bin:/opt/busybox
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev; mount -t tmpfs run /run
modprobe -qa MODULES
mount -t efivarfs efivarfs /sys/firmware/efi/efivars 2>/dev/null
/lib/systemd/systemd-udevd --daemon; udevadm trigger --action=add; udevadm settle
hostname ramdisk; ip link set lo up; ip link set eth0 up
if mount -r /dev/disk/by-label/config-2 /mnt 2>/dev/null; then
    address=$(sed -n 's/.*"ip_address": *"\\([^"]*\\)".*/\\1/p' /mnt/openstack/latest/network_data.json)
    umount /mnt
fi
if [ -n "$address" ]; then ip address add "$address/24" dev eth0; else udhcpc -q -s /etc/udhcpc; fi
while :; do python3 /opt/agent/bin/ironic-python-agent --config-dir /etc/ironic-python-agent.d; done
"""
UDHCPC = '#!/bin/sh\n[ "$1" != bound ] || ip address add "$ip/24" dev "$interface"\n'
TARGET_INIT = f"""#!/busybox sh
/busybox mkdir -p /bin /dev /mnt; /busybox --install -s /bin; export PATH=/bin
mount -t devtmpfs dev /dev; echo {BOOTED}
for module in /modules/*; do insmod $module; done
while :; do
    for partition in /dev/sd?[0-9]; do
        mount -r -t iso9660 $partition /mnt 2>/dev/null || continue
        echo "{READ} $(cat /mnt/openstack/latest/user_data)"
        sleep 1d
    done
    sleep 1
done
"""


@dataclass(frozen=True)
class Images:
    folder: Path

    kernel = property(lambda self: self.folder / "kernel")
    initramfs = property(lambda self: self.folder / "initramfs")
    esp = property(lambda self: self.folder / "esp.img")
    bios_loader = property(lambda self: self.folder / "eltorito.img")
    raw = property(lambda self: self.folder / "os.raw")
    qcow2 = property(lambda self: self.folder / "os.qcow2")


def build() -> Images:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "metalshard" / "vm"
    done = cache / hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    if not done.exists():
        shutil.rmtree(cache, ignore_errors=True)
        work, out = cache / "work", Images(cache / "out")
        work.mkdir(parents=True)
        out.folder.mkdir()
        boot = _unpack(BOOT_PACKAGES, work / "boot")
        shutil.copy(next(boot.glob("boot/vmlinuz-*")), out.kernel)
        _ramdisk(_unpack(RAMDISK_PACKAGES, work / "ramdisk"), boot, out)
        _loaders(boot, out)
        _target(work / "target", boot, out)
        shutil.rmtree(work)
        out.folder.rename(done)
    return Images(done)


def _run(*command, **options):
    result = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, f"{command}: {result.stderr}"
    return result.stdout


def _unpack(packages, root):
    """Unpack packages and what they depend on. Running none of their scripts saves a minute."""
    _run(
        "mmdebstrap",
        "--variant=extract",
        "--hook-dir=/usr/share/mmdebstrap/hooks/merged-usr",
        "--include=" + ",".join(packages.split()),
        SUITE,
        root,
    )
    return root


def _script(path, text):
    path.write_text(text)
    path.chmod(0o755)


def _modules(boot, names):
    """Return the files of these modules and of those that they need, in the order to load them."""
    version = next(boot.glob("lib/modules/*")).name
    _run("depmod", "-b", boot, version)
    lines = _run("modprobe", "-d", boot, "-S", version, "--show-depends", "-a", *names.split()).splitlines()
    return list(dict.fromkeys(Path(line.split()[1]) for line in lines if line.startswith("insmod")))


def _pack(root, archive):
    _run("sh", "-c", 'find . | cpio -o -H newc --quiet | zstd -q -T0 -o "$0"', archive, cwd=root)


def _ramdisk(root, boot, out):
    modules = next(boot.glob("lib/modules/*"))
    for file in [*_modules(boot, MODULES), *modules.glob("modules.*")]:
        copy = root / file.relative_to(boot)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)
    agent = root / "opt/agent"
    uv = (sys.executable, "-m", "uv", "pip", "install", "--quiet", "--link-mode=copy", "--target", agent)
    _run(*uv, "--python-version", PYTHON, "--python-platform", "x86_64-manylinux_2_36", AGENT)
    (root / "usr/lib/python3/dist-packages").mkdir(parents=True, exist_ok=True)
    (root / "usr/lib/python3/dist-packages/agent.pth").write_text("/opt/agent\n")
    for unused in (*agent.glob("*/tests"), *(root / "usr/share" / name for name in ("doc", "man", "locale", "info"))):
        shutil.rmtree(unused, ignore_errors=True)
    for folder in ("etc/ironic-python-agent.d", "opt/busybox", "mnt", "proc", "sys", "run", "tmp"):
        (root / folder).mkdir(exist_ok=True)
    for name in ("passwd", "group"):
        shutil.copy(root / f"usr/share/base-passwd/{name}.master", root / "etc" / name)
    (root / "etc/hosts").write_text("127.0.0.1 localhost ramdisk\n")
    _run("chroot", root, "ldconfig")
    _run("chroot", root, "/bin/busybox", "--install", "-s", "/opt/busybox")
    _run("chroot", root, "python3", "-m", "compileall", "-qq", "/opt/agent", f"/usr/lib/python{PYTHON}")
    _script(root / "etc/udhcpc", UDHCPC)
    _script(root / "init", RAMDISK_INIT.replace("MODULES", " ".join(MODULES.split())))
    _pack(root, out.initramfs)


def _fat(image, megabytes, files):
    _run("mkfs.vfat", "-C", image, megabytes * 1024)
    _run("mmd", "-i", image, "::EFI", "::EFI/BOOT", "::EFI/debian")
    for name, source in files.items():
        _run("mcopy", "-i", image, source, f"::{name}")


def _signed(boot, grub):
    return {
        "EFI/BOOT/BOOTX64.EFI": boot / "usr/lib/shim/shimx64.efi.signed",
        "EFI/BOOT/grubx64.efi": boot / f"usr/lib/grub/x86_64-efi-signed/{grub}.efi.signed",
    }


def _loaders(boot, out):
    """Make the two boot loader images as docs/provisioning.md does."""
    _fat(out.esp, 8, _signed(boot, "gcdx64"))
    mkimage = ("grub-mkimage", "-O", "i386-pc-eltorito", "-p", "/boot/grub", "-o", "/eltorito.img")
    _run("chroot", boot, *mkimage, "biosdisk", "iso9660", "normal", "linux")
    shutil.move(boot / "eltorito.img", out.bios_loader)


def _target(work, boot, out):
    """Make a disk image with one EFI partition, whose system prints its user data."""
    root = work / "root"
    (root / "modules").mkdir(parents=True)
    for order, file in enumerate(_modules(boot, "virtio_pci virtio_scsi sd_mod isofs")):
        shutil.copy(file, root / "modules" / f"{order:02}.ko")
    shutil.copy(boot / "bin/busybox", root / "busybox")
    _script(root / "init", TARGET_INIT)
    _pack(root, work / "initramfs")
    (work / "grub.cfg").write_text("linux /kernel console=ttyS0 quiet\ninitrd /initramfs\nboot\n")
    files = {"kernel": out.kernel, "initramfs": work / "initramfs", "EFI/debian/grub.cfg": work / "grub.cfg"}
    _fat(work / "esp", 22, _signed(boot, "grubx64") | files)
    mebibyte = bytes(1 << 20)
    out.raw.write_bytes(mebibyte + (work / "esp").read_bytes() + mebibyte)
    _run("sgdisk", "--new=1:2048:+22M", "--typecode=1:ef00", out.raw)
    _run("qemu-img", "convert", "-O", "qcow2", out.raw, out.qcow2)
