"""The cluster as a forecast reads it: through a client that cannot write, and that prefers what it has been given."""

from collections import defaultdict
from contextlib import suppress
from typing import Any, cast

from metalshard.crds import names
from metalshard.crds.firmware import HostFirmwareSettings
from metalshard.crds.meta import Key, Object
from metalshard.crds.subscription import BMCEventSubscription
from metalshard.kube.client import Client, Unreadable
from metalshard.kube.errors import Forbidden, NotFound
from metalshard.kube.resources import SECRETS, SUBSCRIPTIONS, Resource, T
from metalshard.kube.transport import Request
from metalshard.worker import companions
from metalshard.worker.lifecycle.firmware import verdicts


class Snapshot(Client):
    def __init__(self, client: Client) -> None:
        super().__init__(client._transport)
        self._objects: defaultdict[str, dict[Key, Object]] = defaultdict(dict)
        self._whole: set[tuple[str, str | None]] = set()
        self._subscriptions: defaultdict[Key, dict[Key, BMCEventSubscription]] = defaultdict(dict)

    def put(self, resource: Resource[Any], item: Object) -> None:
        self._objects[resource.plural][item.metadata.key] = item
        if isinstance(item, BMCEventSubscription):
            self._subscriptions[Key(item.metadata.namespace, item.spec.host_name)][item.metadata.key] = item

    async def load(self, namespace: str | None) -> None:
        """Read a few lists in place of several objects for each host."""
        for resource in (*companions.KINDS, SUBSCRIPTIONS):
            if await self._load(resource, namespace):
                self._whole.add((resource.plural, namespace))
        with suppress(Forbidden):
            await self._load(SECRETS, namespace, f"{names.SECRET_LABEL}={names.SECRET_LABEL_VALUE}")

    async def load_one(self, host: Key) -> None:
        for resource in companions.KINDS:
            await self._load(resource, host.namespace, fields=f"metadata.name={host.name}")
        await self._load(SUBSCRIPTIONS, host.namespace)

    def companions_of(self, host: Key) -> dict[type, Object]:
        return {kind.model: item for kind in companions.KINDS if (item := self._objects[kind.plural].get(host))}

    def subscriptions_of(self, host: Key) -> tuple[BMCEventSubscription, ...]:
        return tuple(self._subscriptions[host].values())

    async def get(self, resource: Resource[T], key: Key) -> T | None:
        item = self._objects[resource.plural].get(key)
        if item or self._whole & {(resource.plural, None), (resource.plural, key.namespace)}:
            return cast("T | None", item)
        return await super().get(resource, key)

    async def _load(self, resource: Resource[Any], namespace: str | None, labels: str = "", fields: str = "") -> bool:
        """Say whether every object could be read."""
        readable = True
        with suppress(NotFound):  # Older releases of Metal3 lack some kinds.
            async for page in self.pages(resource, namespace, labels, fields=fields):
                for item in page.items:
                    if isinstance(item, Unreadable):
                        readable = False
                    elif isinstance(item, HostFirmwareSettings) and not verdicts.asks(item):
                        self.put(resource, verdicts.summarise(item))  # Hundreds of settings that no decision reads.
                    else:
                        self.put(resource, item)
        return readable

    async def _write(self, resource: Resource[T], request: Request, background: bool, urgent: bool) -> bytes:
        raise RuntimeError(f"a forecast must not write, and tried {request}")
