"""An object as it would be after `kubectl apply`. Messages never quote a manifest, which may hold a Secret."""

import base64
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import click
import msgspec

from metalshard.crds.meta import Object
from metalshard.kube.client import Client
from metalshard.kube.errors import Forbidden, NotFound
from metalshard.kube.resources import SECRETS
from metalshard.shardctl.foresight.manifests import Json, Manifest

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SERVERS_OWN = ("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "managedFields")


async def applied(client: Client, manifest: Manifest) -> Object:
    key, resource = manifest.key, manifest.resource
    live: Json = {"metadata": {"uid": f"new {key}", "generation": 0, "creationTimestamp": datetime.now(UTC)}}
    with suppress(NotFound, *([Forbidden] if resource is SECRETS else [])):
        live = await client.request("GET", resource.path(*key))
    wanted = {field: value for field, value in manifest.body.items() if field != "status"}
    wanted["metadata"] = {field: value for field, value in wanted["metadata"].items() if field not in _SERVERS_OWN}
    try:
        result = _merge(_without(live, _applied_before(live), wanted), wanted)
        result["metadata"] |= {field: live["metadata"][field] for field in _SERVERS_OWN if field in live["metadata"]}
        result["metadata"] |= {"name": key.name, "namespace": key.namespace}
        if result.get("spec") != live.get("spec"):
            result["metadata"]["generation"] += 1
        if resource is SECRETS:
            result["metadata"].setdefault("resourceVersion", "0")
            texts = msgspec.convert(result.get("stringData", {}), dict[str, str])
            encoded = {name: base64.b64encode(text.encode()).decode() for name, text in texts.items()}
            result = _merge(result, {"data": encoded})
        item: Object = msgspec.convert(result, resource.model)
    except (ValueError, RecursionError) as error:
        raise click.ClickException(f"{manifest.source}: {resource.kind} {key}: {error}") from None
    return item


def _applied_before(live: Json) -> Json:
    """Return the fields that an earlier apply has set, on the client's side or the server's."""
    if text := live["metadata"].get("annotations", {}).get(LAST_APPLIED):
        return msgspec.json.decode(text, type=Json)
    fields: Json = {}
    for entry in live["metadata"].get("managedFields", ()):
        if entry["operation"] == "Apply" and not entry.get("subresource"):
            fields = _merge(fields, _owned(entry["fieldsV1"]))
    return fields


def _owned(fields: Json) -> Json:
    return {name[2:]: _owned(inner) or True for name, inner in fields.items() if name.startswith("f:")}


def _without(live: Json, before: Json, wanted: Json) -> Json:
    """Drop what was applied before and is now left out."""
    kept = {}
    for name, value in live.items():
        if name not in before or name == "status":
            kept[name] = value
        elif name in wanted:
            nested = all(isinstance(each, dict) for each in (value, before[name], wanted[name]))
            kept[name] = _without(value, before[name], wanted[name]) if nested else value
        elif name in ("labels", "annotations") and isinstance(before[name], dict):
            kept[name] = _without(value, before[name], {})
    return kept


def _merge(target: Any, patch: Mapping[str, Any]) -> Json:
    merged = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = _merge(merged.get(name), value) if isinstance(value, dict) else value
    return merged
