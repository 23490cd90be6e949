"""The templates that a gateway holds. Each is fetched and built once, however many hosts ask for it at once."""

import asyncio
import shutil
import tempfile
import time
from pathlib import Path

import aiohttp
import structlog
from prometheus_client import Counter

from metalshard.crds.address import redact
from metalshard.settings.agent import AgentImage
from metalshard.worker.faults import Fault, Passing, Standing
from metalshard.worker.media import template
from metalshard.worker.media.template import Template
from metalshard.worker.media.web import fetch, is_web_url

MAX_PART = 2 << 30
MAX_TEMPLATES = 8
IDLE_SECONDS = 120
DOWNLOAD_SECONDS = 1800
RETRY_SECONDS = 10

BUILDS = Counter("metalshard_media_builds", "Attempts to build an agent's ISO template.", ["result"])
log = structlog.get_logger()


class Library:
    def __init__(self, session: aiohttp.ClientSession, cas: str, tasks: asyncio.TaskGroup) -> None:
        self._session = session
        self._cas = cas
        self._tasks = tasks
        self._builds: dict[AgentImage, asyncio.Task[Template | float]] = {}
        """A build that failed gives the time from which to try again."""
        self._used: dict[AgentImage, float] = {}
        self._one_at_a_time = asyncio.Lock()

    async def get(self, image: AgentImage) -> Template:
        now = time.monotonic()
        build = self._builds.get(image)
        if build is None:
            self._make_room(now)
        if build is None or (build.done() and isinstance(due := build.result(), float) and due < now):
            build = self._builds[image] = self._tasks.create_task(self._build(image))
        self._used[image] = now
        built = await asyncio.shield(build)
        if not isinstance(built, Template):
            raise Passing("The agent's ISO could not be built")
        return built

    def _make_room(self, now: float) -> None:
        if len(self._builds) < MAX_TEMPLATES:
            return
        oldest = min(self._used, key=self._used.__getitem__)
        if now - self._used[oldest] < IDLE_SECONDS:
            raise Passing(f"More than {MAX_TEMPLATES} different agent images are being booted")
        del self._builds[oldest], self._used[oldest]

    async def _build(self, image: AgentImage) -> Template | float:
        try:
            async with self._one_at_a_time:
                with tempfile.TemporaryDirectory() as folder:
                    kernel, initramfs, esp, bios_loader = [
                        await self._copy(location, Path(folder, part)) for part, location in image._asdict().items()
                    ]
                    assert kernel and initramfs
                    built = await asyncio.to_thread(template.build, kernel, initramfs, esp, bios_loader, self._cas)
        except (Fault, OSError) as error:
            BUILDS.labels("failed").inc()
            log.error("cannot build the agent's ISO", initramfs=redact(image.initramfs), error=str(error))
            return time.monotonic() + RETRY_SECONDS
        BUILDS.labels("built").inc()
        log.info("built the agent's ISO", initramfs=redact(image.initramfs), bytes=built.size)
        return built

    async def _copy(self, location: str, path: Path) -> Path | None:
        if not location:
            return None
        what = f"agent's {path.name}"
        if is_web_url(location):
            with path.open("wb") as file:
                async with fetch(self._session, location, what, DOWNLOAD_SECONDS) as response:
                    while file.tell() <= MAX_PART and (chunk := await response.content.read(1 << 20)):
                        await asyncio.to_thread(file.write, chunk)
        else:
            await asyncio.to_thread(shutil.copyfile, location, path)
        if not 0 < (await asyncio.to_thread(path.stat)).st_size <= MAX_PART:
            raise Standing(f"The {what} {redact(location)} is empty, or larger than {MAX_PART >> 30} GiB")
        return path
