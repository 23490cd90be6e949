"""The emergency brake: one ConfigMap that every worker watches, so it needs no leader and outlives restarts."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import msgspec

from metalshard.crds.meta import Key
from metalshard.kube import documents
from metalshard.kube.client import Client
from metalshard.kube.errors import Conflict
from metalshard.kube.objects import ConfigMap
from metalshard.kube.resources import CONFIG_MAPS

NAME = "metalshard-freeze"


class Freeze(msgspec.Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    v: Literal[1] = 1
    id: str = ""
    """New for each freeze, and empty while thawed. Workers confirm by repeating it in their Leases."""
    reason: str = ""
    since: float = 0.0
    earlier_seconds: float = 0.0

    @property
    def frozen(self) -> bool:
        return bool(self.id)

    def seconds(self, now: float) -> float:
        """The length of all freezes so far."""
        return self.earlier_seconds + (max(0.0, now - self.since) if self.frozen and self.since else 0.0)


def freeze_in(config_map: ConfigMap | None) -> Freeze:
    """A brake that cannot be read counts as pulled."""
    if config_map is None:
        return Freeze()
    return documents.read(config_map, Freeze) or Freeze(id="unreadable", reason=f"ConfigMap {NAME} cannot be read")


async def read(client: Client, namespace: str) -> Freeze:
    return freeze_in(await client.get(CONFIG_MAPS, Key(namespace, NAME)))


async def freeze(client: Client, namespace: str, reason: str = "") -> Freeze:
    """Pull the brake. It holds once `leases.unconfirmed` finds no worker."""

    def pull(old: Freeze) -> Freeze:
        new = Freeze(id=secrets.token_hex(6), reason=reason, since=time.time(), earlier_seconds=old.earlier_seconds)
        return old if old.frozen else new

    return await _change(client, namespace, pull)


async def thaw(client: Client, namespace: str) -> Freeze:
    return await _change(client, namespace, lambda old: Freeze(earlier_seconds=old.seconds(time.time())))


async def _change(client: Client, namespace: str, change: Callable[[Freeze], Freeze]) -> Freeze:
    key = Key(namespace, NAME)
    while True:
        stored = await client.get(CONFIG_MAPS, key)
        new = change(freeze_in(stored))
        with suppress(Conflict):
            await documents.write(client, key, stored, new)
            return new
