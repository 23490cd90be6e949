"""Metrics about hosts. Those named `metal3_*` mean what they do in the Bare Metal Operator."""

from prometheus_client import Counter, Histogram

from metalshard.crds.status import HostStatus, State
from metalshard.worker.lifecycle.errors import failure_event
from metalshard.worker.lifecycle.status import OPERATIONS

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 90, 180, 360, 720, 1440)
_STATES = frozenset(State)

PASSES = Counter("metal3_reconcile", "Passes over a host.")
PASS_ERRORS = Counter("metal3_reconcile_error", "Passes that the API server or a defect cut short.")
POWER_CHANGES = Counter("metal3_operation_power_change", "Requests to change a machine's power.", ["on_off"])
QUEUE_WAIT = Histogram("metalshard_queue_wait_seconds", "Time from a change until its pass begins.", buckets=_SECONDS)
CONVERGENCE = Histogram("metalshard_converge_seconds", "Time from a change until its host rests.", buckets=_SECONDS)

_ERRORS = Counter("metal3_host_error", "Errors shown on hosts.", ["error_type"])
_STATE_CHANGES = Counter("metal3_provisioning_state_change", "Changes of state.", ["prev_state", "new_state"])
_DURATIONS = {
    state: Histogram(f"metal3_operation_{name}_duration_seconds", f"Time spent {state}.", buckets=_SECONDS)
    for state, name in OPERATIONS.items()
}


def known_state(state: str) -> str:
    """Labels come from closed sets, and a restored status can hold any text."""
    return state if state in _STATES else "unknown"


def count_change(old: HostStatus, new: HostStatus) -> None:
    if new.error_type and new.error_count > old.error_count:
        _ERRORS.labels(failure_event(new.error_type, "").reason).inc()
    before, after = old.provisioning.state, new.provisioning.state
    if before != after:
        _STATE_CHANGES.labels(known_state(before), known_state(after)).inc()
        interval = getattr(new.operation_history, OPERATIONS.get(before, ""), None)
        if interval and interval.start and interval.end:
            _DURATIONS[before].observe((interval.end - interval.start).total_seconds())
