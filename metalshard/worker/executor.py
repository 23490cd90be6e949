"""One pass over a host: decide, carry the step out, and decide again, until the decision is to wait.

All of the I/O is here and none of the policy.
"""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import assert_never

from metalshard.kube.errors import ApiError, Forbidden, Invalid, Malformed
from metalshard.worker import metrics
from metalshard.worker.context import Context
from metalshard.worker.draft import Draft
from metalshard.worker.faults import Fault, Passing, Standing, Uncertain
from metalshard.worker.lifecycle.decide import decide
from metalshard.worker.lifecycle.operations import SetPower
from metalshard.worker.lifecycle.record import Record
from metalshard.worker.lifecycle.steps import Act, Action, Edit, Impact, Query, Read, Remember, Step, Update, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.pacing import Starts
from metalshard.worker.performers import answer, perform
from metalshard.worker.shard import Fenced

MOST_STEPS = 200
AGAIN = Wait("a new look at the host, which has changed", 0)


def _as_fault(error: ApiError) -> Fault:
    """An API server refuses everyone while it starts, and that must not fail a deployment."""
    return (Passing if isinstance(error, Forbidden) else Standing)(str(error))


class Executor:
    """Holds what one host's passes hand on to each other. None of it is needed for safety."""

    __slots__ = ("_failing_since", "_starts", "_turn", "acting", "context", "stirred", "stopping", "unsaved")

    def __init__(self, context: Context, starts: Starts) -> None:
        self.context = context
        self.stirred = False
        """Whether anything has changed since the last decision."""
        self.acting = False
        """Whether the machine has been changed, or is being, and that is not yet recorded."""
        self.stopping = False
        self.unsaved: Record | None = None
        """What the last action left to remember, until it has been written."""
        self._starts = starts
        self._failing_since: float | None = None
        self._turn: float | None = None

    @property
    def failing(self) -> bool:
        return self._failing_since is not None

    def view(self, draft: Draft, facts: dict[Query[object] | Action, object]) -> View:
        services, now = self.context.services, datetime.now(UTC)
        return View(
            host=draft.host,
            record=draft.record,
            record_readable=draft.record_readable,
            settings=services.settings,
            now=now,
            clock=now - timedelta(seconds=services.shard.frozen_seconds()),
            facts=facts,
            companions=services.companions.of(draft.host.metadata.key),
            subscriptions=services.subscriptions.of(draft.host.metadata.key),
            frozen=services.shard.frozen,
            failing_for=time.monotonic() - self._failing_since if self._failing_since else 0.0,
        )

    async def run(self, draft: Draft, foreseen: Sequence[Query[object]] = ()) -> Wait:
        """The first decision is known to ask the `foreseen` queries, so they are answered without it."""
        if self.unsaved and self.unsaved.uid == draft.record.uid:
            # Once our Lease has lapsed, the stored record may be a successor's, and newer than ours.
            if doubt := self.context.services.shard.doubt():
                return Wait(f"writes to be allowed again: {doubt}")
            draft.record = self.unsaved
        began = time.monotonic()
        try:
            wait = await self._steps(draft, foreseen)
            if not draft.outdated:
                await draft.save()
        finally:
            self.acting = False
            if draft.record_saved:
                self.unsaved = None
        if wait is not AGAIN:
            self._failing_since = (self._failing_since or began) if wait.failing else None
        return wait

    async def _steps(self, draft: Draft, foreseen: Sequence[Query[object]]) -> Wait:
        facts: dict[Query[object] | Action, object] = {}
        for query in foreseen:
            facts[query] = await self._read(query)
            if isinstance(facts[query], Fault):
                break
        step: Step | None = None
        for _ in range(MOST_STEPS):
            if draft.outdated or self.stopping:
                return AGAIN
            if draft.record_saved:
                self.unsaved = None
            self.context.host = draft.host
            if step is None:
                self.stirred = False
                step = decide(self.view(draft, facts))
            match step:
                case Read(query):
                    if query.slow:
                        await draft.save()
                    facts[query] = await self._read(query)
                    step = None
                case Update(status, event, then):
                    await draft.update(status, event)
                    step = then
                case Remember(record):
                    await draft.remember(record)
                    step = None
                case Edit():
                    await draft.edit(step)
                    step = None
                case Act():
                    step = await self._act(step, draft, facts)
                case Wait():
                    return step
                case _:
                    assert_never(step)
        raise RuntimeError(f"the lifecycle does not come to rest in {draft.host.status.provisioning.state!r}")

    async def _read(self, query: Query[object]) -> object:
        try:
            return await answer(query, self.context)
        except Fault as fault:
            return fault
        except (Forbidden, Invalid, Malformed) as error:
            return _as_fault(error)

    async def _act(self, step: Act, draft: Draft, facts: dict[Query[object] | Action, object]) -> Wait | None:
        action, before = step.action, draft.record
        if action.impact is not Impact.OBJECTS:
            if wait := self._await_turn(action):
                return wait
            # Whatever allows the action is written first, and so is checked against the host as it now is.
            await draft.save()
            if step.intent:
                self.acting = True  # A handover waits, so that an intent which is not acted on can be taken back.
                self.unsaved = before  # Should the write's answer be lost, the intent is taken back.
                await draft.remember(step.intent)
                await draft.save()
                self.unsaved = None
            if draft.outdated or self.stopping:
                self.unsaved = draft.record = before
                return AGAIN
            self.acting, self._turn = True, None
            for query in [each for each in facts if isinstance(each, Query) and each.about_machine]:
                del facts[query]
        record, facts[action] = before, None
        try:
            await perform(action, self.context)
        except Uncertain as fault:
            record, facts[action] = step.if_unsure or step.intent or before, fault
        except Fault as fault:
            facts[action] = fault
        except (Forbidden, Invalid, Malformed) as error:
            facts[action] = _as_fault(error)
        except Fenced as closed:
            self.unsaved = draft.record = before
            return Wait(f"writes to be allowed again: {closed}")
        else:
            record = step.after or step.intent or before
            self._tell(step)
        if record != draft.record:
            self.unsaved = record
            await draft.remember(record)
        return None

    def _await_turn(self, action: Action) -> Wait | None:
        try:
            self.context.services.shard.check()
        except Fenced as closed:
            return Wait(f"writes to be allowed again: {closed}")
        if action.impact is not Impact.START:
            return None
        now = time.monotonic()
        if self._turn is None or self._turn < now - self.context.services.settings.lifecycle.poll_seconds:
            self._turn = now + self._starts.reserve()
        # The pass ends, so that the start is decided anew when its turn comes.
        return Wait("its turn to power on", self._turn - now) if self._turn > now + 0.01 else None

    def _tell(self, step: Act) -> None:
        if step.event:
            self.context.services.events.emit(self.context.host, step.event)
        if isinstance(step.action, SetPower):
            metrics.POWER_CHANGES.labels("on" if step.action.impact is Impact.START else "off").inc()
