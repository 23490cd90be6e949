"""Clients that read boot media without pause, in a process of their own so that they delay no simulated BMC."""

import asyncio
import itertools
import os
import sys
from pathlib import Path
from typing import Self

import aiohttp
import uvloop

from metalshard.bench.process import Child

RANGE_BYTES = 1 << 20
REPORT_SECONDS = 0.05


class Readers(Child):
    """A context manager, entered once every reader has been served. A failed read fails it."""

    def __init__(self, folder: Path, urls: list[str], count: int) -> None:
        listing = folder / "readers.urls"
        listing.write_text("\n".join(itertools.islice(itertools.cycle(urls), count)))
        (folder / "readers.log").unlink(missing_ok=True)
        super().__init__("the media readers", [sys.executable, "-m", __name__, listing], folder / "readers.log")

    def __enter__(self) -> Self:
        self.wait_until(lambda: "\n" in self.log.read_text())
        return self

    def __exit__(self, *_: object) -> None:
        self.check()
        self.kill()

    def bytes_read(self) -> int:
        self.check()
        return int(self.log.read_text().split("\n")[-2])


async def _read_all(urls: list[str]) -> None:
    totals = [0] * len(urls)

    async def read(number: int) -> None:
        async with session.head(urls[number]) as head:
            size = head.content_length or 0
        for start in itertools.cycle(range(0, size, RANGE_BYTES)):
            headers = {"Range": f"bytes={start}-{start + RANGE_BYTES - 1}"}
            async with session.get(urls[number], headers=headers) as response:
                async for chunk in response.content.iter_any():
                    totals[number] += len(chunk)

    connector = aiohttp.TCPConnector(limit=0, ssl=False)
    async with (
        aiohttp.ClientSession(connector=connector, raise_for_status=True) as session,
        asyncio.TaskGroup() as tasks,
    ):
        for number in range(len(urls)):
            tasks.create_task(read(number))
        while True:
            await asyncio.sleep(REPORT_SECONDS)
            if all(totals):
                print(sum(totals), flush=True)


if __name__ == "__main__":
    os.nice(5)  # Real readers spend their own machines' CPU.
    uvloop.run(_read_all(Path(sys.argv[1]).read_text().split()))
