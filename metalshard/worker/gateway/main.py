"""Wires the gateway together. No URL is logged, since most of them are secrets."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import structlog
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import Counter
from yarl import URL

from metalshard.kube.client import Client
from metalshard.kube.errors import ApiError, Unavailable
from metalshard.settings.agent import AgentImage
from metalshard.settings.operator import Settings
from metalshard.worker.faults import Fault
from metalshard.worker.gateway.boots import Boots, Directory
from metalshard.worker.gateway.callbacks import MAX_BODY, Callbacks
from metalshard.worker.gateway.downloads import Downloads
from metalshard.worker.gateway.keys import Keys
from metalshard.worker.media.library import Library
from metalshard.worker.media.web import open_session, trusted_cas

NICENESS = 5
"""When the pod is short of CPU, workers go first."""
RETRY_SECONDS = 2
DRAIN_SECONDS = 5
BACKLOG = 2048

REQUESTS = Counter("metalshard_gateway_requests", "Requests to the gateway.", ["code"])
log = structlog.get_logger()


async def serve(settings: Settings, client: Client) -> None:
    """Be the gateway process, until cancelled."""
    os.nice(NICENESS)
    await run(settings, client)


async def run(settings: Settings, client: Client) -> None:
    agent = settings.agent
    keys = await _load_keys(client)
    cas = keys.ca.decode() + await asyncio.to_thread(trusted_cas, agent.image_ca_file)
    async with open_session(agent.image_ca_file) as session, asyncio.TaskGroup() as tasks, AsyncExitStack() as sites:
        library = Library(session, cas, tasks)
        for architecture in agent.architectures:
            tasks.create_task(_build_early(library, agent.image(architecture)))
        directory = Directory(client, settings.namespaces)
        if agent.network_boot or agent.lookup_by_mac:
            tasks.create_task(directory.run())
        boots = Boots(client, keys)
        downloads = Downloads(agent, client, boots, directory, library)
        secure = downloads.iso_routes() + Callbacks(boots, directory if agent.lookup_by_mac else None).routes()
        tls = keys.server_context(URL(agent.gateway_url).raw_host or "")
        await sites.enter_async_context(_site(secure, agent.gateway_address, tls))
        if agent.gateway_http_url:
            plain = downloads.iso_routes() if agent.media_over_http else []
            plain += downloads.ipxe_routes() if agent.network_boot else []
            await sites.enter_async_context(_site(plain, agent.gateway_http_address, None))
        log.info("gateway is listening", address=agent.gateway_address)
        await asyncio.Future()


async def _load_keys(client: Client) -> Keys:
    while True:
        try:
            return await Keys.read_or_create(client)
        except Unavailable as error:
            log.warning("cannot read the gateway's Secret", error=str(error))
            await asyncio.sleep(RETRY_SECONDS)


async def _build_early(library: Library, image: AgentImage) -> None:
    with suppress(Fault):
        await library.get(image)


@asynccontextmanager
async def _site(routes: list[web.RouteDef], address: str, tls: ssl.SSLContext | None) -> AsyncIterator[None]:
    app = web.Application(middlewares=[_answer], client_max_size=MAX_BODY)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=DRAIN_SECONDS, keepalive_timeout=60)
    await runner.setup()
    host, _, port = address.rpartition(":")
    try:
        await web.TCPSite(runner, host.strip("[]") or None, int(port), ssl_context=tls, backlog=BACKLOG).start()
        yield
    finally:
        await runner.cleanup()


@web.middleware
async def _answer(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        response = await handler(request)
    except web.HTTPException as refusal:
        # One refusal can reach several requests that waited on the same read, and a response is sent only once.
        response = web.Response(status=refusal.status, headers=refusal.headers, body=refusal.body)
    except (ApiError, Fault) as error:
        host = "/".join(request.match_info.get(part, "") for part in ("namespace", "name"))
        log.warning("cannot answer a host", host=host, error=str(error))
        response = web.Response(status=503, headers={"Retry-After": str(RETRY_SECONDS)})
    REQUESTS.labels(response.status).inc()
    return response
