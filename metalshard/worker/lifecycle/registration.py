"""Making sure, on every pass, that the machine is this host's and that its BMC lets us in."""

from msgspec.structs import replace

from metalshard.crds import checks, fingerprint, names
from metalshard.crds.address import parse_address
from metalshard.crds.deployment import RootDeviceHints
from metalshard.crds.grant import Verdict
from metalshard.crds.meta import SecretReference
from metalshard.crds.status import REGISTRATION_ERRORS, Credentials, ErrorType, HostStatus, Interval, State
from metalshard.worker.faults import REFUSED, Passing, Standing, Unsupported
from metalshard.worker.lifecycle.errors import Blamed, blaming
from metalshard.worker.lifecycle.operations import ReadCredentials, ReadSystem
from metalshard.worker.lifecycle.states import STEADY
from metalshard.worker.lifecycle.status import amend, cleared, provisioning, stamp, update
from metalshard.worker.lifecycle.steps import Event, Step, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import System

DEFAULT_PROFILE = "unknown"
PROFILES = {
    "unknown": RootDeviceHints(device_name="/dev/sda"),
    "libvirt": RootDeviceHints(device_name="/dev/vda"),
    "openstack": RootDeviceHints(device_name="/dev/vdb"),
    "dell": RootDeviceHints(hctl="0:0:0:0"),
    "dell-raid": RootDeviceHints(hctl="0:2:0:0"),
    "empty": RootDeviceHints(),
}
AWAITING_LEADER = Wait("the leader to confirm that no other host has this machine")
_UNTRIED = "The BMC Secret has changed since the BMC refused it, and the BMC has yet to accept it"
FIRST_READS = (ReadCredentials(), ReadSystem())
"""What is asked first, in this order, about a host that has not changed since it came to rest."""


def register(view: View) -> Step | None:
    """Return None if the machine may be changed."""
    with blaming(ErrorType.REGISTRATION):
        _check_spec(view)
        if (grant := view.grant) is None:
            return AWAITING_LEADER
        if grant.verdict is Verdict.REFUSED:
            raise Standing(grant.reason)
        if step := _log_in(view) or _apply_profile(view):
            return step
    if grant.verdict is Verdict.CONTESTED:
        return AWAITING_LEADER
    # `registering` clears its own error as it ends. A deleted host keeps its count, so that its tries are bounded.
    if view.status.error_type in REGISTRATION_ERRORS and view.state != State.REGISTERING:
        status = cleared(view, view.status)
        return update(view, replace(status, error_count=view.status.error_count) if view.deleted else status)
    return None


def _check_spec(view: View) -> None:
    if not view.record_readable:
        raise Standing(
            f"The annotation {names.RECORD} cannot be read. If a newer release wrote it, run that; else remove it"
        )
    if not view.host.address:
        raise Standing("spec.bmc.address is empty")
    if problems := checks.address_problems(view.host):
        raise Standing("; ".join(problems))
    if not (address := parse_address(view.host.address)).redfish:
        raise Unsupported(f"The BMC driver {address.driver} is not supported yet. Use one of the Redfish drivers")
    if view.state == State.REGISTERING and (problems := checks.mac_problems(view.host)):
        raise Standing("; ".join(problems))


def _log_in(view: View) -> Step | None:
    status, versions = view.status, view.read(ReadCredentials())
    assert view.spec.bmc
    secret = SecretReference(name=view.spec.bmc.credentials_name, namespace=view.host.metadata.namespace)
    good = status.good_credentials
    if proven := good.credentials == secret and good.credentials_version in versions:
        offered = good
    else:
        offered = Credentials(credentials=secret, credentials_version=versions[-1])
    # A later worker would hold the old password's refusal against the new one, and not try it.
    outdated = REFUSED in status.error_message and status.tried_credentials.credentials_version not in versions
    if step := amend(view, tried_credentials=offered, error_message=_UNTRIED if outdated else status.error_message):
        return step
    known = "" if view.state == State.REGISTERING else status.provisioning.id
    identity = fingerprint.completed(known, _read_system(view, proven=proven).fingerprint)
    if identity is None:
        raise Standing(
            "The BMC at this address reports another machine (UUID or serial) than was registered, so it is left "
            f'alone. If that is the right one, add and remove the annotation {names.DETACHED}: {{"force": true}}'
        )
    if not proven:
        return _record_login(view, provisioning(replace(status, good_credentials=offered), id=identity))
    return None if status.provisioning.id == identity else update(view, provisioning(status, id=identity))


def _read_system(view: View, *, proven: bool) -> System:
    try:
        return view.read(ReadSystem())
    except Passing as fault:
        if proven and view.state in STEADY:
            raise Blamed(fault, ErrorType.POWER_MANAGEMENT) from None
        raise


def _record_login(view: View, status: HostStatus) -> Step:
    if view.state != State.REGISTERING:
        again = Interval(start=stamp(view), end=stamp(view))
        status = replace(status, operation_history=replace(status.operation_history, register=again))
    if view.status.good_credentials.credentials:
        return update(view, status, Event("BMCAccessValidated", "The BMC accepts the new credentials"))
    return update(view, status, Event("Registered", "Registered the host with its BMC"))


def _apply_profile(view: View) -> Step | None:
    """Fix the hardware profile, once, and keep the root device hints in step with it and the spec."""
    status = view.status
    profile = status.hardware_profile or view.spec.hardware_profile or DEFAULT_PROFILE
    if profile not in PROFILES:
        raise Standing(f"No hardware profile named {profile[:64]!r}. There are: {', '.join(PROFILES)}")
    hints = PROFILES[profile] if view.spec.root_device_hints is None else view.spec.root_device_hints
    return amend(view, hardware_profile=profile, provisioning=replace(status.provisioning, root_device_hints=hints))
