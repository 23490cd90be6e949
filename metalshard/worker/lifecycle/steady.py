"""Hosts at rest: available, provisioned and externally provisioned. Here `online` and reboots are obeyed."""

from collections.abc import Mapping

from msgspec.structs import replace

from metalshard.crds import checks, names
from metalshard.crds.grant import Permit
from metalshard.crds.status import ErrorType, State
from metalshard.worker.faults import Fault, Standing
from metalshard.worker.lifecycle import (
    agent,
    annotations,
    dataimage,
    deployment,
    firmware,
    inspection,
    permits,
    power,
    subscriptions,
)
from metalshard.worker.lifecycle.annotations import Reboot
from metalshard.worker.lifecycle.errors import Blamed, blaming
from metalshard.worker.lifecycle.firmware import flashing, servicing
from metalshard.worker.lifecycle.operations import ReadSystem
from metalshard.worker.lifecycle.states import DEPLOYED
from metalshard.worker.lifecycle.status import enter, rest
from metalshard.worker.lifecycle.steps import Edit, Step, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import Power

SETTLED = Wait("a change: the machine is as its spec asks")


def available(view: View) -> Step:
    if step := deployment.forget_last(view):
        return step
    if view.spec.externally_provisioned:
        return agent.dismiss(view) or enter(view, State.EXTERNALLY_PROVISIONED)
    if step := (
        permits.withdraw(view, Permit.TAKEDOWN)
        or deployment.forget_other_failures(view)
        or inspection.again_if_asked(view)
    ):
        return step
    to_deploy = view.spec.online and deployment.requested(view)
    if firmware.needs_preparing(view, live=to_deploy) or agent.needs_preparing(view):
        return enter(view, State.PREPARING)
    if not to_deploy:
        return agent.idle(view) or _keep_power(view) or _rest(view, SETTLED)
    pause = deployment.seconds_until_retry(view)
    if pause == 0:
        return deployment.begin(view)
    # The machine stays off meanwhile: its disk may hold half an image.
    if pause is None:
        return agent.dismiss(view) or _rest(view, Wait("another image: this one has failed too often"))
    return _rest(view, Wait("the next attempt at the image", min(pause, view.settings.lifecycle.poll_seconds)))


def provisioned(view: View) -> Step:
    if view.spec.externally_provisioned:
        return enter(view, State.EXTERNALLY_PROVISIONED)
    if view.deleted or deployment.outdated(view):
        return _check_successor(view) or _await_takedown(view) or deployment.end(view)
    return _keep_deployed(view) or _rest(view, SETTLED)


def externally_provisioned(view: View) -> Step:
    if view.deleted:
        return _await_takedown(view) or enter(view, State.POWERING_OFF_BEFORE_DELETE)
    if view.spec.externally_provisioned:
        return _keep_deployed(view) or _rest(view, SETTLED)
    if deployment.requested(view):
        return deployment.adopt(view)
    if step := _keep_deployed(view):
        return step
    with blaming(ErrorType.PROVISIONING):
        raise Standing("externallyProvisioned can be cleared only on a host that has an image or customDeploy")


def _check_successor(view: View) -> Step | None:
    """A mistake in the next image must not cost a host its present one, so it is tended as it is meanwhile."""
    try:
        if not view.deleted and deployment.requested(view):
            deployment.check_request(view)
    except Fault as fault:
        if step := _keep_deployed(view):
            return step
        raise Blamed(fault, ErrorType.PROVISIONING) from None
    return None


def _await_takedown(view: View) -> Step | None:
    """A host that waits keeps running, whatever `online` says, but a client can still fence it."""
    if step := servicing.follow(view):
        return step
    if not (step := permits.clear_for_takedown(view)):
        return None
    reboots = annotations.reboots(view.annotations)
    if forget := _forget_served(view, reboots.requests):
        return forget
    if reboots.requests:
        return _reboot(view, reboots.requests) or step
    withheld = isinstance(step, Wait) and view.grant is not None and bool(view.grant.withheld)
    restart = withheld and view.spec.online and not reboots.problem
    return (power.switch_on(view, _prepare_start) if restart else None) or step


def _keep_deployed(view: View) -> Step | None:
    return (
        permits.withdraw(view, Permit.TAKEDOWN)
        or servicing.follow(view)
        or _keep_power(view)
        or servicing.at_rest(view)
    )


def _keep_power(view: View) -> Step | None:
    if problems := checks.power_problems(view.host):
        raise Standing("; ".join(problems))
    reboots = annotations.reboots(view.annotations)
    requests = {key: each for key, each in reboots.requests.items() if each.force or view.state in DEPLOYED}
    if step := _forget_served(view, requests):
        return step
    if requests:
        step = _reboot(view, requests)
    elif not view.spec.online:
        step = power.switch_off(view, hard=False)
    elif not reboots.problem:  # An annotation that cannot be read may be meant to hold the machine off.
        step = power.switch_on(view, _prepare_start)
    if reboots.problem and not step:
        raise Standing(reboots.problem)
    return step


def _forget_served(view: View, requests: Mapping[str, Reboot]) -> Step | None:
    """An annotation that was removed is served anew if it comes back."""
    return view.remember(restarted_for=tuple(key for key in view.record.restarted_for if key in requests))


def _reboot(view: View, requests: Mapping[str, Reboot]) -> Step | None:
    hard = any(request.mode == "hard" for request in requests.values())
    if view.spec.disable_power_off:
        return _restart(view, tuple(requests), hard=hard)
    return power.switch_off(view, hard=hard) or (power.drop_reboot(view) if names.REBOOT in requests else None)


def _restart(view: View, keys: tuple[str, ...], *, hard: bool) -> Step | None:
    """Serve each annotation with one restart, however long it stays."""
    record = view.record
    if names.REBOOT in keys and names.REBOOT in record.restarted_for:
        others = tuple(key for key in record.restarted_for if key != names.REBOOT)
        return Edit(remove_annotations=(names.REBOOT,), record=replace(record, restarted_for=others))
    served = replace(record, restarted_for=keys)
    if view.read(ReadSystem()).power is not Power.ON:
        return power.switch_on(view, _prepare_start, served)
    if set(keys) <= set(record.restarted_for):
        return None
    return _prepare_start(view) or power.restart(view, hard=hard, intent=served)


def _prepare_start(view: View) -> Step | None:
    return (firmware.before_start(view) if view.state in DEPLOYED else None) or deployment.prepare_start(view)


def _rest(view: View, wait: Wait) -> Step:
    if step := flashing.keep_receipts(view) or dataimage.tend(view) or subscriptions.tend(view):
        return step
    servicing.report(view)
    with blaming(ErrorType.INSPECTION):
        inspection.check_supplied(view)
    return rest(view, wait)
