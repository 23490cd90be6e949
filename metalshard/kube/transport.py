"""HTTP to the API server: credentials, deadlines and Retry-After. Every failure leaves as an `ApiError`."""

import asyncio
import socket
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from urllib.parse import urlencode

import aiohttp
import msgspec
from yarl import URL

from metalshard import __version__
from metalshard.kube.credentials import Credentials, ssl_context
from metalshard.kube.errors import ApiError, ConfigError, Unavailable, error_for

JSON = "application/json"
REQUEST_SECONDS = 60.0
"""Covers the 15 s that Priority and Fairness may queue a request, and its longest Retry-After of 32 s."""
CONNECT_SECONDS = 5.0
RELOAD_GAP_SECONDS = 1.0
MAX_RETRIES = 10
MAX_LINE_BYTES = 16 << 20
_PROBES = {"TCP_KEEPIDLE": 4, "TCP_KEEPINTVL": 2, "TCP_KEEPCNT": 3}
"""A watch on an API server that has lost power is found dead in 10 s. Else it would look merely quiet."""


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    query: Mapping[str, str] = field(default_factory=dict)
    body: bytes | None = field(default=None, repr=False)
    content_type: str = JSON
    accept: str = JSON

    def __str__(self) -> str:
        return f"{self.method} {self.path}"


class _Status(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""


def refusal(request: Request, body: bytes | msgspec.Raw, code: int = 0, retry_after: float = 0.0) -> ApiError:
    """Turn a Status object into an error."""
    try:
        status = msgspec.json.decode(body, type=_Status)
    except ValueError:
        status = _Status()
    code = code or status.code
    # The server and its admission webhooks may quote what was sent, or what is stored.
    discreet = request.body is not None and "/secrets" in request.path
    detail = status.reason if discreet else status.message[:2000]
    return error_for(code, f"{request}: {code} {detail}".rstrip(), retry_after)


def _probing_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in _PROBES.keys() & vars(socket):  # macOS lacks the first.
        made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _PROBES[name])
    return made


class Transport:
    """One pool of connections, bound to the event loop that it was made in."""

    def __init__(self, credentials: Credentials, reload: Callable[[], Awaitable[Credentials]]) -> None:
        self.credentials = credentials
        self._reload = reload
        self._reloading = asyncio.Lock()
        self._reloaded_at = float("-inf")
        self._session = aiohttp.ClientSession(
            # No cap: each watch holds a connection, and other requests are bounded before they get here.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=30, socket_factory=_probing_socket),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": f"metalshard/{__version__}", "Accept-Encoding": "identity"},
        )

    def twin(self) -> "Transport":
        return Transport(self.credentials, self._reload)

    async def close(self) -> None:
        await self._session.close()

    async def send(self, request: Request, seconds: float = REQUEST_SECONDS) -> bytes:
        async with self._deadline(request, seconds), await self._open(request, seconds) as response:
            return await response.read()

    async def lines(self, request: Request, idle_seconds: float) -> AsyncGenerator[list[bytes]]:
        """Yield a stream's whole lines, as many at a time as have arrived."""
        async with self._deadline(request, REQUEST_SECONDS):
            response = await self._open(request, REQUEST_SECONDS)
        try:
            rest = b""
            while True:
                async with self._deadline(request, idle_seconds):
                    chunk = await response.content.readany()
                if not chunk:
                    return
                *lines, rest = (rest + chunk).split(b"\n")
                if len(rest) > MAX_LINE_BYTES:
                    raise Unavailable(f"{request}: an event is larger than {MAX_LINE_BYTES} bytes")
                yield lines
        finally:
            response.close()

    @asynccontextmanager
    async def _deadline(self, request: Request, seconds: float) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise Unavailable(f"{request}: the API server did not answer in time") from None
        except aiohttp.ClientResponseError as error:  # Its text has the proxy's URL, which may hold a password.
            raise Unavailable(f"{request}: no valid HTTP reply ({error.status})") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Unavailable(f"{request}: {error}") from None

    async def _open(self, request: Request, seconds: float) -> aiohttp.ClientResponse:
        give_up = time.monotonic() + seconds
        if time.time() >= self.credentials.stale_at and not self._reloading.locked():
            await self._refresh()
        retries = 0
        while True:
            used = self.credentials
            response = await self._attempt(request, used)
            if response.status < 300:
                return response
            async with response:
                header = response.headers.get("Retry-After", "")
                error = refusal(
                    request, await response.read(), response.status, int(header) if header.isdecimal() else 0
                )
            retries += 1
            if error.code == 401 and retries == 1:
                await self._refresh()
                if (used.authorization, used.trust) != (self.credentials.authorization, self.credentials.trust):
                    continue
            invited = isinstance(error, Unavailable) and header.isdecimal()
            if not invited or retries > MAX_RETRIES or time.monotonic() + error.retry_after >= give_up:
                raise error
            await asyncio.sleep(error.retry_after)

    async def _attempt(self, request: Request, credentials: Credentials) -> aiohttp.ClientResponse:
        headers = {"Accept": request.accept, "Content-Type": request.content_type}
        if credentials.authorization:
            headers["Authorization"] = credentials.authorization
        query = f"?{urlencode(request.query)}" if request.query else ""
        return await self._session.request(
            request.method,
            URL(f"{credentials.server}{request.path}{query}", encoded=True),
            data=request.body,
            headers=headers,
            ssl=ssl_context(credentials.trust),
            server_hostname=credentials.server_name,
            proxy=credentials.proxy,
            allow_redirects=False,
        )

    async def _refresh(self) -> None:
        async with self._reloading:
            if time.monotonic() - self._reloaded_at < RELOAD_GAP_SECONDS:
                return
            try:
                fresh = await self._reload()
                # `kubectl config use-context` must not carry a running process off to another cluster.
                if fresh.server != self.credentials.server:
                    raise ConfigError("the kubeconfig now names another server")
                self.credentials = fresh
            except ConfigError as error:
                import structlog  # Here, as it would add a fifth to the time that `shardctl status` takes.

                structlog.get_logger().warning("keeping the credentials that we have", error=str(error))
            finally:
                self._reloaded_at = time.monotonic()
