"""The boots that are under way, as the hosts in the API say. A ticket is good only while its host's record names it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import msgspec
from aiohttp import web

from metalshard.crds import names
from metalshard.crds.address import normalise_mac
from metalshard.crds.meta import Key, Model, Object
from metalshard.kube.client import Client
from metalshard.kube.errors import Conflict
from metalshard.kube.informer import Informer
from metalshard.kube.resources import HOSTS
from metalshard.worker.agent.values import AgentRecord, Contact, Source
from metalshard.worker.gateway.keys import Area, Keys, Ticket

WRITE_TRIES = 5
TICKET_PATH = "{namespace}/{name}/{uid}/{boot}/{signature}"


class _Spec(Model, frozen=True, kw_only=True):
    boot_mac: str = msgspec.field(default="", name="bootMACAddress")
    preprovisioning_network_data_name: str = ""


class Host(Object, frozen=True, kw_only=True):
    spec: _Spec = _Spec()


class _Record(Model, frozen=True, kw_only=True):
    v: Literal[1]
    uid: str
    agent: AgentRecord | None = None


_HOSTS = HOSTS.decoded_as(Host)


@dataclass(frozen=True, slots=True)
class Boot:
    ticket: Ticket
    host: Host
    record: AgentRecord
    contact: Contact


def _agent_record(host: Host) -> AgentRecord | None:
    try:
        record = msgspec.json.decode(host.metadata.annotations.get(names.RECORD, ""), type=_Record)
    except (msgspec.DecodeError, RecursionError):
        return None
    return record.agent if record.uid == host.metadata.uid else None


class Boots:
    """Each method raises `HTTPNotFound` for a boot that is over, just as for one that never was."""

    def __init__(self, client: Client, keys: Keys) -> None:
        self.keys = keys
        self._client = client

    def ticket(self, area: Area, request: web.Request) -> Ticket:
        """Check a URL's signature. This costs no API call, so strangers cause none."""
        ticket = Ticket(*(request.match_info[part] for part in Ticket._fields))
        if not self.keys.opens(area, ticket, request.match_info["signature"]):
            raise web.HTTPNotFound
        return ticket

    async def read(self, ticket: Ticket) -> Boot:
        host = await self._client.get(_HOSTS, ticket.key)
        record = host and _agent_record(host)
        if not host or not record or Ticket.of(host.metadata, record.boot) != ticket:
            raise web.HTTPNotFound
        return Boot(ticket, host, record, self.keys.unseal(ticket, host.metadata.annotations.get(names.AGENT, "")))

    def check_fresh(self, boot: Boot) -> None:
        """Whatever holds the token is served only for as long as a machine may take to start."""
        if datetime.now(UTC) > boot.record.expires:
            raise web.HTTPNotFound

    async def amend(self, ticket: Ticket, change: Callable[[Boot], Contact]) -> None:
        """Tell the host's worker, by a conditional write, if `change` gives anything new."""
        for _ in range(WRITE_TRIES):
            boot = await self.read(ticket)
            contact = change(boot)
            if contact == boot.contact:
                return
            annotations = {names.AGENT: self.keys.seal(ticket.uid, contact)}
            patch = {"metadata": {"resourceVersion": boot.host.metadata.resource_version, "annotations": annotations}}
            try:
                await self._client.patch(_HOSTS, ticket.key, patch)
            except Conflict:
                continue
            return
        raise web.HTTPServiceUnavailable


class Directory:
    """Finds the boots whose machines have no ticket, and can give only a MAC or a UID. It watches every host."""

    def __init__(self, client: Client, namespaces: Sequence[str]) -> None:
        self._informer = Informer(client, _HOSTS, namespaces, self._note, keep=_if_booting)
        self._keys: defaultdict[str, set[Key]] = defaultdict(set)

    async def run(self) -> None:
        await self._informer.run()

    def find(self, identifiers: Iterable[str], *, ready_made: bool) -> Ticket:
        """Return the one boot that these MACs or this UID name. If two hosts claim them, neither gets an answer."""
        if not self._informer.synced.is_set():
            raise web.HTTPServiceUnavailable
        keys = {key for identifier in identifiers for key in self._keys.get(identifier, ())}
        if len(keys) == 1:
            host = self._informer.items[keys.pop()]
            record = _agent_record(host)
            if record and (record.source is Source.ISO if ready_made else record.network):
                return Ticket.of(host.metadata, record.boot)
        raise web.HTTPNotFound

    def _note(self, key: Key, old: Host | None, new: Host | None) -> None:
        for identifier in _identifiers(old):
            self._keys[identifier].discard(key)
            if not self._keys[identifier]:
                del self._keys[identifier]
        for identifier in _identifiers(new):
            self._keys[identifier].add(key)


def _if_booting(host: Host) -> Host | None:
    return host if _agent_record(host) else None


def _identifiers(host: Host | None) -> set[str]:
    return {host.metadata.uid, normalise_mac(host.spec.boot_mac)} - {""} if host else set()
