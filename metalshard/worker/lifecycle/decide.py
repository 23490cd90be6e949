"""The one function that says what happens next to a host. The order of its questions is the order of precedence."""

from typing import assert_never

from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.buckets import bucket_of
from metalshard.crds.checks import inspection_disabled
from metalshard.crds.status import ErrorType, OperationalStatus, State
from metalshard.worker.faults import Fault, Standing
from metalshard.worker.lifecycle import (
    agent,
    annotations,
    dataimage,
    deletion,
    deployment,
    firmware,
    inspection,
    power,
    registration,
    restoring,
    steady,
    subscriptions,
)
from metalshard.worker.lifecycle.errors import Blamed, blaming, respond
from metalshard.worker.lifecycle.states import DEPLOYED, STEADY
from metalshard.worker.lifecycle.status import cleared, enter, moved, provisioning, rest, update
from metalshard.worker.lifecycle.steps import Edit, Event, Read, Step, hold
from metalshard.worker.lifecycle.view import Unread, View

_STATES = frozenset(State)


def decide(view: View) -> Step:
    try:
        return _aside(view) or _unmanaged(view) or _detached(view) or _managed(view)
    except Unread as unread:
        return Read(unread.query)
    except Blamed as blamed:
        return respond(view, blamed.fault, blamed.error_type)
    except Fault as fault:
        return respond(view, fault)


def _aside(view: View) -> Step | None:
    """What comes before the lifecycle, and needs no BMC."""
    metadata = view.host.metadata
    ours = names.HOST_FINALIZER in metadata.finalizers
    if view.deleted and not ours:
        return hold("other finalizers to be removed")
    if names.DELETE_FOR_MOVE in view.annotations:
        return deletion.release(view) if view.deleted else hold("clusterctl to delete this host, which has moved")
    if names.PAUSED in view.annotations:
        return hold(f"the annotation {names.PAUSED} to be removed")
    if str(bucket := bucket_of(metadata.key, view.host.address)) != metadata.labels.get(names.BUCKET_LABEL):
        return Edit(bucket=bucket)
    if view.deleted:
        return deletion.steer(view)
    if not ours:
        return Edit(finalizers=(*metadata.finalizers, names.HOST_FINALIZER))
    return (
        restoring.restore_status(view)
        or restoring.note_use(view)
        or inspection.take_supplied(view)
        or dataimage.guard(view)
        or subscriptions.guard(view)
    )


def _unmanaged(view: View) -> Step | None:
    if view.state not in (State.NONE, State.UNMANAGED):
        return None
    if view.spec.bmc and (view.spec.bmc.address or view.spec.bmc.credentials_name):
        return enter(view, State.REGISTERING)
    status = replace(cleared(view, view.status), operational_status=OperationalStatus.DISCOVERED)
    if view.state == State.NONE:
        return update(view, moved(view, status, State.UNMANAGED), Event("Discovered", "The host has no BMC details"))
    with blaming(ErrorType.INSPECTION):
        inspection.check_supplied(view)
    return rest(view, hold("spec.bmc to be filled in"), status)


def _detached(view: View) -> Step | None:
    detach, is_detached = annotations.detach(view.annotations), OperationalStatus.DETACHED
    was_detached = view.status.operational_status is is_detached
    if detach and (was_detached or detach.force or view.deleted or view.state in STEADY):
        # Anything may happen to the disks meanwhile. Forgetting the agent's boot ends its token and its media.
        waiting = hold(f"the annotation {names.DETACHED} to be removed")
        forget = view.remember(power=None, agent=None, request=None, clean=False) if view.record_readable else None
        return forget or rest(view, waiting, replace(view.status, operational_status=is_detached))
    if not was_detached:
        return None
    # Without its ID, the host takes whichever machine is at its address now.
    attached = OperationalStatus.ERROR if view.status.error_type else OperationalStatus.OK
    return update(view, replace(provisioning(view.status, id=""), operational_status=attached))


def _managed(view: View) -> Step:
    if view.state not in _STATES:
        raise Standing(f"The state {view.state[:64]!r} is not one that this release knows")
    if (
        step := firmware.await_bmc(view)
        or restoring.drop_spent_choice(view)
        or registration.register(view)
        or power.observe(view)
    ):
        return step
    match state := State(view.state):
        case State.NONE | State.UNMANAGED | State.REGISTERING:
            return _registered(view)
        case State.INSPECTING:
            return inspection.inspecting(view)
        case State.PREPARING:
            return firmware.prepare(view) or agent.prepare(view) or enter(view, State.AVAILABLE)
        case State.AVAILABLE:
            return steady.available(view)
        case State.PROVISIONING:
            return deployment.provisioning_host(view)
        case State.PROVISIONED:
            return steady.provisioned(view)
        case State.EXTERNALLY_PROVISIONED:
            return steady.externally_provisioned(view)
        case State.DEPROVISIONING:
            return deployment.deprovisioning_host(view)
        case State.POWERING_OFF_BEFORE_DELETE | State.DELETING:
            return _leaving(view)
        case State.READY:
            return enter(view, State.AVAILABLE)
        case State.MATCH_PROFILE:
            return enter(view, State.PREPARING)
        case _:
            assert_never(state)


def _registered(view: View) -> Step:
    if step := restoring.resolve_lost_status(view):
        return step
    if view.spec.externally_provisioned:
        return enter(view, State.EXTERNALLY_PROVISIONED)
    return enter(view, State.PREPARING) if inspection_disabled(view.host) else inspection.begin(view)


def _leaving(view: View) -> Step:
    # A restored status can say that a host is leaving when nobody has deleted it.
    return deletion.powering_off(view) if view.deleted else enter(view, State.REGISTERING)


def looks_settled(view: View) -> bool:
    """Say, with no observation, whether a host that has just come to this worker can wait for its regular poll."""
    host, status = view.host, view.status
    asks = (names.INSPECT, names.HARDWARE_DETAILS, names.STATUS, names.DETACHED)
    return (
        view.state in STEADY
        and not view.deleted
        and view.record.in_use == (view.state in DEPLOYED)
        and status.operational_status is OperationalStatus.OK
        and status.powered_on == view.spec.online
        and all(condition.observed_generation == host.metadata.generation for condition in status.conditions)
        and status.good_credentials.credentials is not None
        and all(view.annotations.get(key, "disabled") == "disabled" for key in asks)
        and not annotations.reboots(view.annotations).requests
        and not (view.record.power or view.record.request or view.record.firmware)
        and (not (view.spec.online and deployment.requested(view)) if view.state == State.AVAILABLE else True)
        and not (view.state == State.PROVISIONED and deployment.outdated(view))
    )
