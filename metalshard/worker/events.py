"""Kubernetes Events about hosts. They are sent behind all other writes, and dropped rather than allowed to pile up."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime

import msgspec
import structlog

from metalshard.crds.host import BareMetalHost
from metalshard.crds.kinds import API_VERSION
from metalshard.crds.meta import ObjectReference
from metalshard.kube.client import Client
from metalshard.kube.errors import ApiError
from metalshard.kube.resources import EVENTS
from metalshard.worker.lifecycle.steps import Event
from metalshard.worker.pacing import Lanes

log = structlog.get_logger()

SENDERS = 4
BACKLOG = 50_000
PARTING_SECONDS = 1.0


class _Notice(msgspec.Struct, gc=False):
    event: Event
    about: ObjectReference
    related: ObjectReference | None
    at: datetime
    queued: float


class Events:
    def __init__(self, client: Client, lanes: Lanes) -> None:
        self._client = client
        self._lanes = lanes
        self._queue: asyncio.Queue[_Notice] = asyncio.Queue(BACKLOG)

    def emit(self, host: BareMetalHost, event: Event, kind: str = BareMetalHost.__name__, uid: str = "") -> None:
        """Tell of the host or, given its kind and UID, of a companion."""
        meta = host.metadata
        report = log.warning if event.warning else log.info
        report(event.message, host=str(meta.key), reason=event.reason)
        about = ObjectReference(
            api_version=API_VERSION, kind=kind, namespace=meta.namespace, name=meta.name, uid=uid or meta.uid
        )
        with suppress(asyncio.QueueFull):
            self._queue.put_nowait(_Notice(event, about, host.spec.consumer_ref, datetime.now(UTC), time.monotonic()))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(SENDERS):
                tasks.create_task(self._send())

    async def drain(self) -> None:
        """Give what is queued a moment to go out."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._queue.join(), PARTING_SECONDS)

    async def _send(self) -> None:
        while True:
            notice = await self._queue.get()
            try:
                await self._lanes.lull(since=notice.queued)
                await self._client.create(EVENTS, notice.about.namespace, _body(notice), background=True)
            except ApiError as error:
                log.debug("an Event was not recorded", error=str(error))
            finally:
                self._queue.task_done()


def _body(notice: _Notice) -> dict[str, object]:
    return {
        "metadata": {"generateName": f"{notice.event.reason}-"},
        "involvedObject": notice.about,
        "related": notice.related,
        "reason": notice.event.reason,
        "message": notice.event.message,
        "type": "Warning" if notice.event.warning else "Normal",
        "count": 1,
        "firstTimestamp": notice.at,
        "lastTimestamp": notice.at,
        "source": {"component": "metalshard"},
        "reportingComponent": "metalshard.io/operator",
    }
