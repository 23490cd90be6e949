"""The part of Ironic's API that an agent calls: inspection, lookup and heartbeat.

Only a heartbeat carries the token. So no answer here holds a secret, but for the one lookup by MAC that a site can
allow, and of an inspection only LLDP is believed: the worker asks the agent itself for the rest.
"""

import hashlib
import ssl
from ipaddress import ip_address
from itertools import islice
from typing import TypeVar

import msgspec
from aiohttp import web
from async_lru import alru_cache
from msgspec.structs import replace
from yarl import URL

from metalshard.crds.address import normalise_mac
from metalshard.worker.agent import wire
from metalshard.worker.agent.inventory import neighbour_of
from metalshard.worker.agent.values import Contact, Neighbour
from metalshard.worker.gateway.boots import TICKET_PATH, Boot, Boots, Directory
from metalshard.worker.gateway.keys import Ticket, same
from metalshard.worker.media.scripts import API_VERSION
from metalshard.worker.media.web import is_link_local

T = TypeVar("T")

MAX_BODY = 4 << 20
MAX_NEIGHBOURS = 16
REMEMBERED_AGENTS = 50_000
_CONFIG = {
    "heartbeat_timeout": 300,
    "agent_token_required": True,
    "agent_md5_checksum_enable": True,
    "permitted_image_formats": ["raw", "gpt", "qcow2", "vdi", "vmdk"],
}


class _Inspection(msgspec.Struct):
    lldp_raw: dict[str, list[tuple[int, str]]] = {}


class _Heartbeat(msgspec.Struct):
    callback_url: str
    agent_token: str | None = None
    agent_verify_ca: str = ""


class Callbacks:
    def __init__(self, boots: Boots, directory: Directory | None) -> None:
        """With a `directory`, agents that have no URL of their own are answered too."""
        self._boots = boots
        self._directory = directory
        # All but an agent's first heartbeat say the same, and need no API call.
        self._announce = alru_cache(REMEMBERED_AGENTS)(self._write_address)

    def routes(self) -> list[web.RouteDef]:
        own = f"/agent/{TICKET_PATH}"
        routes = [
            web.get(own + "{slash:/?}", self._versions),
            web.post(own + "/v1/continue_inspection", self._inspection),
            web.get(own + "/v1/lookup", self._lookup),
            web.post(own + "/v1/heartbeat/{node}", self._heartbeat),
        ]
        by_mac = [
            web.get("/", self._versions),
            web.post("/v1/{step:continue|continue_inspection}", self._ignore_inspection),
            web.get("/v1/lookup", self._lookup_by_mac),
            web.post("/v1/heartbeat/{node}", self._heartbeat_by_uid),
        ]
        return routes + by_mac if self._directory else routes

    async def _versions(self, request: web.Request) -> web.Response:
        return web.json_response({"default_version": {"version": API_VERSION}})

    async def _inspection(self, request: web.Request) -> web.Response:
        ticket = self._boots.ticket("agent", request)
        frames = (await _body(request, _Inspection)).lldp_raw
        heard = ((name[:32], neighbour_of(tlvs[:512])) for name, tlvs in islice(frames.items(), 256))
        neighbours = dict(islice((pair for pair in heard if pair[1] != Neighbour()), MAX_NEIGHBOURS))

        def note(boot: Boot) -> Contact:
            awaited = boot.record.inspect and not boot.contact.url and not boot.contact.neighbours
            return replace(boot.contact, neighbours=neighbours) if awaited else boot.contact

        if neighbours:
            await self._boots.amend(ticket, note)
        return web.json_response({"uuid": ticket.uid})

    async def _lookup(self, request: web.Request) -> web.Response:
        return _node(self._boots.ticket("agent", request))

    async def _heartbeat(self, request: web.Request) -> web.Response:
        return await self._take_heartbeat(self._boots.ticket("agent", request), request)

    async def _ignore_inspection(self, request: web.Request) -> web.Response:
        return web.json_response({"uuid": None})

    async def _lookup_by_mac(self, request: web.Request) -> web.Response:
        assert self._directory
        macs = map(normalise_mac, request.query.get("addresses", "").split(","))
        ticket = self._directory.find(macs, ready_made=True)
        first = False

        def claim(boot: Boot) -> Contact:
            nonlocal first
            if first := not boot.contact.claimed:
                self._boots.check_fresh(boot)
            return replace(boot.contact, claimed=True)

        await self._boots.amend(ticket, claim)
        return _node(ticket, self._boots.keys.token(ticket)) if first else _node(ticket)

    async def _heartbeat_by_uid(self, request: web.Request) -> web.Response:
        assert self._directory
        return await self._take_heartbeat(self._directory.find([request.match_info["node"]], ready_made=True), request)

    async def _take_heartbeat(self, ticket: Ticket, request: web.Request) -> web.Response:
        heartbeat = await _body(request, _Heartbeat)
        if not same(heartbeat.agent_token or "", self._boots.keys.token(ticket)):
            raise web.HTTPUnauthorized
        try:
            url = URL(heartbeat.callback_url)
            certificate = ssl.PEM_cert_to_DER_cert(heartbeat.agent_verify_ca.strip())
            address = ip_address(url.host or "")
            if url.scheme != "https" or url.path_qs != "/" or is_link_local(str(address)):
                raise ValueError
            origin = str(url.origin())
        except ValueError:
            raise web.HTTPBadRequest(text="An agent must listen on https://IP:PORT and send its certificate") from None
        await self._announce(ticket, origin, hashlib.sha256(certificate).hexdigest())
        return web.Response(status=202)

    async def _write_address(self, ticket: Ticket, url: str, fingerprint: str) -> None:
        await self._boots.amend(ticket, lambda boot: replace(boot.contact, url=url, fingerprint=fingerprint))


def _node(ticket: Ticket, token: str = "******") -> web.Response:
    return web.json_response({"node": wire.node(ticket.uid), "config": _CONFIG | {"agent_token": token}})


async def _body(request: web.Request, model: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=model)
    except (ValueError, RecursionError):
        raise web.HTTPBadRequest(text="The body is not what an agent sends") from None
