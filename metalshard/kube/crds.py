"""Questions about the installed CRDs. With only namespaced Roles, the answers come from what any account may read."""

import asyncio
from typing import Any

from metalshard.crds import skew
from metalshard.crds.kinds import API_VERSION, KIND_OF, KINDS, VERSION, Kind
from metalshard.crds.meta import Key, Object
from metalshard.kube.client import Client
from metalshard.kube.errors import ApiError, Forbidden, NotFound
from metalshard.kube.resources import CRDS, HOSTS

DISCOVERY_LAG_SECONDS = 2.0
"""Discovery follows the CRD by a watch of the server's own, so it may trail the first deletions."""


async def lacking(client: Client) -> list[str]:
    """Name all that the installed CRDs lack."""
    try:
        installed = [await _read(client, CRDS.path(name=kind.crd_name)) for kind in KINDS]
    except Forbidden:
        published = await _read(client, f"/openapi/v3/apis/{API_VERSION}")
        installed = [_as_crd(kind, published) for kind in KINDS] if published else []
    return skew.lacking(filter(None, installed))


async def _read(client: Client, path: str) -> Any:
    try:
        return await client.request("GET", path)
    except NotFound:
        return None


def _as_crd(kind: Kind, published: dict[str, Any]) -> dict[str, Any] | None:
    schema = published["components"]["schemas"].get(f"io.metal3.{VERSION}.{kind.name}")
    status = f"/apis/{API_VERSION}/namespaces/{{namespace}}/{kind.plural}/{{name}}/status" in published["paths"]
    version = {
        "name": VERSION,
        "served": True,
        "subresources": {"status": {}} if status else {},
        "schema": {"openAPIV3Schema": schema},
    }
    return {"metadata": {"name": kind.crd_name}, "spec": {"versions": [version]}} if schema else None


class CrdDeletion:
    """Whether objects are going because their CRD is. Callers share reads, but only ones begun after they asked."""

    def __init__(self, client: Client, model: type[Object] = HOSTS.model) -> None:
        self._kind = KIND_OF[model]
        self._client = client
        self._reading = asyncio.Lock()
        self._begun = 0
        self._answered = 0
        self._answer: bool | ApiError = False

    async def is_under_way(self) -> bool:
        """Raises `ApiError` if there is no telling."""
        asked = self._begun
        async with self._reading:
            if self._answered <= asked:
                self._begun += 1
                try:
                    self._answer = await self._read()
                except ApiError as error:
                    self._answer = error
                self._answered = self._begun
            if isinstance(self._answer, ApiError):
                raise self._answer
            return self._answer

    async def _read(self) -> bool:
        try:
            crd = await self._client.get(CRDS, Key("", self._kind.crd_name))
        except Forbidden:
            await asyncio.sleep(DISCOVERY_LAG_SECONDS)
            served = await _read(self._client, f"/apis/{API_VERSION}") or {"resources": ()}
            # A terminating CRD takes no new objects, and discovery says so.
            return self._kind.plural not in [each["name"] for each in served["resources"] if "create" in each["verbs"]]
        return crd is None or crd.metadata.deletion_timestamp is not None
