"""The operator's image, built by the shipped Containerfile on a stand-in base that needs no registry."""

import os
import shutil
import ssl

from filelock import FileLock
from platformdirs import user_cache_path

from tests.deploy.tools import ROOT, run

BASE = "localhost/stand-in:trixie"
PAUSE = "localhost/pause:1"
# buildah's defaults raise the limits, which a contained root may not do.
_LIMITS = "--ulimit=nofile=1024:1024", "--ulimit=nproc=4096:4096"


def stand_in_base():
    """Return the root file system of the base's Debian release, with its Python 3.13."""
    tar = user_cache_path("metalshard", ensure_exists=True) / "stand-in-trixie.tar"
    with FileLock(tar.with_suffix(".lock")):
        if not tar.exists():
            partial = tar.with_suffix(".partial.tar")
            packages = "--include=python3-venv,ca-certificates,netbase"
            run("unshare", "--mount", "mmdebstrap", "--variant=essential", packages, "trixie", partial)
            partial.rename(tar)
    return tar


class Builder:
    """buildah with a store of its own. What `export` writes to `archives` is loaded by the node."""

    def __init__(self, folder):
        self.folder, self.archives = folder, folder / "archives"
        self.archives.mkdir()
        storage = folder / "storage.conf"
        storage.write_text(f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/store"\nrunroot = "{folder}/run"\n')
        self._env = os.environ | {"CONTAINERS_STORAGE_CONF": str(storage), "BUILDAH_ISOLATION": "chroot"}

        (folder / "context").mkdir()
        shutil.copy(stand_in_base(), folder / "context/base.tar")
        shutil.copy(shutil.which("catatonit"), folder / "context")
        self.derive(BASE, "FROM scratch", "ADD base.tar /")
        self.derive(PAUSE, "FROM scratch", "COPY catatonit /", 'ENTRYPOINT ["/catatonit", "-P"]')
        self.export(PAUSE)

    def build(self, name):
        # pip reaches its index as this machine does, through a private CA if need be.
        (self.folder / "pip.conf").write_text("[global]\ncert = /run/ca.crt\n")
        flags = [*_LIMITS, f"--volume={self.folder}/pip.conf:/etc/pip.conf:ro"]
        flags += [f"--volume={ssl.get_default_verify_paths().cafile}:/run/ca.crt:ro"]
        self._run(ROOT / "deploy/build-image", name, f"--build-arg=BASE={BASE}", "--pull=never", "--no-cache", *flags)

    def derive(self, name, *lines):
        (self.folder / "context/Containerfile").write_text("\n".join(lines))
        self._run("buildah", "build", "--pull=never", "--timestamp=0", "--tag", name, self.folder / "context")

    def export(self, name):
        """Return the image's pinned name."""
        archive, digest = self.archives / f"{name.rpartition('/')[2].replace(':', '_')}.tar", self.folder / "digest"
        self._run("buildah", "push", f"--digestfile={digest}", name, f"oci-archive:{archive}:{name}")
        return f"{name}@{digest.read_text()}"

    def run_in(self, name, *command):
        container = self._run("buildah", "from", "--pull=never", *_LIMITS, name).strip()
        return self._run("buildah", "run", container, "--", *command)

    def _run(self, *command):
        return run("unshare", "--mount", *command, env=self._env)  # The store's mounts end with the command.
