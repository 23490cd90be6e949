"""The programs that the lab runs: pinned conda-forge builds, fetched on first use, or the user's own."""

import asyncio
import hashlib
import os
import platform
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path
from rattler import Channel, Client
from rattler.package_streaming import download_to_path, extract

from metalshard.bench.errors import LabError

FOLDER_VARIABLE = "METALSHARD_LAB_BINARIES"
PLATFORM = "linux-64"


@dataclass(frozen=True, slots=True)
class Package:
    file: str
    sha256: str
    programs: tuple[str, ...]


PACKAGES = (
    Package(
        "kubernetes-server-1.34.3-h6950dcc_0.conda",
        "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
        ("kube-apiserver", "kube-controller-manager", "kube-scheduler"),
    ),
    Package(
        "kubernetes-client-1.34.3-h6950dcc_0.conda",
        "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
        ("kubectl",),
    ),
    Package(
        "kubernetes-node-1.34.3-h6950dcc_0.conda",
        "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
        ("kubelet", "kube-proxy"),
    ),
    Package(
        "etcd-3.4.16-ha8f183a_0.tar.bz2",
        "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
        ("etcd",),
    ),
    Package(
        "kubernetes-helm-4.2.0-h519d9b9_0.conda",
        "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b",
        ("helm",),
    ),
    Package(
        "kustomize-5.8.1-ha8f183a_0.conda",
        "be2209a7226f840c39efa6a794706dbabcea5638fa4c31c658b513a95d3c8856",
        ("kustomize",),
    ),
    Package(
        "prometheus-2.34.0-ha8f183a_0.tar.bz2",
        "8fa3d0b91d722c2e98ce9f74f497f9e5a7134f60cd9454766a84bd887b948954",
        ("prometheus",),
    ),
    Package(
        "actionlint-1.7.12-h8bc977c_0.conda",
        "1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209",
        ("actionlint",),
    ),
)


def binary(name: str, folder: Path | None = None) -> Path:
    """Return a program's path: in `folder` or the one that the environment names, else in the cache."""
    if named := folder or os.environ.get(FOLDER_VARIABLE):
        path = Path(named, name).absolute()
        if not os.access(path, os.X_OK):
            raise LabError(f"{named} holds no executable named {name}")
        return path
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise LabError(
            f"the lab fetches {name} for Linux on x86-64 only, and this is {platform.system()} on "
            f"{platform.machine()}: put your own build in a folder and name it with --binaries or {FOLDER_VARIABLE}"
        )
    package = {program: package for package in PACKAGES for program in package.programs}[name]
    home = user_cache_path("metalshard", ensure_exists=True) / package.sha256[:16]
    with FileLock(home.with_suffix(".lock")):
        if not (home / name).exists():
            print(f"Fetching {package.file} from conda-forge into {home}", file=sys.stderr)
            _install(package, home)
    return home / name


def _install(package: Package, home: Path) -> None:
    """Unpack aside and move each program in whole, so that an interrupted fetch leaves no broken one."""
    url = f"{Channel('conda-forge').base_url}{PLATFORM}/{package.file}"
    with tempfile.TemporaryDirectory(dir=home.parent) as scratch, ThreadPoolExecutor(1) as thread:
        archive, unpacked = Path(scratch, package.file), Path(scratch, "unpacked")
        try:
            # In a thread, because the caller may be running an event loop of its own.
            thread.submit(asyncio.run, download_to_path(Client(), url, archive)).result()
        except Exception as error:  # rattler's errors share no narrower base.
            raise LabError(
                f"cannot fetch {package.file} from conda-forge: {error}. Behind a private CA set SSL_CERT_FILE; "
                f"offline, name a folder of your own builds with --binaries or {FOLDER_VARIABLE}"
            ) from error
        with archive.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if digest != package.sha256:
            raise LabError(f"{package.file} has SHA-256 {digest}, not the pinned {package.sha256}")
        extract(archive, unpacked)
        home.mkdir(exist_ok=True)
        for program in package.programs:
            (unpacked / "bin" / program).replace(home / program)
