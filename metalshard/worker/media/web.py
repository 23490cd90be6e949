"""Fetching from servers that users name. A fault says why in our words, and never quotes the server."""

import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from ipaddress import IPv6Address, ip_address
from pathlib import Path

import aiohttp
import certifi

from metalshard.crds.address import redact
from metalshard.worker.faults import Passing, Standing

CONNECT_SECONDS = 10
STALL_SECONDS = 60


def is_web_url(text: str) -> bool:
    return text.startswith(("http://", "https://"))


def trusted_cas(ca_file: str) -> str:
    """The public CAs and the user's, as PEM. The operator and the agent trust the same ones."""
    return "\n".join(Path(file).read_text() for file in (certifi.where(), ca_file) if file)


def open_session(ca_file: str) -> aiohttp.ClientSession:
    context = ssl.create_default_context(cafile=certifi.where())
    if ca_file:
        context.load_verify_locations(ca_file)
    connector = aiohttp.TCPConnector(ssl=context, socket_factory=_socket)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


def is_link_local(address: str) -> bool:
    ip = ip_address(address)
    return ((isinstance(ip, IPv6Address) and ip.ipv4_mapped) or ip).is_link_local


def _socket(info: aiohttp.AddrInfoType) -> socket.socket:
    """Checked here, an address is refused whatever name or redirect led to it."""
    family, kind, protocol, _, address = info
    if is_link_local(address[0]):
        raise PermissionError(0, "link-local addresses are refused")
    return socket.socket(family, kind, protocol)


@asynccontextmanager
async def fetch(
    session: aiohttp.ClientSession, url: str, what: str, seconds: float
) -> AsyncIterator[aiohttp.ClientResponse]:
    """GET a URL, and turn any failure of the request or of reading its body into a fault."""
    failed = f"The {what} {redact(url)} cannot be fetched"
    timeout = aiohttp.ClientTimeout(total=seconds, sock_connect=CONNECT_SECONDS, sock_read=STALL_SECONDS)
    try:
        async with session.get(url, timeout=timeout) as response:
            if response.status != HTTPStatus.OK:
                passing = response.status >= 500 or response.status == HTTPStatus.TOO_MANY_REQUESTS
                raise (Passing if passing else Standing)(f"{failed}: HTTP {response.status}")
            yield response
    except aiohttp.ClientConnectorCertificateError:
        raise Standing(f"{failed}: its certificate is not trusted; see --image-ca-file") from None
    except aiohttp.ClientConnectorDNSError:
        raise Passing(f"{failed}: its host name does not resolve") from None
    except (aiohttp.TooManyRedirects, ValueError):
        raise Standing(f"{failed}: the URL, or a redirect from it, is invalid") from None
    except (aiohttp.ClientError, TimeoutError):
        raise Passing(f"{failed}: the operator gets no answer from its server") from None


async def read_up_to(response: aiohttp.ClientResponse, limit: int) -> bytes:
    body = bytearray()
    while len(body) < limit and (chunk := await response.content.read(min(limit - len(body), 1 << 16))):
        body += chunk
    return bytes(body)
