"""BIOS settings and firmware on a deployed host. They ride on a start that was asked for, and never cause one."""

from msgspec.structs import replace

from metalshard.crds.firmware import HostUpdatePolicy, UpdatePolicy, UpdatePolicySpec
from metalshard.crds.grant import Permit
from metalshard.crds.status import ErrorType, State
from metalshard.worker.faults import Denied, Fault, Standing
from metalshard.worker.lifecycle import annotations, deployment, permits
from metalshard.worker.lifecycle.errors import LONGEST_MESSAGE, blaming, patience_left
from metalshard.worker.lifecycle.firmware import flashing, plan, staging, verdicts
from metalshard.worker.lifecycle.firmware.operations import ReadPolicy
from metalshard.worker.lifecycle.firmware.plan import Objects, Plan, changed, note, work_of
from metalshard.worker.lifecycle.operations import ReadSystem
from metalshard.worker.lifecycle.steps import Edit, Event, Step, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import Power


def before_start(view: View) -> Step | None:
    """Return None once the machine may start. What cannot be staged is reported, and does not keep it off."""
    work = work_of(view)
    if work.ready or work.started:
        return None
    with blaming(ErrorType.SERVICING):
        try:
            step = _stage(view)
        except Denied:
            raise
        except Fault as fault:
            if patience_left(view, fault):
                raise
            return note(view, ready=True, failure=plan.failure(view, str(fault)[:LONGEST_MESSAGE]))
    return step or (note(view, ready=True) if work.unjudged or work.settings else None)


def follow(view: View) -> Step | None:
    """Return None if the machine's power may be changed. Only a flash holds that up."""
    work = view.record.firmware
    if work is None or not work.in_hand:
        return None
    with blaming(ErrorType.SERVICING):
        if step := flashing.follow(view, staged_too=False):
            return step
        if view.read(ReadSystem()).power is not Power.ON:
            return None
        requests = annotations.reboots(view.annotations).requests
        to_stop = not view.spec.online or not requests.keys() <= set(view.record.restarted_for)
        if work.started is None:
            return note(view, started=view.clock) if work.ready and not to_stop else None
        if to_stop and not work.unjudged:
            return _put_off(view)
        return staging.confirm(view, work.started)


def at_rest(view: View) -> Step | None:
    """The machine's power is as asked, so no start is coming for whatever is still in hand."""
    if view.record.firmware is None and view.record.request is None:
        return None
    with blaming(ErrorType.SERVICING):
        if step := flashing.notice_applied(view):
            return step
    objects = Objects.cached(view)
    wanted = objects.call_for_work() or plan.switches_differ(view)
    return (
        _put_off(view)
        # The cache lacks an object that the leader has yet to label, and a flash is forgotten only on good grounds.
        or (plan.forget_failures(view, objects) and plan.forget_failures(view, Objects.live(view)))
        or (None if wanted else note(view, failure=None))
        or flashing.release_permit(view)
    )


def report(view: View) -> None:
    if view.record.firmware is None:
        return
    with blaming(ErrorType.SERVICING):
        plan.raise_failures(view)


def _put_off(view: View) -> Step | None:
    return note(view, settings={}, asked=None, deferred=False, ready=False, started=None)


def _stage(view: View) -> Step | None:
    asked = view.record.firmware or plan.switches_differ(view) or Objects.cached(view).call_for_work()
    leaving = view.deleted or (view.state == State.PROVISIONED and deployment.outdated(view))
    if leaving or not (asked or view.companion(HostUpdatePolicy)):
        return None
    policy = view.read(ReadPolicy())
    allows = policy.spec if policy else UpdatePolicySpec()
    if UpdatePolicy.ON_REBOOT not in (allows.firmware_settings, allows.firmware_updates):
        return None
    objects = Objects.live(view)
    if step := flashing.follow(view) or plan.forget_failures(view, objects):
        return step
    settings, updates = {}, []
    if allows.firmware_settings is UpdatePolicy.ON_REBOOT:
        if verdicts.calls_for_work(objects.settings) or plan.switches_differ(view):
            settings = plan.settings_to_change(view, objects.settings)
        if not settings and (step := plan.record_switches(view)):
            return step
    if allows.firmware_updates is UpdatePolicy.ON_REBOOT and not work_of(view).deferred:
        updates = plan.updates_to_send(view, objects.components)
    hidden = plan.unlisted(view, updates)
    updates = [update for update in updates if update not in hidden]
    step = (
        note(view, failure=None)
        or (_await_permit(view) if updates else None)
        or staging.stage(view, Plan(updates, settings))
    )
    if hidden and not step:
        raise Standing(
            f"The BMC did not list {', '.join(update.component for update in hidden):.300} before the start, so it "
            "was not updated. Some list NICs only while the machine is on: update it while the host is not deployed"
        )
    return step


def _await_permit(view: View) -> Step | None:
    """Wait briefly for the leader's answer, and never for a turn: a start matters more than an update."""
    if (step := permits.obtain(view, Permit.FLASH)) is None:
        return None
    asked, request = work_of(view).asked, view.record.request
    if request is None or request.permit is not Permit.FLASH:
        return step
    if asked is None:
        return note(view, asked=view.clock)
    left = view.settings.lifecycle.patience_seconds - view.seconds_since(asked)
    withheld = view.grant.withheld if view.grant else ""
    if left > 0 and not withheld:
        return Wait("the leader to permit a flash", left)
    cause = withheld or "The leader has not answered"
    event = Event(
        "FirmwareUpdateDeferred",
        f"Starting without the firmware updates, which wait for the next reboot. {cause}",
        warning=True,
    )
    return Edit(record=replace(changed(view, deferred=True), request=None), event=event)
