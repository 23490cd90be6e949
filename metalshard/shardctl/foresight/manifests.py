"""Reading manifests as kubectl does. Messages never quote a manifest, which may hold a Secret."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import msgspec
import yaml

from metalshard.crds.meta import Key
from metalshard.kube import resources
from metalshard.kube.resources import SECRETS, Resource

Json = dict[str, Any]

MAX_BYTES = 64 << 20
MAX_DEPTH = 64
MAX_VALUES = 1_000_000
_SUFFIXES = (".yaml", ".yml", ".json")
_KINDS = {
    (each.api_version, each.kind): each
    for each in vars(resources).values()
    if isinstance(each, Resource) and (each is SECRETS or each.api_version.startswith("metal3.io/"))
}


@dataclass(frozen=True, slots=True)
class Manifest:
    source: str
    resource: Resource[Any]
    key: Key
    body: Json

    @property
    def sets_password(self) -> bool:
        parts = (self.body.get(part) for part in ("data", "stringData"))
        return self.resource is SECRETS and any(isinstance(part, dict) and part.get("password") for part in parts)


class _Loader(yaml.CSafeLoader):
    """Like kubectl, takes a MAC such as 52:54:00:12:34:56 for text and not for a number in base 60, and dates too."""

    def integer(self, node: yaml.ScalarNode) -> str | int:
        return node.value if ":" in node.value else self.construct_yaml_int(node)


_Loader.yaml_constructors = _Loader.yaml_constructors | {
    "tag:yaml.org,2002:int": _Loader.integer,
    "tag:yaml.org,2002:timestamp": _Loader.construct_scalar,
}


class _Name(msgspec.Struct):
    name: str
    namespace: str | None = None


class _Head(msgspec.Struct, rename="camel"):
    api_version: str
    kind: str
    items: list[Any] = []


def read(paths: Sequence[Path], namespace: str) -> list[Manifest]:
    """Return the manifests of kinds that the operator reads. Of two for one object, the later counts."""
    files = [
        file
        for path in paths
        for file in (sorted(each for each in path.iterdir() if each.suffix in _SUFFIXES) if path.is_dir() else [path])
    ]
    found = (each for file in files for document in _documents(file) for each in _parse(str(file), document, namespace))
    return list({(each.resource.plural, each.key): each for each in found}.values())


def _documents(file: Path) -> Iterator[Any]:
    with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise click.ClickException(f"{file} is larger than {MAX_BYTES >> 20} MiB")
    try:
        _check_shape(file, data)
        yield from filter(None, yaml.load_all(data, _Loader))
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise click.ClickException(f"{file}{line}: not valid YAML") from None
    except (yaml.YAMLError, ValueError, RecursionError):
        raise click.ClickException(f"{file}: not valid YAML") from None


def _check_shape(file: Path, data: bytes) -> None:
    """The loader recurses without limit, and a few aliases can stand for billions of values."""
    count, opened, sizes = 0, [], dict[str | None, int]()
    for event in yaml.parse(data, _Loader):
        count = 0 if isinstance(event, yaml.DocumentStartEvent) else count + 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = count - start
        elif isinstance(event, yaml.AliasEvent):
            count += sizes.get(event.anchor, 0)
        if len(opened) > MAX_DEPTH or count > MAX_VALUES:
            raise click.ClickException(f"{file}: a document has over {MAX_DEPTH} levels or {MAX_VALUES:,} values")


def _parse(source: str, document: Any, namespace: str) -> Iterator[Manifest]:
    try:
        head = msgspec.convert(document, _Head)
        if resource := _KINDS.get((head.api_version, head.kind)):
            named = msgspec.convert(document.get("metadata"), _Name)
            yield Manifest(source, resource, Key(named.namespace or namespace, named.name), document)
    except msgspec.ValidationError as error:
        raise click.ClickException(f"{source}: not a Kubernetes object: {error}") from None
    for item in head.items if head.kind.endswith("List") else ():
        yield from _parse(source, item, namespace)
