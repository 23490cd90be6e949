"""The network between a pod and the API server, and what can go wrong with it. All of it is on loopback."""

import asyncio
import contextlib
import ssl
from collections.abc import AsyncIterator, Callable, Iterator

import trustme
from aiohttp import web

LOOPBACK = "127.0.0.1"


class Relay:
    """Passes each connection on to the port that `target` names. It does not look inside TLS."""

    def __init__(self, target: Callable[[], int]) -> None:
        self.target = target
        self.requests, self.replies = asyncio.Event(), asyncio.Event()
        self.requests.set()
        self.replies.set()
        self._connections: set[asyncio.Task[None]] = set()

    async def listen(self) -> int:
        self._server = await asyncio.start_server(self._accept, LOOPBACK, 0, backlog=4096)
        return int(self._server.sockets[0].getsockname()[1])

    def close(self) -> None:
        self._server.close()
        self._sever()

    @contextlib.contextmanager
    def holding(self, *directions: asyncio.Event) -> Iterator[None]:
        """Let nothing through. As after a real partition, what was sent meanwhile arrives late."""
        for direction in directions:
            direction.clear()
        try:
            yield
        finally:
            for direction in directions:
                direction.set()

    @contextlib.contextmanager
    def diverted(self, port: int) -> Iterator[None]:
        usual, self.target = self.target, lambda: port
        self._sever()
        try:
            yield
        finally:
            self.target = usual
            self._sever()

    def _sever(self) -> None:
        for connection in self._connections:
            connection.cancel()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._join(reader, writer))
        self._connections.add(connection)
        connection.add_done_callback(self._connections.discard)
        connection.add_done_callback(lambda _: writer.close())

    async def _join(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection(LOOPBACK, self.target())
            await asyncio.gather(_pump(reader, far_writer, self.requests), _pump(far_reader, writer, self.replies))


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, flowing: asyncio.Event) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(1 << 16):
            await flowing.wait()
            if writer.is_closing():
                return
            writer.write(data)
            await writer.drain()


@contextlib.asynccontextmanager
async def overloaded_server(authority: trustme.CA) -> AsyncIterator[int]:
    """Yield the port of a server that answers everything as an API server does that sheds load."""

    async def refuse(_: web.BaseRequest) -> web.Response:
        return web.Response(status=429, headers={"Retry-After": "1"}, text="Too many requests, please try again later.")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(LOOPBACK).configure_cert(context)
    handler = web.Server(refuse, access_log=None)
    server = await asyncio.get_running_loop().create_server(handler, LOOPBACK, 0, ssl=context)
    with contextlib.closing(server):
        yield server.sockets[0].getsockname()[1]
