"""HTTP to one BMC: connections, deadlines, size limits, redirects and the fence.

A write leaves at most once, unless the BMC answers with a redirect. Once it may have left, a failure is `Uncertain`.
"""

import asyncio
import os
import ssl
import zlib
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import Any

import aiohttp
import orjson
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from metalshard.crds.names import BMC_OPTIONS
from metalshard.worker.faults import Fault, Passing, Standing, Uncertain
from metalshard.worker.machine import Access
from metalshard.worker.redfish import tls
from metalshard.worker.redfish.bmc import Bmc
from metalshard.worker.redfish.documents import canonical, printable
from metalshard.worker.redfish.metrics import LATENCY
from metalshard.worker.redfish.replies import Reply

Fence = Callable[[], AbstractContextManager[object]]
"""Entered once connected, just before a write leaves, and left when its reply is in."""

MAX_REPLY = 1 << 20
MAX_REDIRECTS = 3
WARM_SECONDS = 1.0
"""A write takes only a connection that was used this recently: no BMC's idle timeout is so short."""
LONGEST_WARM_SECONDS = 10.0
"""Or, up to this, within half the time for which the BMC has been seen to keep one."""
SPARE_SECONDS = 2.0
"""How long after a burst its extra connections are closed."""

_LEGACY_HINT = f"if its firmware is old, update it or annotate the host with {BMC_OPTIONS}: legacy-tls"


class _Fenced(Exception):
    """Carries whatever the fence raised past aiohttp's handlers and ours."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _TooLarge(Exception):
    pass


@dataclass(slots=True)
class _Attempt:
    write: bool
    fence: Fence | None
    held: ExitStack
    protocol: ResponseHandler | None = None
    """Set once the request may have left."""
    idle: float | None = None
    """For how long its connection had been unused, unless that is new."""


_ATTEMPT: ContextVar[_Attempt] = ContextVar("attempt")


class _Connector(aiohttp.TCPConnector):
    """Steps in between connecting and sending, and knows how long each kept connection has been idle."""

    def __init__(self, context: ssl.SSLContext | bool, keep_alive: bool) -> None:
        # Idle connections are kept for as long as the BMC keeps them.
        super().__init__(ssl=context, force_close=not keep_alive, keepalive_timeout=None, ttl_dns_cache=60, limit=0)
        self._idle_since: dict[ResponseHandler, float] = {}
        self._warm_seconds = WARM_SECONDS
        self._tls_session: ssl.SSLSession | None = None
        self._trimming: asyncio.TimerHandle | None = None

    async def connect(self, *args: Any, **kwargs: Any) -> Connection:
        attempt = _ATTEMPT.get()
        if attempt.protocol is not None:  # aiohttp is repeating a request whose connection was cut.
            self.note_cut(attempt)
            if attempt.write:
                raise aiohttp.ServerDisconnectedError
            self._close_idle(0)
        elif attempt.write:
            self._close_idle(self._warm_seconds)

        offered, self._tls_session = self._tls_session, None  # If the handshake fails, the next starts afresh.
        token = tls.RESUME.set(offered)
        try:
            connection = await super().connect(*args, **kwargs)
        finally:
            tls.RESUME.reset(token)
        assert connection.protocol is not None
        idle_since = self._idle_since.pop(connection.protocol, None)
        self._tls_session = offered if idle_since else _session_of(connection, offered)

        if attempt.fence:
            try:
                attempt.held.enter_context(attempt.fence())
            except Exception as error:
                connection.close()
                raise _Fenced(error) from None
        attempt.protocol = connection.protocol
        attempt.idle = None if idle_since is None else monotonic() - idle_since
        return connection

    def note_cut(self, attempt: _Attempt) -> None:
        if attempt.idle is not None:
            # If this BMC cuts even a connection just used, each write gets a new one.
            self._warm_seconds = 0 if attempt.idle < WARM_SECONDS else min(self._warm_seconds, WARM_SECONDS)

    def note_done(self, attempt: _Attempt) -> None:
        if self._warm_seconds and attempt.idle:
            self._warm_seconds = max(self._warm_seconds, min(attempt.idle / 2, LONGEST_WARM_SECONDS))
        self._idle_since = {kept: since for kept, since in self._idle_since.items() if kept.is_connected()}
        # aiohttp frees a connection as the reply ends, so another request may have it by now.
        if attempt.protocol is not None and attempt.protocol.is_connected() and attempt.protocol not in self._acquired:
            self._idle_since[attempt.protocol] = monotonic()
        if len(self._idle_since) > 1:
            if self._trimming:
                self._trimming.cancel()
            self._trimming = asyncio.get_running_loop().call_later(SPARE_SECONDS, self._close_idle, 0, 1)

    def _close_idle(self, older_than: float, keep: int = 0) -> None:
        now = monotonic()
        for protocol, since in list(reversed(self._idle_since.items()))[keep:]:
            if now - since >= older_than:
                del self._idle_since[protocol]
                protocol.close()


def _session_of(connection: Connection, offered: ssl.SSLSession | None) -> ssl.SSLSession | None:
    """Return the session to resume next time. Under TLS 1.3 resuming saves nothing."""
    secured = connection.transport.get_extra_info("ssl_object") if connection.transport else None
    if secured is None or secured.version() == "TLSv1.3":
        return None
    return offered if secured.session_reused else secured.session


class Wire:
    def __init__(self, bmc: Bmc, access: Access, user_agent: str) -> None:
        self._bmc = bmc
        self._access = access
        self._origin = URL(access.address.origin)
        self._last_url = "", self._origin
        self._headers = {"User-Agent": user_agent, "Accept": "application/json", "OData-Version": "4.0"}
        self._client: tuple[aiohttp.ClientSession, _Connector] | None = None
        self._closed = False
        self._respelled: dict[str, str] = {}

    async def send(
        self,
        method: str,
        path: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        *,
        fence: Fence | None = None,
        limit: int = MAX_REPLY,
        repeatable: bool = False,
    ) -> Reply:
        """Return the reply, whatever its status, after redirects within the BMC. What is `repeatable` is no write."""
        target = self._respelled.get(path, path)
        for _ in range(MAX_REDIRECTS + 1):
            async with self._bmc:
                attempt = _Attempt(write=method != "GET" and not repeatable, fence=fence, held=ExitStack())
                status, answer, content = await self._exchange(method, target, body, headers, attempt, limit)
            reply = Reply(method, path, status, answer, content, body)
            if not 300 <= status < 400:
                return reply
            target = self._redirected(reply, target)
            if canonical(target) == canonical(path) and len(self._respelled) < 16:
                self._respelled[path] = target
        raise Standing(f"BMC {self._bmc.name} redirects {reply.request} in circles; check the BMC address")

    async def close(self) -> None:
        self._closed = True
        if self._client:
            await self._client[0].close()

    def _redirected(self, reply: Reply, source: str) -> str:
        try:
            url = self._url(source).join(URL(reply.headers.get("Location", "")))
            here = (url.scheme, url.host, url.port) == (self._origin.scheme, self._origin.host, self._origin.port)
        except ValueError:
            here = False
        # After a write, 302 and 303 can also mean "done, and the result is over there".
        moved = reply.status in (301, 307, 308) or reply.method == "GET"
        if here and (moved or (reply.status == 302 and url.raw_path != source == url.raw_path.rstrip("/"))):
            return url.raw_path_qs
        if not moved:
            raise self._passing(Uncertain, reply.method, f"answered {reply.request} with HTTP {reply.status}")
        raise Standing(
            f"BMC {self._bmc.name} redirects {reply.request} to another host, port or scheme, where credentials "
            "are not sent; put the BMC's own address in spec.bmc.address"
        )

    def _url(self, path: str) -> URL:
        if self._last_url[0] != path:  # Polls ask for one path, and there are more BMCs than yarl's cache holds.
            self._last_url = path, URL(f"{self._access.address.origin}{path}")
        return self._last_url[1]

    def _open(self) -> tuple[aiohttp.ClientSession, _Connector]:
        if self._closed:
            raise Passing(f"the connection to BMC {self._bmc.name} has been closed")
        if self._client is None:
            access, settings = self._access, self._bmc.settings
            context = access.address.tls and tls.client_context(
                verify=access.verify, ca=access.ca, fleet_ca_file=settings.bmc_ca_file, legacy=access.legacy_tls
            )
            connector = _Connector(context, access.keep_alive)
            session = aiohttp.ClientSession(
                connector=connector,
                headers=self._headers,
                skip_auto_headers=("Accept-Encoding",),
                auto_decompress=False,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=settings.bmc_request_seconds, connect=settings.bmc_connect_seconds),
            )
            self._client = session, connector
        return self._client

    async def _exchange(
        self, method: str, path: str, body: object, headers: Mapping[str, str] | None, attempt: _Attempt, limit: int
    ) -> tuple[int, Mapping[str, str], bytes]:
        session, connector = self._open()
        data = None if body is None else orjson.dumps(body)
        if data is not None:
            headers = {**(headers or {}), "Content-Type": "application/json"}
        token = _ATTEMPT.set(attempt)
        started = monotonic()
        try:
            async with session.request(
                method, self._url(path), data=data, headers=headers, allow_redirects=False
            ) as response:
                content = await _read(response, limit)
        except _Fenced as fenced:
            raise fenced.error from None
        except (aiohttp.ClientError, HttpProcessingError, OSError, ValueError, zlib.error, _TooLarge) as error:
            connector.note_cut(attempt)
            raise self._fault(error, attempt, method, path, limit) from None
        finally:
            _ATTEMPT.reset(token)
            attempt.held.close()
        connector.note_done(attempt)
        LATENCY.labels(self._bmc.vendor, "write" if attempt.write else "read").observe(monotonic() - started)
        return response.status, response.headers, content

    def _fault(self, error: Exception, attempt: _Attempt, method: str, path: str, limit: int) -> Fault:
        """Name a failure in our own words: a library's message may quote the request or the reply."""
        if attempt.protocol is None or isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            return self._unreachable(error, method)
        request = f"{method} {printable(path.partition('?')[0])}"
        if isinstance(error, TimeoutError):
            what = f"did not finish answering {request} in {self._bmc.settings.bmc_request_seconds:g} s"
        elif isinstance(error, _TooLarge):
            what = f"answered {request} with more than {limit >> 10} KiB"
        elif isinstance(error, aiohttp.ClientConnectionError | OSError):
            what = f"closed the connection during {request}"
        else:
            what = f"answered {request} with broken HTTP"
        if attempt.write:
            return self._passing(Uncertain, method, f"{what}, and may have carried it out")
        if isinstance(error, _TooLarge):
            return Standing(f"BMC {self._bmc.name} {what}; check that the address names a Redfish service")
        return self._passing(Passing, method, f"{what}; if this lasts, check the address and restart the BMC")

    def _unreachable(self, error: Exception, method: str) -> Fault:
        name = self._bmc.name
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            reason = getattr(error.certificate_error, "verify_message", "verification failed")
            return Standing(
                f"the TLS certificate of BMC {name} is not trusted ({printable(reason)}); put its CA in the BMC Secret "
                "as ca.crt or in --bmc-ca-file, or set spec.bmc.disableCertificateVerification"
            )
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
        if isinstance(cause, ConnectionResetError | ssl.SSLEOFError | ssl.SSLZeroReturnError):
            hint = f" in the TLS handshake; {_LEGACY_HINT}" if self._access.address.tls else ""
            return self._passing(Passing, method, f"closed the connection{hint}")
        if isinstance(cause, ssl.SSLError):
            return Standing(
                f"the TLS handshake with BMC {name} failed ({getattr(cause, 'reason', None) or 'no reason given'}); "
                f"{_LEGACY_HINT}; if it serves plain HTTP, add +http to the address's scheme"
            )
        if isinstance(error, aiohttp.ClientConnectorDNSError):
            why = "its name does not resolve"
        elif isinstance(cause, TimeoutError):
            why = f"no connection in {self._bmc.settings.bmc_connect_seconds:g} s"
        elif isinstance(cause, OSError) and cause.errno:
            why = os.strerror(cause.errno).lower()
        else:
            return self._passing(Passing, method, "cannot be reached; check spec.bmc.address and the network")
        fault = self._passing(Passing, method, f"cannot be reached ({why}); check spec.bmc.address and the network")
        self._bmc.rest(fault.retry_after, str(fault))
        return fault

    def _passing(self, kind: type[Passing], method: str, what: str) -> Passing:
        return kind(f"BMC {self._bmc.name} {what}", retry_after=self._bmc.backoff(method).fail())


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    if (response.content_length or 0) > limit:
        raise _TooLarge
    body = bytearray()
    while chunk := await response.content.readany():
        body += chunk
        if len(body) > limit:
            raise _TooLarge
    if response.headers.get("Content-Encoding", "").lower() != "gzip":
        return bytes(body)
    # We never ask for gzip, but iLO stores its registries that way.
    inflated = zlib.decompressobj(wbits=31).decompress(body, limit + 1)
    if len(inflated) > limit:
        raise _TooLarge
    return inflated
