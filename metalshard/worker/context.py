"""What queries and actions are carried out with. Each kind registers one function with `answer` or `perform`."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from datetime import UTC, datetime
from functools import singledispatch
from typing import Any, Self, TypeVar, cast

from metalshard.crds import names
from metalshard.crds.address import parse_address
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key
from metalshard.crds.status import HostStatus
from metalshard.crds.subscription import BMCEventSubscription
from metalshard.kube.client import Client
from metalshard.kube.crds import CrdDeletion
from metalshard.settings.operator import Settings
from metalshard.worker.companions import Companions
from metalshard.worker.credentials import Credentials, Login
from metalshard.worker.events import Events
from metalshard.worker.faults import REFUSED, Standing
from metalshard.worker.lifecycle.steps import Action, Query
from metalshard.worker.machine import Access
from metalshard.worker.pacing import Lanes
from metalshard.worker.redfish import Machine, Pool
from metalshard.worker.shard import Shard
from metalshard.worker.subscription_cache import SubscriptionCache

T = TypeVar("T")

_BMC_OPTIONS = {"legacy-tls", "no-keep-alive"}


class Services:
    """What all the hosts of one process share."""

    def __init__(self, settings: Settings, client: Client, shard: Shard, wake: Callable[[Key], None]) -> None:
        self.settings = settings
        self.client = client
        self.shard = shard
        self.wake = wake
        self.pool = Pool(settings.bmc, shard.writing, shard.identity)
        self.credentials = Credentials(client, settings.namespaces, wake)
        self.companions = Companions(client, settings.namespaces, wake)
        self.subscriptions = SubscriptionCache(client, settings.namespaces, wake)
        self.lanes = Lanes(client.writes)
        self.events = Events(client, self.lanes)
        self.crd_deletion = CrdDeletion(client)
        self.subscription_crd_deletion = CrdDeletion(client, BMCEventSubscription)
        self._shared: dict[object, object] = {}
        self._exits = AsyncExitStack()

    async def __aenter__(self) -> Self:
        self._exits.push_async_callback(self.pool.close)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()

    def shared(self, make: Callable[["Services"], T]) -> T:
        """Return the process's one `make(self)`. If it is an async context manager, it is exited at the end."""
        if make not in self._shared:
            made = self._shared[make] = make(self)
            if isinstance(made, AbstractAsyncContextManager):
                self._exits.push_async_exit(made)
        return cast("T", self._shared[make])


class Context:
    """One host's hold on its Secret and its BMC."""

    __slots__ = ("_inherited", "_login", "_machine", "_secret", "_terms", "host", "services")

    def __init__(self, services: Services, host: BareMetalHost) -> None:
        self.services = services
        self.host = host
        self._secret: Key | None = None
        self._login: Login | None = None
        self._machine: Machine | None = None
        self._terms: object = None
        self._inherited: HostStatus | None = host.status

    async def read_login(self) -> Login:
        """Read the Secret. `machine` uses this login until the next reading, so that a pass proves what it read."""
        host, credentials = self.host, self.services.credentials
        if not host.spec.bmc or not host.spec.bmc.credentials_name:
            raise Standing("spec.bmc.credentialsName is empty")
        secret = Key(host.metadata.namespace, host.spec.bmc.credentials_name)
        if self._secret and self._secret != secret:
            credentials.release(self._secret, host.metadata.key)
        self._secret = secret
        self._login = await credentials.login(secret, host.metadata.key)
        return self._login

    async def machine(self) -> Machine:
        login = self._login or await self.read_login()
        terms = (self.host.spec.bmc, self.host.metadata.annotations.get(names.BMC_OPTIONS, ""), login)
        if self._machine is None or terms != self._terms:
            old, new = self._machine, self.services.pool.machine(_access(self.host, login))
            self._machine, self._terms = new, terms
            if self._inherited:
                _inherit(new, login, self._inherited)
                self._inherited = None
            if old:
                await self.services.pool.release(old)
            return new
        return self._machine

    async def release(self) -> None:
        """Log out, unless another host shares the login."""
        if self._secret:
            self.services.credentials.release(self._secret, self.host.metadata.key)
        self._secret = self._login = None
        machine, self._machine = self._machine, None
        if machine:
            await self.services.pool.release(machine)


def _inherit(machine: Machine, login: Login, status: HostStatus) -> None:
    """Tell the login how these credentials had fared when the host came to this worker."""
    refused = REFUSED in status.error_message and status.tried_credentials.credentials_version in login.versions
    since = (datetime.now(UTC) - status.last_updated).total_seconds() if refused and status.last_updated else None
    proven = status.good_credentials.credentials_version in login.versions
    machine.client.login.inherit(proven=proven, refused_seconds_ago=since)


def _access(host: BareMetalHost, login: Login) -> Access:
    assert host.spec.bmc
    options = set(host.metadata.annotations.get(names.BMC_OPTIONS, "").lower().replace(",", " ").split())
    if unknown := options - _BMC_OPTIONS:
        raise Standing(f"{names.BMC_OPTIONS} takes {' and '.join(sorted(_BMC_OPTIONS))}, not {min(unknown)!r:.64}")
    return Access(
        parse_address(host.address),
        login.username,
        login.password,
        verify=not host.spec.bmc.disable_certificate_verification,
        ca=login.ca,
        legacy_tls="legacy-tls" in options,
        keep_alive="no-keep-alive" not in options,
    )


@singledispatch
async def answer(query: Query[Any], context: Context) -> Any:
    """Return the answer, or raise a `Fault`. Nothing is changed, so `shardctl plan` may ask too."""
    raise NotImplementedError(type(query).__name__)


@singledispatch
async def perform(action: Action, context: Context) -> None:
    """Carry the action out, or raise a `Fault`."""
    raise NotImplementedError(type(action).__name__)
