"""The executor's counterpart: decide, note the step instead of carrying it out, and decide again.

Every action is taken to succeed and every wait to end. Where the rehearsal loses the thread, it warns of the worst
that the host's spec allows, so a wipe may be foretold in vain but is not missed.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import assert_never

import msgspec
from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.firmware import HostUpdatePolicy
from metalshard.crds.grant import Grant, Verdict, claim_of
from metalshard.crds.meta import Object
from metalshard.crds.status import State
from metalshard.crds.subscription import BMCEventSubscription
from metalshard.worker.context import Context
from metalshard.worker.forecast.world import World
from metalshard.worker.lifecycle import deployment, firmware
from metalshard.worker.lifecycle.decide import decide
from metalshard.worker.lifecycle.record import Record, read_record
from metalshard.worker.lifecycle.states import DEPLOYED
from metalshard.worker.lifecycle.steady import SETTLED
from metalshard.worker.lifecycle.steps import Act, Action, Edit, Impact, Query, Read, Remember, Step, Update, Wait
from metalshard.worker.lifecycle.view import View

MOST_STEPS = 1000
MOST_WAITS = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class Premises:
    """What a host's worker would know besides the host."""

    companions: Mapping[type, Object] = field(default_factory=dict)
    subscriptions: tuple[BMCEventSubscription, ...] = ()
    refusal: str | None = None
    """Why the leader will refuse the host its machine, or "" if it will not. None leaves that to the host's grant."""
    frozen: bool = False
    frozen_seconds: float = 0.0
    offline: bool = False


@dataclass(frozen=True, slots=True)
class Effect:
    what: str
    impact: Impact
    state: str
    """The state in which it is done."""


@dataclass(slots=True, kw_only=True)
class Forecast:
    effects: list[Effect] = field(default_factory=list)
    states: list[str] = field(default_factory=list)
    """The states still to be entered, in order."""
    waiting: Wait | None = None
    """What holds the host now. None if its next change to the machine is due."""
    ending: Wait | None = None
    """Where it comes to rest. None if the rehearsal lost the thread."""
    error: str = ""
    """The error that it will then show."""
    removed: bool = False
    assumptions: list[str] = field(default_factory=list)

    @property
    def impact(self) -> Impact:
        return max((effect.impact for effect in self.effects), default=Impact.OBJECTS)


async def forecast(context: Context, premises: Premises) -> Forecast:
    """Rehearse `context.host`, and log out of its BMC."""
    try:
        return await _Rehearsal(context, premises).run()
    finally:
        await context.release()


class _Rehearsal:
    def __init__(self, context: Context, premises: Premises) -> None:
        self._context = context
        self._premises = premises
        self._world = World(context, premises.companions, premises.subscriptions, offline=premises.offline)
        record = read_record(context.host.metadata)
        self._record_readable = record is not None
        self._record = record or Record(v=1, uid=context.host.metadata.uid)
        self._now = datetime.now(UTC)
        self._frozen = premises.frozen
        self._facts: dict[Query[object] | Action, object] = {}
        self._forecast = Forecast()
        self._waits = 0

    async def run(self) -> Forecast:
        result, step = self._forecast, None
        await self._world.begin()
        for _ in range(MOST_STEPS):
            step = await self._take(step or decide(self._view()))
            if result.ending or result.removed or self._waits > MOST_WAITS:
                break
        result.assumptions = self._world.assumptions
        ending = result.ending
        if ending and not self._world.guessed:
            result.error = ending.reason if ending.failing else self._context.host.status.error_message
        at_rest = result.removed or (ending is SETTLED and not self._context.host.status.error_type)
        held = ending is not None and (ending.failing or ending.seconds == math.inf) and not self._world.guessed
        if not (at_rest or held or (ending and self._record.failures and not self._world.guessed)):
            self._warn()
        return result

    def _view(self) -> View:
        return View(
            host=self._context.host,
            record=self._record,
            record_readable=self._record_readable,
            settings=self._context.services.settings,
            now=self._now,
            clock=self._now - timedelta(seconds=self._premises.frozen_seconds),
            facts=self._facts,
            companions=self._world.companions,
            subscriptions=self._world.subscriptions,
            frozen=self._frozen,
        )

    async def _take(self, step: Step) -> Step | None:
        match step:
            case Read(query):
                self._facts[query] = await self._world.read(query, self._record)
            case Update(status, _, then):
                if status.provisioning.state != self._context.host.status.provisioning.state:
                    self._forecast.states.append(status.provisioning.state)
                self._context.host = replace(self._context.host, status=status)
                return then
            case Remember(record):
                self._record = record
            case Edit():
                self._edit(step)
            case Act():
                await self._act(step)
            case Wait():
                self._wait(step)
            case _:
                assert_never(step)
        return None

    def _edit(self, edit: Edit) -> None:
        host = self._context.host
        old = host.metadata
        metadata = replace(
            old,
            annotations={key: value for key, value in old.annotations.items() if key not in edit.remove_annotations},
            finalizers=old.finalizers if edit.finalizers is None else edit.finalizers,
            labels=old.labels if edit.bucket is None else {**old.labels, names.BUCKET_LABEL: str(edit.bucket)},
        )
        spec = replace(host.spec, architecture=edit.architecture or host.spec.architecture)
        self._context.host = replace(host, metadata=metadata, spec=spec)
        self._record = edit.record or self._record
        self._forecast.removed = bool(old.deletion_timestamp) and names.HOST_FINALIZER not in metadata.finalizers

    async def _act(self, step: Act) -> None:
        action = step.action
        if action.impact is not Impact.OBJECTS:
            if self._frozen:
                return self._wait(Wait("the fleet to be thawed"))
            self._facts = {
                key: fact for key, fact in self._facts.items() if not (isinstance(key, Query) and key.about_machine)
            }
            self._note(str(action), action.impact)
        await self._world.pretend(action)
        self._facts[action] = None
        self._record = step.after or step.intent or self._record
        return None

    def _wait(self, wait: Wait) -> None:
        if not (self._waits or self._forecast.effects):
            self._forecast.waiting = wait
        self._waits += 1
        self._facts = {}
        if wait.failing or wait.seconds == math.inf or (wait is SETTLED and not self._frozen):
            self._forecast.ending = wait
        elif self._frozen:
            self._frozen = False
        elif not (self._answer_as_leader() or self._world.move_on(self._record)):
            if wait.seconds is None:
                self._forecast.ending = wait
            else:
                self._now += timedelta(seconds=max(wait.seconds, 2 ** (self._waits / 4)))

    def _answer_as_leader(self) -> bool:
        """Give the host its verdict, and any permit that it asks for. Say whether that is news."""
        host, old, request = self._context.host, self._view().grant, self._record.request
        refusal = self._premises.refusal
        if refusal is None:
            refusal = old.reason if old else ""
        grant = Grant(
            v=1,
            uid=host.metadata.uid,
            claim=claim_of(host.address, host.spec.boot_mac_address),
            verdict=Verdict.REFUSED if refusal else Verdict.GRANTED,
            reason=refusal,
            permitted=request.id if request else old.permitted if old else "",
        )
        annotations = {**host.metadata.annotations, names.GRANT: msgspec.json.encode(grant).decode()}
        self._context.host = replace(host, metadata=replace(host.metadata, annotations=annotations))
        return grant != old

    def _warn(self) -> None:
        view, ending = self._view(), self._forecast.ending
        self._forecast.ending, self._forecast.error = None, ""
        self._forecast.assumptions.append(
            f"The rest cannot be foreseen ({ending.reason if ending else 'it does not come to rest'})"
        )
        if _may_destroy(view):
            self._note("perhaps restart it and overwrite disks or firmware", Impact.DESTROY)
        else:
            self._note("perhaps restart it", Impact.STOP)

    def _note(self, what: str, impact: Impact) -> None:
        effect = Effect(what, impact, self._context.host.status.provisioning.state)
        if effect not in self._forecast.effects[-1:]:
            self._forecast.effects.append(effect)


def _may_destroy(view: View) -> bool:
    if view.state in DEPLOYED:
        taken_down = view.state == State.PROVISIONED and (view.deleted or deployment.outdated(view))
        return taken_down or HostUpdatePolicy in view.companions
    at_work = view.state in (State.PREPARING, State.PROVISIONING, State.DEPROVISIONING)
    return (
        at_work
        or firmware.needs_preparing(view, live=False)
        or view.spec.raid is not None
        or (view.spec.online and deployment.requested(view))
    )
