"""Runs sushy's blocking calls over our client, on the event loop, so that it shares the login, limits and fence.

Import this module where it is needed: sushy is large, and a worker that only polls does without it. Do not call
what in sushy waits for a task or a reboot, since that sleeps on the loop.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

import greenback
import orjson
import requests
from requests.adapters import BaseAdapter
from sushy import exceptions
from sushy.connector import Connector

from metalshard.worker.faults import Standing, Unsupported
from metalshard.worker.redfish.client import Client
from metalshard.worker.redfish.documents import Doc, canonical, local_path
from metalshard.worker.redfish.replies import Reply
from metalshard.worker.redfish.wire import MAX_REPLY

T = TypeVar("T")

# sushy logs request bodies and replies, which hold media URLs and BIOS passwords.
logging.getLogger("sushy").propagate = False
logging.getLogger("sushy").addHandler(logging.NullHandler())

_LACKING = (exceptions.MissingActionError, exceptions.MissingAttributeError, exceptions.InvalidParameterValueError)


class _Escape(BaseException):
    """Carries a fault, or the fence's exception, past sushy's handlers."""

    def __init__(self, error: Exception) -> None:
        self.error = error


class _Adapter(BaseAdapter):
    """Raises none of requests' errors, which are what sushy would answer by sleeping and resending."""

    def __init__(self, client: Client, fresh: tuple[Doc, ...], limit: int) -> None:
        super().__init__()
        self._client = client
        self._limit = limit
        self._read = {canonical(doc.path): doc for doc in fresh if doc}
        self.last: Reply | None = None
        self.refused_write: Reply | None = None

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        try:
            reply = greenback.await_(self._send(request))
        except Exception as error:
            raise _Escape(error) from None
        response = requests.Response()
        response.status_code, response._content, response.encoding = reply.status, reply.body, "utf-8"
        response.request, response.url = request, request.url or ""
        response.headers.update(reply.headers)
        return response

    def close(self) -> None:
        """The connections are the client's."""

    async def _send(self, request: requests.PreparedRequest) -> Reply:
        method, path = request.method or "GET", local_path(request.url or "")
        body = orjson.loads(request.body) if isinstance(request.body, bytes) else None
        known = self._read.get(canonical(path))
        if method == "GET" and known:
            return Reply(method, path, 200, {"ETag": known.etag}, orjson.dumps(known.fields))
        if method == "PATCH":
            reply = await self._client.try_patch(known or await self._client.get(path), body)
        else:
            reply = await self._client.request(method, path, body, limit=self._limit)
        self.last = reply
        if method != "GET":
            self._read.clear()
            self.refused_write = None if reply.ok else reply
            if reply.status == 412 or reply.status >= 500:  # sushy would send it again.
                raise self._client.fault(reply)
        elif reply.ok and (doc := reply.parse()):
            self._read[canonical(path)] = doc
        return reply


async def run_sushy(
    client: Client, call: Callable[[Connector], T], *fresh: Doc, limit: int = MAX_REPLY
) -> tuple[T, Reply | None]:
    """Return what `call` makes of a connector, and the last reply. `fresh` documents answer reads until a write."""
    adapter = _Adapter(client, fresh, limit)
    connector = Connector("http://bmc.invalid")  # Only paths reach the client.
    connector._session.trust_env = False
    connector._session.adapters.clear()
    connector._session.mount("", adapter)
    try:
        result = await greenback.with_portal_run_sync(call, connector)
    except _Escape as escape:
        raise escape.error from None
    except Exception as error:  # A reply of the wrong shape can make sushy raise anything.
        if adapter.last and not adapter.last.ok:
            raise client.fault(adapter.last) from None
        kind = Unsupported if isinstance(error, _LACKING) else Standing
        raise kind(
            f"BMC {client.bmc.name} lacks what this operation needs ({type(error).__name__}); update its firmware"
        ) from None
    if adapter.refused_write:  # sushy swallows some.
        raise client.fault(adapter.refused_write)
    return result, adapter.last
