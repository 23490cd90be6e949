"""Replies that no honest BMC gives."""

import asyncio
from collections.abc import AsyncIterator, Callable

from metalshard.bench.sim.messages import Answer, Raw, Reply

_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
_BLOCK = b"a" * 65536


async def _once(data: bytes) -> AsyncIterator[bytes]:
    yield data


async def _huge() -> AsyncIterator[bytes]:
    blocks = 16384
    yield _HEAD + b'Content-Length: %d\r\n\r\n{"Name":"' % (blocks * len(_BLOCK) + len(b'{"Name":""}'))
    for _ in range(blocks):
        yield _BLOCK
    yield b'"}'


async def _endless(block: bytes, pause: float) -> AsyncIterator[bytes]:
    yield _HEAD + b'Connection: close\r\n\r\n{"Name":"'
    while True:
        yield block
        await asyncio.sleep(pause)


REPLIES: dict[str, Callable[[], Answer]] = {
    "huge": lambda: Raw(_huge()),
    "endless": lambda: Raw(_endless(_BLOCK, 0)),
    "drip": lambda: Raw(_endless(b"a", 0.1)),
    "garbage": lambda: Raw(_once(bytes(range(256)) + b"\r\n\r\n")),
    "truncated": lambda: Raw(_once(_HEAD + b'Content-Length: 1000\r\n\r\n{"PowerState":"Off"')),
    "html": lambda: Reply(200, b"<html><body>Please log in</body></html>", {"Content-Type": "text/html"}),
    "deep": lambda: Reply(200, b'{"a":' * 100_000 + b"1" + b"}" * 100_000),
    "not-object": lambda: Reply(200, b'["Off"]'),
}
