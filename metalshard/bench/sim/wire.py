"""One HTTP/1.1 connection to a BMC, on a bare protocol: the simulator shares its cores with what is measured."""

import asyncio
from collections.abc import AsyncIterator
from http.client import responses
from typing import cast
from urllib.parse import parse_qsl, unquote

import httptools
import orjson

from metalshard.bench.sim import bmc
from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.messages import Answer, Raw, Reply, Request


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, machine: Machine) -> None:
        self._machine, self._loop = machine, asyncio.get_running_loop()
        self._parser = httptools.HttpRequestParser(self)
        self._idle: asyncio.TimerHandle | None = None
        self._writable = asyncio.Event()
        self._used = self._closed = self._keep_alive = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._machine.fleet.connections[self] = None
        self._writable.set()
        self._rest()

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed = True
        self._machine.fleet.connections.pop(self, None)
        self._writable.set()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def data_received(self, data: bytes) -> None:
        quirks = self._machine.quirks
        if quirks.dead == "refuses":
            self.transport.abort()
        elif not quirks.dead:
            try:
                self._parser.feed_data(data)
            except httptools.HttpParserCallbackError:
                raise  # A fault of the simulator's own, which must be seen.
            except httptools.HttpParserError:
                self.transport.abort()

    def on_message_begin(self) -> None:
        self._target = self._body = b""
        self._headers: dict[str, str] = {}
        if self._idle:
            self._idle.cancel()

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        machine, counters = self._machine, self._machine.counters
        if self._used and machine.quirks.cuts_reused:
            self.transport.abort()
            return
        self._used, self._keep_alive = True, self._parser.should_keep_alive()
        method, target = self._parser.get_method().decode(), self._target.decode("latin-1")
        path, _, query = target.partition("?")
        parameters = dict(parse_qsl(query)) if query else {}
        request = Request(machine, method, target, unquote(path).rstrip("/"), parameters, self._headers, self._body)
        counters.requests += 1
        machine.in_flight += 1
        counters.most_in_flight = max(counters.most_in_flight, machine.in_flight)
        if machine.fleet.keep_requests:
            machine.requests.append(request)
        if bmc.waits(request):
            machine.fleet.spawn(self._intercept(request))
        else:
            self._loop.call_later(machine.quirks.delay, self._send, bmc.serve(request))

    async def _intercept(self, request: Request) -> None:
        answer = await bmc.intercept(request)
        self._loop.call_later(self._machine.quirks.delay, self._send, answer)

    def _send(self, answer: Answer) -> None:
        self._machine.in_flight -= 1
        if self._closed:
            return
        match answer:
            case Reply(status, body, headers):
                content = body if isinstance(body, bytes) else orjson.dumps(body)
                fields = {"Content-Type": "application/json", "Content-Length": len(content), **headers}
                lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
                self.transport.write(f"HTTP/1.1 {status} {responses.get(status, '')}\r\n{lines}\r\n".encode() + content)
                self._rest() if self._keep_alive else self.transport.close()
            case Raw(None):
                self.transport.abort()
            case Raw(chunks) if chunks:
                self._machine.fleet.spawn(self._stream(chunks))

    async def _stream(self, chunks: AsyncIterator[bytes]) -> None:
        async for chunk in chunks:
            if self._closed:
                return
            self.transport.write(chunk)
            await asyncio.sleep(0)
            await self._writable.wait()
        self.transport.close()

    def _rest(self) -> None:
        quirks = self._machine.quirks
        if quirks.idle_seconds is not None and not quirks.dead:
            self._idle = self._loop.call_later(quirks.idle_seconds, self.transport.close)
