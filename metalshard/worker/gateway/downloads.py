"""What BMCs and firmware fetch: a boot's ISO, or its iPXE script, kernel and initramfs."""

import asyncio
import os
from contextlib import suppress
from dataclasses import dataclass
from http import HTTPStatus

from aiohttp import hdrs, web
from async_lru import alru_cache
from prometheus_client import Counter

from metalshard.crds.address import normalise_mac
from metalshard.crds.meta import Key
from metalshard.kube.client import Client
from metalshard.kube.resources import PREPROVISIONING_IMAGES
from metalshard.settings.agent import AgentImage, AgentSettings
from metalshard.worker.agent import secrets
from metalshard.worker.agent.values import Source
from metalshard.worker.faults import Standing
from metalshard.worker.gateway.boots import TICKET_PATH, Boot, Boots, Directory
from metalshard.worker.gateway.keys import ISO_NAME, Ticket
from metalshard.worker.media import scripts
from metalshard.worker.media.library import Library
from metalshard.worker.media.template import GRUB_CONFIG, INITRAMFS, KERNEL, NETWORK_DATA, Segment, Template, cut
from metalshard.worker.media.web import is_web_url

CHUNK = 128 << 10
TRUST_SECONDS = 10
"""A BMC reads an ISO in hundreds of requests. For this long, one look at the host serves them all."""
TRUSTED_BOOTS = 4096

SENT = Counter("metalshard_media_sent_bytes", "Bytes of boot media sent.")


@dataclass(frozen=True, slots=True)
class _Medium:
    image: AgentImage
    arguments: list[str]
    network_data: bytes


class Downloads:
    def __init__(
        self, settings: AgentSettings, client: Client, boots: Boots, directory: Directory, library: Library
    ) -> None:
        self._settings = settings
        self._client = client
        self._boots = boots
        self._directory = directory
        self._library = library
        self._medium = alru_cache(TRUSTED_BOOTS, ttl=TRUST_SECONDS)(self._read_medium)

    def iso_routes(self) -> list[web.RouteDef]:
        return [web.get(f"/media/{TICKET_PATH}/{ISO_NAME}", self._iso)]

    def ipxe_routes(self) -> list[web.RouteDef]:
        return [
            web.get("/boot.ipxe", self._ipxe_entry),
            web.get("/ipxe/{mac}", self._ipxe_script),
            web.get(f"/media/{TICKET_PATH}/{{part:kernel|initramfs}}", self._part),
        ]

    async def _iso(self, request: web.Request) -> web.StreamResponse:
        medium = await self._medium(self._boots.ticket("media", request))
        template = await self._library.get(medium.image)
        files = {GRUB_CONFIG: scripts.grub_config(medium.arguments), NETWORK_DATA: medium.network_data}
        return await _send(request, template, template.overlay(files))

    async def _part(self, request: web.Request) -> web.StreamResponse:
        template = await self._library.get((await self._medium(self._boots.ticket("media", request))).image)
        part = KERNEL if request.match_info["part"] == "kernel" else INITRAMFS
        return await _send(request, template, [template.spans[part]])

    async def _ipxe_entry(self, request: web.Request) -> web.Response:
        return web.Response(text=scripts.IPXE_ENTRY)

    async def _ipxe_script(self, request: web.Request) -> web.Response:
        mac = normalise_mac(request.match_info["mac"])
        ticket = self._directory.find([mac], ready_made=False)
        if (await self._boots.read(ticket)).contact.url:
            raise web.HTTPNotFound
        media_url = self._settings.gateway_http_url.rstrip("/") + self._boots.keys.path("media", ticket)
        return web.Response(text=scripts.ipxe_script(media_url, mac, (await self._medium(ticket)).arguments))

    async def _read_medium(self, ticket: Ticket) -> _Medium:
        boot = await self._boots.read(ticket)
        self._boots.check_fresh(boot)
        image, extra = await self._image(boot)
        keys = self._boots.keys
        api_url = self._settings.gateway_url.rstrip("/") + keys.path("agent", ticket)
        arguments = [
            *scripts.extra_arguments(f"{self._settings.agent_kernel_arguments} {extra}"),
            *scripts.agent_arguments(api_url, keys.token(ticket), inspect=boot.record.inspect),
        ]
        network_data = b"{}"
        if name := boot.host.spec.preprovisioning_network_data_name:
            # When a namespace is deleted its Secrets go first, and DHCP is the only hope of cleaning.
            with suppress(*(Standing,) if boot.host.metadata.deletion_timestamp else ()):
                network_data, _ = await secrets.agent_network_data(self._client, Key(ticket.namespace, name))
        return _Medium(image, arguments, network_data)

    async def _image(self, boot: Boot) -> tuple[AgentImage, str]:
        """Return the parts to boot, and the kernel arguments that come with them."""
        image, extra = self._settings.image(boot.record.architecture), ""
        if boot.record.source is Source.INITRD and self._settings.preprovisioning_images == "external":
            found = await self._client.get(PREPROVISIONING_IMAGES, boot.ticket.key)
            # Only the operator's own settings may name a file.
            if not found or not all(map(is_web_url, (found.status.image_url, found.status.kernel_url or "http://"))):
                raise web.HTTPNotFound
            image = image._replace(kernel=found.status.kernel_url or image.kernel, initramfs=found.status.image_url)
            extra = found.status.extra_kernel_params
        elif boot.record.source is not Source.OURS:
            raise web.HTTPNotFound
        if not image.kernel:
            raise web.HTTPNotFound
        return image, extra


async def _send(request: web.Request, template: Template, segments: list[Segment]) -> web.StreamResponse:
    size = sum(map(len, segments))
    response = web.StreamResponse(headers={hdrs.ACCEPT_RANGES: "bytes", hdrs.CACHE_CONTROL: "no-store"})
    start, stop = 0, size
    # A Range that we do not understand, such as one with several parts, may be ignored.
    with suppress(ValueError):
        if hdrs.RANGE in request.headers:
            start, stop, _ = request.http_range.indices(size)
            if start >= stop:
                raise web.HTTPRequestRangeNotSatisfiable(headers={hdrs.CONTENT_RANGE: f"bytes */{size}"})
            response.set_status(HTTPStatus.PARTIAL_CONTENT)
            response.headers[hdrs.CONTENT_RANGE] = f"bytes {start}-{stop - 1}/{size}"
    response.content_type = "application/octet-stream"
    response.content_length = stop - start
    with suppress(ConnectionError):
        await response.prepare(request)
        if request.method == hdrs.METH_GET:
            for segment in cut(segments, start, stop):
                for offset in range(0, len(segment), CHUNK):
                    part = segment[offset : offset + CHUNK]
                    data = part if isinstance(part, bytes) else os.pread(template.file.fileno(), len(part), part.start)
                    await response.write(data)
                    SENT.inc(len(data))
                    await asyncio.sleep(0)  # A write to a fast reader never waits, and would hold up the rest.
    return response
