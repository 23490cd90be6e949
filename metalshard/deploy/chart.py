"""The Helm chart: completing it from the code, packaging it and rendering it."""

import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from metalshard import __version__
from metalshard.crds.generate import policy_documents
from metalshard.deploy import manifests
from metalshard.deploy.documents import NAME, NAMESPACE, SOURCES, Document, Files, dump, with_values, write
from metalshard.deploy.errors import ReleaseError
from metalshard.deploy.image import Image

ARCHIVE = f"{NAME}-{__version__}.tgz"
GENERATED = b"# Written by `make generate`. Do not edit.\n"
_SOURCE = SOURCES / "chart"


@dataclass(frozen=True, slots=True)
class Build:
    archive: bytes
    objects: list[Document]
    """What the default values give."""


def derived_files() -> Files:
    """Return the chart's files that follow from the code."""
    return {
        "Chart.yaml": with_values(_SOURCE / "Chart.yaml", version=__version__, appVersion=__version__),
        "api/crds.yaml": GENERATED + dump(manifests.crds()),
        "api/admission.yaml": GENERATED + dump(policy_documents()),
    }


def build(helm: Path, image: Image) -> Build:
    """Package the chart with `image` as its default, and render that package."""
    values = with_values(_SOURCE / "values.yaml", repository=image.repository, tag=image.tag, digest=image.digest)
    with tempfile.TemporaryDirectory() as scratch:
        staged = shutil.copytree(_SOURCE, Path(scratch, NAME), copy_function=shutil.copyfile)
        write(derived_files() | {"values.yaml": values}, staged)
        for path in staged.rglob("*"):
            os.utime(path, (0, 0))  # Helm 4 copies these into the archive.
        _run(helm, "package", staged, "--destination", scratch)
        archive = Path(scratch, ARCHIVE)
        rendered = _run(helm, "template", NAME, archive, "--namespace", NAMESPACE)
        return Build(archive.read_bytes(), [document for document in yaml.safe_load_all(rendered) if document])


def _run(helm: Path, *arguments: str | Path) -> str:
    result = subprocess.run([helm, *arguments], capture_output=True, text=True)
    if result.returncode:
        raise ReleaseError(f"helm {arguments[0]} failed: {result.stderr.strip()}")
    return result.stdout
