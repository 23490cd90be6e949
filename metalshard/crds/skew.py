"""Whether the installed CRDs, ours or Metal3's, can hold what the operator reads and writes.

The API server silently drops a field that its CRD lacks, so the operator would write it again and again.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from metalshard.crds.kinds import KINDS, VERSION, Kind
from metalshard.crds.schema import Schema, schema_of


def lacking(installed: Iterable[Mapping[str, Any]]) -> list[str]:
    """Name all that the given CustomResourceDefinitions lack. Those of other kinds are ignored."""
    by_name = {crd["metadata"]["name"]: crd for crd in installed}
    return [f"CRD {kind.crd_name} {lack}" for kind in KINDS for lack in _lacks(kind, by_name.get(kind.crd_name))]


def _lacks(kind: Kind, crd: Mapping[str, Any] | None) -> Iterator[str]:
    if crd is None:
        yield "is not installed"
        return
    version = next((each for each in crd["spec"]["versions"] if each["name"] == VERSION and each["served"]), None)
    if version is None:
        yield f"does not serve {VERSION}"
        return
    if kind.status_subresource and "status" not in version.get("subresources", {}):
        yield "has no status subresource"
    yield from _schema_lacks(schema_of(kind.model), version["schema"]["openAPIV3Schema"], "")


def _schema_lacks(ours: Schema, theirs: Schema, path: str) -> Iterator[str]:
    # A choice that a spec lacks, as Metal3's lacks `inspectionMode: fast`, is only one that users cannot make.
    if path.startswith(".status") and "enum" in theirs:
        for value in ours.get("enum", ()):
            if value not in theirs["enum"]:
                yield f"does not allow {value!r} in {path}"
    for keyword in ("items", "additionalProperties"):
        if keyword in ours and isinstance(theirs.get(keyword), dict):
            yield from _schema_lacks(ours[keyword], theirs[keyword], f"{path}[*]")
    for name, field in ours.get("properties", {}).items():
        if name in theirs.get("properties", {}):
            yield from _schema_lacks(field, theirs["properties"][name], f"{path}.{name}")
        elif not theirs.get("x-kubernetes-preserve-unknown-fields") and (path or name in ("spec", "status")):
            yield f"has no field {path}.{name}"
