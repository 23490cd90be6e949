"""The BMC Secrets that this worker's hosts use, and no others. Only a change of content wakes a host."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from metalshard.crds import names
from metalshard.crds.meta import Key, Object
from metalshard.kube.client import Client
from metalshard.kube.errors import ApiError, Invalid
from metalshard.kube.informer import Informer, without_annotations
from metalshard.kube.objects import Secret
from metalshard.kube.resources import SECRET_METADATA, SECRETS
from metalshard.worker.faults import Standing

FIRST_LOOK_SECONDS, LAST_LOOK_SECONDS = 1.0, 60.0
"""A new Secret sends no event until the leader has labelled it, so a missing one is looked for, ever more rarely."""
VERSIONS_KEPT = 16


@dataclass(frozen=True, slots=True)
class Login:
    username: str = field(repr=False)
    password: str = field(repr=False)
    ca: bytes = field(repr=False)
    versions: tuple[str, ...] = field(compare=False)
    """The Secret's versions that are known to have this content, newest last."""


@dataclass(slots=True)
class _Entry:
    users: set[Key] = field(default_factory=set)
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)
    found: Login | str = ""
    """The login, or why there is none."""
    version: int = 0
    announced: int = 0
    """The newest version that the watch has shown."""
    expires: float = 0.0
    pause: float = 0.0


class Credentials:
    def __init__(self, client: Client, namespaces: Sequence[str], wake: Callable[[Key], None]) -> None:
        self._client = client
        self._wake = wake
        self._entries: dict[Key, _Entry] = {}
        self._changed: asyncio.Queue[Key] = asyncio.Queue()
        selector = f"{names.SECRET_LABEL}={names.SECRET_LABEL_VALUE}"
        self.informer = Informer(
            client, SECRET_METADATA, namespaces, self._on_change, selector, keep=self._keep, lazy=True
        )

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.informer.run())
            while True:
                key = await self._changed.get()
                if entry := self._entries.get(key):
                    with suppress(ApiError):  # The entry stays outdated, so each user's next pass tries again.
                        await self._refresh(key, entry)

    async def login(self, key: Key, user: Key) -> Login:
        """Return the Secret's login, or raise `Standing`. The Secret is followed until `user` is released."""
        entry = self._entries.get(key) or self._entries.setdefault(key, _Entry())
        entry.users.add(user)
        await self._refresh(key, entry)
        if isinstance(entry.found, str):
            raise Standing(entry.found, retry_after=entry.pause)
        return entry.found

    def release(self, key: Key, user: Key) -> None:
        if entry := self._entries.get(key):
            entry.users.discard(user)
            if not entry.users:
                del self._entries[key]
                self.informer.items.pop(key, None)

    async def _refresh(self, key: Key, entry: _Entry) -> None:
        async with entry.reading:
            if entry.version >= entry.announced and time.monotonic() < entry.expires:
                return
            announced, before = entry.announced, entry.found
            try:
                secret = await self._client.get(SECRETS, key)
            except Invalid:
                secret = None
            entry.version = max(announced, int(secret.metadata.resource_version) if secret else 0)
            entry.found = found = _login(key, secret)
            entry.pause = (
                0.0 if isinstance(found, Login) else min(2 * entry.pause or FIRST_LOOK_SECONDS, LAST_LOOK_SECONDS)
            )
            entry.expires = time.monotonic() + entry.pause if entry.pause else math.inf
            if isinstance(found, Login) and isinstance(before, Login) and found == before:
                entry.found = replace(found, versions=(*before.versions, *found.versions)[-VERSIONS_KEPT:])
            elif before and found != before:
                for user in entry.users:
                    self._wake(user)

    def _keep(self, secret: Object) -> Object | None:
        return without_annotations(secret) if secret.metadata.key in self._entries else None

    def _on_change(self, key: Key, _old: Object | None, new: Object | None) -> None:
        if entry := self._entries.get(key):
            entry.announced = int(new.metadata.resource_version) if new else entry.version + 1
            if entry.announced != entry.version:  # It is lower once etcd has been restored from a backup.
                entry.expires = 0.0
                self._changed.put_nowait(key)


def _login(key: Key, secret: Secret | None) -> Login | str:
    if secret is None:
        return f"The BMC Secret {key.name!r:.260} does not exist in namespace {key.namespace}"
    try:
        username, password = (secret.data.get(name, b"").decode().strip() for name in ("username", "password"))
    except UnicodeDecodeError:
        return f"The username or password in the BMC Secret {key.name!r} is not UTF-8 text"
    if not (username and password):
        return f"The BMC Secret {key.name!r} has no value for the key {'password' if username else 'username'}"
    return Login(username, password, secret.data.get("ca.crt", b""), (secret.metadata.resource_version,))
