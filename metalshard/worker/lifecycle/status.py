"""How a status changes: every new one passes through `update`, which keeps its derived parts true."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.deployment import BootMode
from metalshard.crds.status import ErrorType, HostStatus, Interval, OperationalStatus, OperationHistory, State
from metalshard.worker.lifecycle.conditions import conditions_of
from metalshard.worker.lifecycle.operations import ReadSystem
from metalshard.worker.lifecycle.steps import Event, Step, Update, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import System

OPERATIONS: dict[str, str] = {
    State.REGISTERING: "register",
    State.INSPECTING: "inspect",
    State.PROVISIONING: "provision",
    State.DEPROVISIONING: "deprovision",
}
"""The states whose times are kept, and their keys in `operationHistory`."""

_FIX_BOOT_MODE = (State.REGISTERING, State.INSPECTING, State.PROVISIONING)


def update(view: View, status: HostStatus, event: Event | None = None, then: Step | None = None) -> Update:
    # While `lastUpdated` is unset the status annotation is still to be read, so an error about it leaves it unset.
    unrestored = status.last_updated is None and names.STATUS in view.annotations
    return Update(replace(_summarised(view, status), last_updated=None if unrestored else stamp(view)), event, then)


def amend(view: View, **changes: Any) -> Update | None:
    """Change fields of the status, unless it already says so."""
    status = replace(view.status, **changes)
    return None if status == view.status else update(view, status)


def provisioning(status: HostStatus, **changes: Any) -> HostStatus:
    return replace(status, provisioning=replace(status.provisioning, **changes))


def moved(view: View, status: HostStatus, state: State) -> HostStatus:
    """Return the status in another state, with its error as it was."""
    history = _closed(status.operation_history, status.provisioning.state, stamp(view))
    if state in OPERATIONS:
        history = replace(history, **{OPERATIONS[state]: Interval(start=stamp(view))})
    if state in _FIX_BOOT_MODE:
        status = provisioning(status, boot_mode=view.spec.boot_mode or BootMode.UEFI)
    return replace(provisioning(status, state=state.value), operation_history=history)


def enter(view: View, state: State, event: Event | None = None, status: HostStatus | None = None) -> Update:
    """Leave the present state as a success."""
    return update(view, cleared(view, moved(view, status or view.status, state)), event)


def cleared(view: View, status: HostStatus) -> HostStatus:
    """Return the status with no error, except that a failed deployment shows until one succeeds."""
    if (failures := view.record.failures) and not view.deleted:
        return with_error(status, ErrorType.PROVISIONING, failures.message, failures.count)
    return replace(status, operational_status=OperationalStatus.OK, error_type=None, error_message="", error_count=0)


def with_error(status: HostStatus, error_type: ErrorType, message: str, count: int) -> HostStatus:
    return replace(
        status,
        operational_status=OperationalStatus.ERROR,
        error_type=error_type,
        error_message=message,
        error_count=count,
    )


def rest(view: View, wait: Wait, status: HostStatus | None = None) -> Step:
    """Wait with nothing amiss, once the status says so."""
    status = _summarised(view, status or cleared(view, view.status))
    return wait if status == view.status else update(view, status)


def stamp(view: View) -> datetime:
    return view.now.replace(microsecond=0)


def _summarised(view: View, status: HostStatus) -> HostStatus:
    system = view.facts.get(ReadSystem())
    health = system.health if isinstance(system, System) else None
    return replace(status, conditions=conditions_of(status, health, view.host.metadata.generation, stamp(view)))


def _closed(history: OperationHistory, state: str, now: datetime) -> OperationHistory:
    if state not in OPERATIONS:
        return history
    return replace(history, **{OPERATIONS[state]: replace(getattr(history, OPERATIONS[state]), end=now)})
