"""Deleting a host. It ends in bounded time, and touches only a machine that is surely this host's to stop."""

from metalshard.crds import names
from metalshard.crds.grant import Verdict
from metalshard.crds.hardware import HardwareData
from metalshard.crds.status import State
from metalshard.worker.lifecycle import agent, annotations, deployment, firmware, power, secureboot
from metalshard.worker.lifecycle.operations import IsCrdBeingDeleted, ReleaseHardwareData
from metalshard.worker.lifecycle.states import DEPLOYED, UNREGISTERED
from metalshard.worker.lifecycle.status import enter
from metalshard.worker.lifecycle.steps import Edit, Step
from metalshard.worker.lifecycle.view import View

_CARRY_ON = DEPLOYED | {State.DEPROVISIONING, State.POWERING_OFF_BEFORE_DELETE}
"""States whose own handlers see a deletion through."""


def steer(view: View) -> Step | None:
    """Put a deleted host on its way out. Return None once it is."""
    if view.state == State.DELETING:
        return release(view)
    if (detach := annotations.detach(view.annotations)) and detach.delete_action == "delay":
        return None
    if detach or _never_ours(view) or view.read(IsCrdBeingDeleted()):
        return enter(view, State.DELETING)
    if view.state in _CARRY_ON or firmware.is_flashing(view):
        return None
    return deployment.end(view) if view.state == State.PROVISIONING else enter(view, State.POWERING_OFF_BEFORE_DELETE)


def powering_off(view: View) -> Step:
    off = None if view.spec.disable_power_off else power.switch_off(view, hard=True)
    return (
        off or agent.dismiss(view) or firmware.dismiss(view) or secureboot.dismiss(view) or enter(view, State.DELETING)
    )


def release(view: View) -> Step:
    """Let go of the host with no word to its machine. The leader releases its Secret."""
    data = view.companion(HardwareData)
    if data and names.HARDWARE_DATA_FINALIZER in data.metadata.finalizers and not view.did(ReleaseHardwareData()):
        return view.act(ReleaseHardwareData())
    return Edit(finalizers=tuple(name for name in view.host.metadata.finalizers if name != names.HOST_FINALIZER))


def _never_ours(view: View) -> bool:
    grant = view.grant
    return view.state in UNREGISTERED or (grant is not None and grant.verdict is Verdict.REFUSED)
