"""A request to a BMC, and the ways to answer one."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import orjson

if TYPE_CHECKING:
    from metalshard.bench.sim.machine import Machine

Json = dict[str, Any]


class Refusal(Exception):
    """Raised by a route or an interceptor to answer with a Redfish error. A bare name is one of the Base registry's."""

    def __init__(self, status: int, message_id: str = "GeneralError", *arguments: str) -> None:
        self.status, self.arguments = status, arguments
        self.message_id = message_id if "." in message_id else f"Base.1.12.{message_id}"


@dataclass(slots=True)
class Request:
    machine: "Machine"
    method: str
    target: str
    """The path and query as they were sent."""
    path: str
    """Unquoted, with no query or trailing slash."""
    query: dict[str, str]
    headers: dict[str, str] = field(repr=False)
    """By lower-case name."""
    body: bytes = field(repr=False)
    login: str = ""
    """Once authenticated: the session's ID, or "basic"."""

    def json(self) -> Json:
        try:
            body = orjson.loads(self.body or b"{}")
        except orjson.JSONDecodeError:
            body = None
        if not isinstance(body, dict):
            raise Refusal(400, "MalformedJSON")
        return body


@dataclass(slots=True)
class Reply:
    status: int = 204
    body: Json | bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    effect: str = ""
    """For the ledger: what a write changed."""


@dataclass(slots=True)
class Raw:
    """Bytes to send in place of an HTTP reply, after which the connection is closed. None resets it."""

    chunks: AsyncIterator[bytes] | None = None


Answer = Reply | Raw
Interceptor = Callable[[Request], Answer | Awaitable[Answer | None] | None]
"""Sees a request before the BMC does, and returns None to let it pass. `bmc.serve` gives the BMC's own answer."""
