"""Keeps a host's HostFirmwareSettings and HostFirmwareComponents filled in, in a task beside its passes.

So a pass never waits for a background write or for a registry that only a survey needs.
"""

import asyncio
import math
import random
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, Self

import structlog

from metalshard.crds import names
from metalshard.crds.firmware import HostFirmwareComponents, HostFirmwareSettings
from metalshard.crds.status import REGISTRATION_ERRORS, ErrorType
from metalshard.kube.errors import ApiError, Conflict, NotFound
from metalshard.worker.context import Context, Services
from metalshard.worker.faults import Fault
from metalshard.worker.firmware.publisher import Publisher
from metalshard.worker.lifecycle.firmware import verdicts
from metalshard.worker.lifecycle.record import read_record
from metalshard.worker.lifecycle.registration import AWAITING_LEADER
from metalshard.worker.lifecycle.states import STEADY
from metalshard.worker.lifecycle.steps import Wait

log = structlog.get_logger()

BACKGROUND_PLACES = 32
EDIT_PLACES = 64
LONGEST_SURVEY_SECONDS = 300
_UNREACHABLE = (*REGISTRATION_ERRORS, ErrorType.POWER_MANAGEMENT)


class _Crew:
    """Owns one worker's surveys, and lets a few run at a time. Edits have places of their own."""

    def __init__(self, services: Services) -> None:
        self._background = asyncio.Semaphore(BACKGROUND_PLACES)
        self._edits = asyncio.Semaphore(EDIT_PLACES)
        self._lanes = services.lanes
        self._tasks: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    @asynccontextmanager
    async def place(self, *, edited: bool) -> AsyncIterator[None]:
        """What nobody is waiting for also waits for a lull, so that it takes no CPU from an enrolment or a storm."""
        queued = time.monotonic()
        async with self._edits if edited else self._background:
            if not edited:
                await self._lanes.lull(since=queued)
            yield

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task


class Survey:
    __slots__ = ("_context", "_due", "_for_edit", "_no_components", "_not_before", "_task")

    def __init__(self, context: Context) -> None:
        self._context = context
        self._task: asyncio.Task[None] | None = None
        self._for_edit = self._no_components = False
        self._not_before = 0.0
        self._due = time.monotonic() + self._period * random.random()

    def after_pass(self, wait: Wait) -> None:
        host = self._context.host
        if (
            wait.seconds == math.inf
            or wait is AWAITING_LEADER
            # A pass that ended early, on a conflict, has not come to its hold yet.
            or not host.metadata.annotations.keys().isdisjoint((names.PAUSED, names.DETACHED, names.DELETE_FOR_MOVE))
            or host.status.provisioning.state not in STEADY
            or host.status.error_type in _UNREACHABLE
            or host.metadata.deletion_timestamp
        ):
            self.stop()
        else:
            self._consider()

    def stop(self) -> None:
        if self._task:
            self._task.cancel()
        self._task = None

    @property
    def _period(self) -> float:
        return self._context.services.settings.firmware.firmware_refresh_seconds

    def _consider(self) -> None:
        now, context = time.monotonic(), self._context
        settings, components = items = self._cached()
        unjudged = [item for item in items if item and not verdicts.is_judged(item)]
        # One that we have only just made is not an edit.
        edited = any(verdicts.asks(item) or item.status.conditions for item in unjudged)
        missing = settings is None or (components is None and not self._no_components)
        resting = now < self._not_before and (self._for_edit or not edited)
        if resting or not (unjudged or missing or now >= self._due):
            return
        record = read_record(context.host.metadata)
        if record is None or (record.firmware and any(not flash.staged for flash in record.firmware.unjudged)):
            self.stop()  # A BMC that is flashing is left in peace.
        elif self._task is None or (edited and not self._for_edit):
            self.stop()
            self._for_edit = edited
            self._task = context.services.shared(_Crew).start(self._run(edited))

    def _cached(self) -> tuple[HostFirmwareSettings | None, HostFirmwareComponents | None]:
        informers, key = self._context.services.companions.informers, self._context.host.metadata.key
        return informers[HostFirmwareSettings].items.get(key), informers[HostFirmwareComponents].items.get(key)

    async def _run(self, edited: bool) -> None:
        services = self._context.services
        crew, pause = services.shared(_Crew), services.settings.lifecycle.poll_seconds
        try:
            async with crew.place(edited=edited), asyncio.timeout(LONGEST_SURVEY_SECONDS):
                await self._publish(edited)
            pause = 0.0
        except (Conflict, NotFound):
            pause = 0.0  # Whoever changed the object wakes the host, if that calls for another survey.
        except (Fault, ApiError, TimeoutError) as error:
            pause = pause if edited else min(10 * pause, self._period)
            log.warning("cannot publish firmware details", host=str(self._context.host.metadata.key), error=str(error))
        except Exception:
            log.exception("a survey failed on a defect", host=str(self._context.host.metadata.key))
        self._task, self._not_before = None, time.monotonic() + pause
        if not pause and any(item and verdicts.asks(item) and not verdicts.is_judged(item) for item in self._cached()):
            services.wake(self._context.host.metadata.key)  # It was edited meanwhile.

    async def _publish(self, edited: bool) -> None:
        context, (settings, components) = self._context, self._cached()
        publisher, due = context.services.shared(Publisher), not edited and time.monotonic() >= self._due
        failure = None
        if due or settings is None or not verdicts.is_judged(settings):
            try:
                await publisher.settings(context, background=not edited)
            except Fault as fault:  # Firmware may be what mends an unreadable BIOS.
                failure = fault
        if due or (not verdicts.is_judged(components) if components else not self._no_components):
            await publisher.components(context, background=not edited)
            self._no_components = self._cached()[1] is None
        if failure:
            raise failure
        if due or settings is None:
            self._due = time.monotonic() + self._period * random.uniform(1, 1.5)
