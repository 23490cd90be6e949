"""The one place where a fault becomes a status, an Event and a delay.

A passing fault is retried unseen for a while. One that stands is counted once, and shown until a retry succeeds.
A deleted host counts every try instead, and gives a step up at its fourth failure.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from metalshard.crds.status import ErrorType, OperationalStatus, State
from metalshard.worker.faults import Busy, Fault, Passing, Unsupported
from metalshard.worker.lifecycle.status import moved, update, with_error
from metalshard.worker.lifecycle.steps import Event, Step, Wait
from metalshard.worker.lifecycle.view import View

BUSY_PATIENCE_SECONDS = 600
DELETION_TRIES = 4
CLEANING_PATIENCE = 10
"""Giving up on cleaning leaves data behind, so its tries are this many times further apart."""
LONGEST_MESSAGE = 1000

_TO_DEPROVISION = (State.PROVISIONING, State.PROVISIONED, State.DEPROVISIONING)
_BY_STATE: dict[str, ErrorType] = {
    State.INSPECTING: ErrorType.INSPECTION,
    State.PREPARING: ErrorType.PREPARATION,
    State.PROVISIONING: ErrorType.PROVISIONING,
    State.DEPROVISIONING: ErrorType.PROVISIONING,
    State.AVAILABLE: ErrorType.POWER_MANAGEMENT,
    State.PROVISIONED: ErrorType.POWER_MANAGEMENT,
    State.EXTERNALLY_PROVISIONED: ErrorType.POWER_MANAGEMENT,
    State.POWERING_OFF_BEFORE_DELETE: ErrorType.POWER_MANAGEMENT,
}


class Blamed(Exception):
    """A fault whose type is not the one that the host's state implies."""

    def __init__(self, fault: Fault, error_type: ErrorType) -> None:
        self.fault = fault
        self.error_type = error_type


@contextmanager
def blaming(error_type: ErrorType) -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise Blamed(fault, error_type) from None


def patience_left(view: View, fault: Fault) -> float:
    """Return the seconds for which a fault is still retried unseen."""
    patience = BUSY_PATIENCE_SECONDS if isinstance(fault, Busy) else view.settings.lifecycle.patience_seconds
    return max(patience - view.failing_for, 0.0) if isinstance(fault, Passing) else 0.0


def respond(view: View, fault: Fault, error_type: ErrorType | None = None) -> Step:
    settings = view.settings.lifecycle
    message = str(fault)[:LONGEST_MESSAGE]
    # No pause outlasts a poll, so that `poweredOn` stays current. The Redfish client keeps longer ones by itself.
    pause = min(fault.retry_after or max(1.0, view.failing_for / 2), settings.poll_seconds)
    if left := patience_left(view, fault):
        return Wait(message, min(pause, max(left, 0.1)), failing=True)
    if view.deleted:
        pause = settings.retry_seconds * 2 ** min(max(view.status.error_count, 0), DELETION_TRIES)
        if _leaves_data(view) and not isinstance(fault, Unsupported):
            pause *= CLEANING_PATIENCE
    error_type = error_type or _BY_STATE.get(view.state, ErrorType.REGISTRATION)
    return mark(view, error_type, message, then=Wait(message, pause, failing=True))


def mark(view: View, error_type: ErrorType, message: str, then: Step) -> Step:
    """Show an error on the host, and go on with `then`."""
    status = view.status
    shown = (status.operational_status, status.error_type, status.error_message)
    if shown == (OperationalStatus.ERROR, error_type, message) and not view.deleted:
        return then
    # Failures from before the deletion do not use up its tries.
    deleted_at = view.host.metadata.deletion_timestamp
    earlier = 0 if deleted_at and (status.last_updated or deleted_at) < deleted_at else status.error_count
    status = with_error(status, error_type, message, earlier + 1)
    if view.deleted and status.error_count >= DELETION_TRIES and view.state != State.DELETING:
        onward = view.state == State.DEPROVISIONING and error_type is not ErrorType.REGISTRATION
        state = State.POWERING_OFF_BEFORE_DELETE if onward else State.DELETING
        return update(view, moved(view, status, state), _abandoned(view, message))
    return update(view, status, failure_event(error_type, message), then)


def failure_event(error_type: ErrorType, message: str) -> Event:
    return Event(error_type.title().replace(" ", ""), message, warning=True)


def _leaves_data(view: View) -> bool:
    return view.state in _TO_DEPROVISION and view.cleans


def _abandoned(view: View, cause: str) -> Event:
    if view.state in _TO_DEPROVISION:
        loss = "The disks were NOT cleaned. " if _leaves_data(view) else ""
        return Event("DeprovisioningAbandoned", f"Deleting without deprovisioning. {loss}{cause}", warning=True)
    return Event("PowerOffAbandoned", f"Deleting without powering off. {cause}", warning=True)
