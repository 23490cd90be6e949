"""A versioned JSON document in a ConfigMap, changed only by conditional writes."""

from typing import TypeVar

import msgspec

from metalshard.crds.meta import Key
from metalshard.kube.client import Client
from metalshard.kube.objects import ConfigMap
from metalshard.kube.resources import CONFIG_MAPS

D = TypeVar("D", bound=msgspec.Struct)

FIELD = "state.json"
APP_LABELS = {"app.kubernetes.io/name": "metalshard"}
ROLE_LABEL = "metalshard.io/role"
SELECTOR = f"{ROLE_LABEL}=state"


def parse(text: str, model: type[D]) -> D | None:
    """Return None for a document that is damaged, or of another version."""
    try:
        return msgspec.json.decode(text, type=model)
    except (ValueError, RecursionError):
        return None


def read(config_map: ConfigMap | None, model: type[D]) -> D | None:
    return parse(config_map.data.get(FIELD, ""), model) if config_map else None


async def write(client: Client, key: Key, over: ConfigMap | None, document: msgspec.Struct) -> ConfigMap:
    """Replace exactly the version `over`, or raise `Conflict`."""
    metadata = {"name": key.name, "labels": {**APP_LABELS, ROLE_LABEL: "state"}}
    data = {FIELD: msgspec.json.encode(document).decode()}
    if over is None:
        return await client.create(CONFIG_MAPS, key.namespace, {"metadata": metadata, "data": data})
    metadata["resourceVersion"] = over.metadata.resource_version
    return await client.patch(CONFIG_MAPS, key, {"metadata": metadata, "data": data})
