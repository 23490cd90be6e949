"""Kubernetes objects as dictionaries and as YAML, and the source files that they come from."""

import copy
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

Document = dict[str, Any]
Files = dict[str, bytes]
"""Contents by relative path."""

NAME = "metalshard"
NAMESPACE = "metalshard-system"
LABELS = {"app.kubernetes.io/name": NAME}

_IN_WHEEL = Path(__file__).parent / "sources"
SOURCES = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "deploy"
"""The checkout's deploy folder, or the wheel's copy of it."""


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def dump(documents: Iterable[Document]) -> bytes:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, width=120).encode()


def labelled(document: Document, labels: dict[str, str]) -> Document:
    """Return a copy whose labels, and those of its pods, hold `labels` in place of Helm's."""
    document = copy.deepcopy(document)
    for holder in document, document.get("spec", {}).get("template"):
        if holder:
            had = holder["metadata"].get("labels", {})
            holder["metadata"]["labels"] = labels | {k: v for k, v in had.items() if "app.kubernetes.io/" not in k}
    return document


def with_values(source: Path, **values: str) -> bytes:
    """Return a YAML file with new values for the first keys of these names, and its comments kept."""
    text = source.read_text()
    for key, value in values.items():
        text = re.sub(rf"(?m)^( *{key}):.*$", rf'\1: "{value}"', text, count=1)
    return text.encode()


def write(files: Files, folder: Path) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
