"""/metrics, /healthz and /readyz."""

import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path

from aiohttp import web

from metalshard.kube.client import Client
from metalshard.kube.errors import ApiError
from metalshard.kube.timing import now
from metalshard.leader.metrics import PodMetrics
from metalshard.leader.pod import Pod
from metalshard.leader.reviews import Reviewer
from metalshard.leader.supervisor import stuck_seconds
from metalshard.settings.operator import Settings


def listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    return socket.create_server((host.strip("[]"), int(port)), family=family, dualstack_ipv6=both)


def tls_context(settings: Settings) -> ssl.SSLContext | None:
    """A context that takes up a renewed certificate at the next handshake."""
    if not settings.http_tls_cert_file:
        return None
    files = [Path(settings.http_tls_cert_file), Path(settings.http_tls_key_file)]

    def load() -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(files[0], files[1])
        return context

    loaded: list[int] = []
    first = current = load()

    def refresh(connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        nonlocal current, loaded
        with suppress(OSError):  # Caught halfway through a renewal: the old pair serves on.
            if (stamps := [file.stat().st_mtime_ns for file in files]) != loaded:
                current, loaded = load(), stamps
        connection.context = current

    first.sni_callback = refresh
    return first


@asynccontextmanager
async def serving(settings: Settings, client: Client, pod: Pod, listener: socket.socket) -> AsyncIterator[None]:
    pod_metrics = PodMetrics(pod)
    reviewer = Reviewer(client)

    def silent_for(seconds: float) -> list[str]:
        pulses = {name: slot.pulse.read().at for name, slot in pod.slots.items()}
        return [f"{name} is stuck" for name, at in pulses.items() if at and now() - at > seconds]

    async def healthz(request: web.Request) -> web.Response:
        # Restarting the pod is the last resort, for when the supervisor has failed to replace the process.
        return _verdict(silent_for(2 * stuck_seconds(settings)))

    async def readyz(request: web.Request) -> web.Response:
        unready = [f"{name} is not ready" for name, slot in pod.slots.items() if not slot.pulse.read().ready]
        hold = pod.hold.read()
        return _verdict([hold] if hold else silent_for(stuck_seconds(settings) / 3) + unready)

    async def metrics(request: web.Request) -> web.Response:
        if settings.metrics_auth:
            try:
                status = await reviewer.verdict(request.headers.get("Authorization", ""))
            except ApiError as error:
                return _verdict([f"cannot review the token: the API server answered {error.code or 'nothing'}"])
            if status is not HTTPStatus.OK:
                return web.Response(status=status, text=f"{status.phrase}\n")
        content_type = "text/plain; version=0.0.4; charset=utf-8"
        return web.Response(body=await pod_metrics.scrape(), headers={"Content-Type": content_type})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener, ssl_context=tls_context(settings)).start()
        yield
    finally:
        await runner.cleanup()


def _verdict(problems: list[str]) -> web.Response:
    return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")
