"""All that a decision may depend on.

A decision asks for what it needs as it goes. When the answer is not in the view yet, `read` raises `Unread`, the
decision becomes "read that", and it is made again from the top with the answer.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar, cast

import msgspec
from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.grant import Grant, claim_of
from metalshard.crds.host import BareMetalHost, CleaningMode, HostSpec
from metalshard.crds.meta import Object
from metalshard.crds.status import HostStatus
from metalshard.crds.subscription import BMCEventSubscription
from metalshard.settings.operator import Settings
from metalshard.worker.faults import Fault, Passing
from metalshard.worker.lifecycle.record import Record
from metalshard.worker.lifecycle.steps import Act, Action, Event, Query, Remember

T = TypeVar("T")
Companion = TypeVar("Companion", bound=Object)

Facts = Mapping[Query[object] | Action, object]
"""The answers to this pass's queries and the outcomes of its actions. A `Fault` stands for one that failed."""

SOONEST_LOOK = 0.5

_GRANT = msgspec.json.Decoder(Grant)


class Unread(Exception):
    def __init__(self, query: Query[object]) -> None:
        self.query = query


@dataclass(frozen=True, slots=True, kw_only=True)
class View:
    host: BareMetalHost
    record: Record
    settings: Settings
    now: datetime
    clock: datetime
    """`now`, less all the time that the fleet has spent frozen. Timeouts run on this."""
    facts: Facts = field(default_factory=dict)
    companions: Mapping[type, Object] = field(default_factory=dict)
    """The cached objects that have the host's name."""
    subscriptions: tuple[BMCEventSubscription, ...] = ()
    frozen: bool = False
    failing_for: float = 0.0
    """Seconds since the first of an unbroken run of passes that failed."""
    record_readable: bool = True

    @property
    def spec(self) -> HostSpec:
        return self.host.spec

    @property
    def status(self) -> HostStatus:
        return self.host.status

    @property
    def state(self) -> str:
        return self.host.status.provisioning.state

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.host.metadata.annotations

    @property
    def deleted(self) -> bool:
        return self.host.metadata.deletion_timestamp is not None

    @property
    def cleans(self) -> bool:
        return self.spec.automated_cleaning_mode is not CleaningMode.DISABLED

    @property
    def grant(self) -> Grant | None:
        """The leader's answer, if it is about this very host as it now is."""
        try:
            grant = _GRANT.decode(self.annotations.get(names.GRANT, ""))
        except (msgspec.DecodeError, RecursionError):
            return None
        claim = claim_of(self.host.address, self.spec.boot_mac_address)
        return grant if (grant.uid, grant.claim) == (self.host.metadata.uid, claim) else None

    def companion(self, model: type[Companion]) -> Companion | None:
        return cast("Companion | None", self.companions.get(model))

    def seconds_since(self, moment: datetime) -> float:
        return (self.clock - moment).total_seconds()

    def next_look(self, since: datetime, latest: float, share: float = 0.5, soonest: float = SOONEST_LOOK) -> float:
        """Return the pause before work under way is looked at again: a share of the time that it has taken."""
        return min(max(self.seconds_since(since) * share, soonest), latest, self.settings.lifecycle.poll_seconds)

    def read(self, query: Query[T]) -> T:
        """Return the answer, or raise the fault that the query met."""
        if query not in self.facts:
            raise Unread(query)
        if isinstance(answer := self.facts[query], Fault):
            raise answer.with_traceback(None)
        return cast("T", answer)

    def did(self, action: Action) -> bool:
        """Say whether this pass has carried the action out."""
        return action in self.facts and not isinstance(self.facts[action], Fault)

    def act(
        self,
        action: Action,
        *,
        intent: Record | None = None,
        after: Record | None = None,
        if_unsure: Record | None = None,
        event: Event | None = None,
    ) -> Act:
        """Return the step, or raise the fault that the action met. A pass tries each action once."""
        if isinstance(outcome := self.facts.get(action), Fault):
            raise outcome.with_traceback(None)
        if action in self.facts:
            raise Passing(f"The request to {action} was accepted, but has had no effect")
        return Act(action, intent, after, if_unsure, event)

    def once(self, action: Action) -> Act | None:
        """Carry out an action that is safe to repeat, unless this pass already has."""
        return None if self.did(action) else self.act(action)

    def remember(self, **changes: Any) -> Remember | None:
        """Change the record, unless it already says so."""
        record = replace(self.record, **changes)
        return None if record == self.record else Remember(record)
