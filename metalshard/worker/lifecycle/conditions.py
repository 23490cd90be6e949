"""A host's conditions. All but `Healthy` follow from the rest of its status."""

from datetime import datetime

from metalshard.crds.meta import Condition, ConditionStatus
from metalshard.crds.status import ErrorType, HostStatus, OperationalStatus, State
from metalshard.worker.lifecycle.states import DEPLOYED
from metalshard.worker.machine import Health

TRUE, FALSE, UNKNOWN = ConditionStatus.TRUE, ConditionStatus.FALSE, ConditionStatus.UNKNOWN

_PROGRESS: dict[str, str] = {
    State.REGISTERING: "Registering",
    State.INSPECTING: "Inspecting",
    State.PREPARING: "Preparing",
    State.PROVISIONING: "Provisioning",
    State.DEPROVISIONING: "Deprovisioning",
    State.POWERING_OFF_BEFORE_DELETE: "PoweringOffBeforeDelete",
    State.DELETING: "Deleting",
}
_HEALTH = {
    Health.OK: (TRUE, "Healthy"),
    Health.WARNING: (FALSE, "Warning"),
    Health.CRITICAL: (FALSE, "CriticalError"),
    Health.UNKNOWN: (UNKNOWN, "Unknown"),
}


def conditions_of(status: HostStatus, health: Health | None, generation: int, now: datetime) -> tuple[Condition, ...]:
    """Return the conditions that `status` calls for. Those of other types, and transition times, are kept."""
    old = {condition.type: condition for condition in status.conditions}
    wanted = _judge(status)
    if health is None and (healthy := old.get("Healthy")):
        wanted["Healthy"] = (healthy.status, healthy.reason)
    else:
        wanted["Healthy"] = _HEALTH[health or Health.UNKNOWN]
    new = {
        name: Condition(
            type=name,
            status=holds,
            reason=reason,
            observed_generation=generation,
            last_transition_time=old[name].last_transition_time if name in old and old[name].status is holds else now,
        )
        for name, (holds, reason) in wanted.items()
    }
    return tuple((old | new).values())


def _judge(status: HostStatus) -> dict[str, tuple[ConditionStatus, str]]:
    state = status.provisioning.state
    provisioned = (TRUE, "Provisioned") if state in DEPLOYED else (FALSE, "NotProvisioned")
    ready = provisioned
    progressing = (TRUE, _PROGRESS[state]) if state in _PROGRESS else (FALSE, "NotProgressing")
    match status.operational_status:
        case OperationalStatus.ERROR:
            ready = (FALSE, "Error")
        case OperationalStatus.SERVICING:
            ready = (FALSE, "Servicing")
        case OperationalStatus.DETACHED:
            ready = progressing = (FALSE, "Detached")
    return {
        "Manageable": _manageable(status),
        "AvailableForProvisioning": (TRUE, "Available") if state == State.AVAILABLE else (FALSE, "NotAvailable"),
        "Provisioned": provisioned,
        "Ready": ready,
        "Progressing": progressing,
    }


def _manageable(status: HostStatus) -> tuple[ConditionStatus, str]:
    if status.provisioning.state in (State.NONE, State.UNMANAGED):
        return FALSE, "NotManaged"
    if status.provisioning.state == State.REGISTERING:
        return FALSE, "RegistrationFailed" if status.error_type else "Registering"
    if status.error_type is ErrorType.POWER_MANAGEMENT:
        return FALSE, "PowerFailure"
    return TRUE, "Manageable"
