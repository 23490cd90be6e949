"""The one task that drives a host: a pass, a wait, and again. No failure in it reaches another host."""

import asyncio
import math
import random
import time
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass, field

import structlog

from metalshard.crds.host import BareMetalHost
from metalshard.kube.errors import ApiError, Conflict, Invalid, NotFound
from metalshard.kube.informer import Informer
from metalshard.worker import metrics
from metalshard.worker.context import Context, Services
from metalshard.worker.draft import Draft, show_unusable
from metalshard.worker.executor import Executor
from metalshard.worker.firmware.survey import Survey
from metalshard.worker.lifecycle.decide import looks_settled
from metalshard.worker.lifecycle.registration import FIRST_READS
from metalshard.worker.lifecycle.states import STEADY
from metalshard.worker.lifecycle.steady import SETTLED
from metalshard.worker.lifecycle.steps import Query, Wait
from metalshard.worker.pacing import Starts, until_poll

log = structlog.get_logger()

API_RETRY_SECONDS = 2.0
LISTING = Wait("the companions of its bucket to be listed", 1.0)


@dataclass(frozen=True, slots=True)
class Workshop:
    """What the tenders of one worker share."""

    services: Services
    hosts: Informer[BareMetalHost]
    starts: Starts
    busy: set["Tender"] = field(default_factory=set)


class Tender:
    __slots__ = ("_alarm", "_changed_at", "_shop", "_stalled", "_survey", "_urgent", "executor", "held_up", "key")

    def __init__(self, host: BareMetalHost, shop: Workshop) -> None:
        self.key = host.metadata.key
        self.executor = Executor(Context(shop.services, host), shop.starts)
        self.held_up = False
        """Whether the last pass ended waiting for something other than a timer, such as the fence."""
        self._shop = shop
        self._survey = Survey(self.executor.context)
        self._alarm: asyncio.Future[None] | None = None
        self._urgent = self._stalled = False
        self._changed_at: float | None = None

    def wake(self, *, by_user: bool = False) -> None:
        if self._stalled and not by_user:
            return
        self.executor.stirred = True
        if by_user:
            self._changed_at = self._changed_at or time.monotonic()
            self._urgent = self.executor.context.host.status.provisioning.state in STEADY
        self._ring()

    async def run(self) -> None:
        wait: Wait | None = None
        try:
            while not self.executor.stopping:
                try:
                    wait = await self._round(wait)
                except Exception:
                    metrics.PASS_ERRORS.inc()
                    log.exception("a pass failed on a defect", host=str(self.key))
                    wait = self._stall("the next try")
        finally:
            self._survey.stop()

    async def _round(self, wait: Wait | None) -> Wait:
        if wait is None and not looks_settled(self.executor.view(self._draft(self.executor.context.host), {})):
            self.executor.stirred, self._changed_at = True, time.monotonic()
        await self._sleep(wait or SETTLED)
        listed = self._shop.services.companions.are_listed(self.executor.context.host.metadata)
        if not (listed or self.executor.stirred) and wait in (None, SETTLED, LISTING):  # Only a poll can wait.
            return LISTING
        self._stalled = False
        self._shop.busy.add(self)
        try:
            wait = await self._pass(FIRST_READS if wait is SETTLED and not self.executor.stirred else ())
        finally:
            self._shop.busy.discard(self)
        self.held_up = wait is not SETTLED and wait.seconds is None
        if listed:
            self._survey.after_pass(wait)
        if wait.seconds == math.inf:
            await self.executor.context.release()
        return wait

    def _stall(self, reason: str) -> Wait:
        """Wait for the next poll or the user. The failed pass's own writes must not bring on the next at once."""
        self._stalled, self.executor.stirred = True, False
        return Wait(reason)

    async def _pass(self, foreseen: Sequence[Query[object]]) -> Wait:
        asked = time.monotonic()
        async with self._lane():
            if self.executor.stirred:
                metrics.QUEUE_WAIT.observe(time.monotonic() - asked)
            self.executor.stirred = False
            host = self._shop.hosts.items.get(self.key)
            if host is None:
                return Wait("the host to be ours")
            metrics.PASSES.inc()
            try:
                await self._shop.services.companions.read_ahead(host.metadata)
                wait = await self.executor.run(self._draft(host), foreseen)
            except (Conflict, NotFound):
                return Wait("the cache to catch up", API_RETRY_SECONDS / 4)
            except ApiError as error:
                return await self._api_failed(host, error)
        if wait is SETTLED or wait.failing:
            if wait is SETTLED and self._changed_at:
                metrics.CONVERGENCE.observe(time.monotonic() - self._changed_at)
            self._changed_at, self._urgent = None, False
        return wait

    async def _api_failed(self, host: BareMetalHost, error: ApiError) -> Wait:
        metrics.PASS_ERRORS.inc()
        log.warning("the API server failed a pass", host=str(self.key), error=str(error))
        if not isinstance(error, Invalid):
            return Wait("the API server", max(error.retry_after, API_RETRY_SECONDS) * random.uniform(1, 2))
        with suppress(ApiError):
            message = f"The API server refuses our update of this host: {error}"
            await show_unusable(
                self._shop.services.client, self._shop.hosts.items.get(self.key, host).metadata, message[:1000]
            )
        return self._stall("a change that makes the host valid")

    def _draft(self, host: BareMetalHost) -> Draft:
        draft = Draft(host, self._shop.services.client, self._shop.hosts, self._shop.services.events)
        draft.urgent = self._urgent
        return draft

    def _lane(self) -> AbstractAsyncContextManager[None]:
        """Timers are spread out already, and a failing host must take no place from a sound one."""
        if not self.executor.stirred or self.executor.failing:
            return nullcontext()
        lanes = self._shop.services.lanes
        return (lanes.urgent if self._urgent else lanes.ordinary).place()

    async def _sleep(self, wait: Wait) -> None:
        if self.executor.stirred:
            return await asyncio.sleep(0)
        loop = asyncio.get_running_loop()
        self._alarm, seconds = loop.create_future(), wait.seconds
        if seconds is None:
            seconds = until_poll(self.key, self._shop.services.settings.lifecycle.poll_seconds, time.time() + 0.005)
        timer = None if seconds == math.inf else loop.call_later(seconds + 0.005, self._ring)
        try:
            await self._alarm
        finally:
            self._alarm = None
            if timer:
                timer.cancel()

    def _ring(self) -> None:
        if self._alarm and not self._alarm.done():
            self._alarm.set_result(None)
