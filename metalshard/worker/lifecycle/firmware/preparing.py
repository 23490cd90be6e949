"""BIOS settings and firmware on a host that is not deployed. Every boot here is to BIOS setup."""

import dataclasses
from datetime import datetime

from metalshard.crds.firmware import FirmwareUpdate
from metalshard.crds.grant import Permit
from metalshard.worker.faults import Busy
from metalshard.worker.firmware.values import BMC, NIC
from metalshard.worker.lifecycle import agent, booting, deployment, permits, setup_boot
from metalshard.worker.lifecycle.firmware import flashing, plan, staging, verdicts
from metalshard.worker.lifecycle.firmware.operations import PublishComponents, PublishSettings
from metalshard.worker.lifecycle.firmware.plan import Objects, Plan, changed, note, work_of
from metalshard.worker.lifecycle.steps import Act, Step, Wait
from metalshard.worker.lifecycle.view import SOONEST_LOOK, View
from metalshard.worker.machine import BootTarget


def is_needed(view: View, *, live: bool) -> bool:
    """A spec that has not been judged holds up provisioning. Otherwise it can wait for its verdict."""
    if view.record.firmware or plan.switches_differ(view):
        return True
    if live:
        return Objects.live(view).call_for_work()
    cached = Objects.cached(view)
    return verdicts.is_pending(cached.settings) or verdicts.is_pending(cached.components)


def prepare(view: View) -> Step | None:
    if view.spec.externally_provisioned:
        return _hand_over(view)
    work, to_deploy = work_of(view), view.spec.online and deployment.requested(view)
    if not Objects.cached(view).call_for_work() and not is_needed(view, live=to_deploy):
        return flashing.release_permit(view)
    if work.started:
        return setup_boot.keep_on(view) or staging.confirm(view, work.started)
    if step := flashing.follow(view):
        return step
    objects = Objects.live(view)
    if step := plan.forget_failures(view, objects) or _stage(view, objects):
        return step
    if work.unjudged or work.settings:
        booted = changed(view, setup=True, awake=None, started=view.clock, shared=bool(work.unjudged))
        return setup_boot.start(view, booted)
    return leave_setup(view) or flashing.release_permit(view) or _conclude(view, objects)


def leave_setup(view: View) -> Step | None:
    return (setup_boot.leave(view) if work_of(view).setup else None) or _forget_boots(view)


def _hand_over(view: View) -> Step | None:
    """The machine may run someone's OS by now, so its power is left alone. What is staged applies at its next boot."""
    return (
        flashing.follow(view, staged_too=False)
        or (booting.aim(view, BootTarget.NONE) if work_of(view).setup else None)
        or note(view, settings={}, started=None, shared=False)
        or _forget_boots(view)
    )


def _forget_boots(view: View) -> Step | None:
    return note(view, setup=False, awake=None, asked=None, deferred=False, ready=False)


def _stage(view: View, objects: Objects) -> Step | None:
    if view.deleted:
        return None
    settings = plan.settings_to_change(view, objects.settings)
    if work_of(view).failure:
        if not settings:
            return note(view, failure=None)
        settings = {}
    updates, work = plan.updates_to_send(view, objects.components), work_of(view)
    if work.awake:
        if nics := [update for update in updates if update.component.startswith(NIC)]:
            return setup_boot.keep_on(view) or _send_once_listed(view, nics[0], work.awake)
        return None if work.unjudged else note(view, awake=None)  # The rest is sent with the machine off.
    if hidden := plan.unlisted(view, updates):
        if not hidden[0].component.startswith(NIC):
            return flashing.give_up(view, hidden[0], "the BMC no longer lists it")
        if updates[0].component != BMC:
            awake = changed(view, setup=True, awake=view.clock)
            return None if work.unjudged else permits.obtain(view, Permit.FLASH) or setup_boot.start(view, awake)
    return staging.stage(view, Plan(updates, settings), _make_room)


def _send_once_listed(view: View, update: FirmwareUpdate, awake: datetime) -> Step | None:
    """Some BMCs list NICs only while the machine is on, so these are sent while it sits in BIOS setup."""
    if not plan.unlisted(view, [update]):
        return staging.stage(view, Plan([update]))
    if view.seconds_since(awake) > (allowed := view.settings.firmware.firmware_apply_seconds):
        return flashing.give_up(view, update, f"the BMC did not list it within {allowed:.0f} s of a start")
    return flashing.wait(view, f"the BMC to list {update.component}", awake)


def _make_room(view: View) -> Step | None:
    """A BMC may start the machine by itself to apply a change, so the override is set before any is sent."""
    if work_of(view).unjudged:
        return None
    try:
        step = agent.dismiss(view) or _aim(view)
    except Busy:  # A machine that finds nothing to boot never leaves its self-test.
        if step := setup_boot.stop(view):
            return step
        raise
    return step or setup_boot.stop(view)


def _aim(view: View) -> Step | None:
    step = setup_boot.aim(view)
    return dataclasses.replace(step, intent=changed(view, setup=True)) if isinstance(step, Act) else step


def _conclude(view: View, objects: Objects) -> Step | None:
    if step := (
        (view.once(PublishSettings()) if verdicts.calls_for_work(objects.settings) else None)
        or (view.once(PublishComponents()) if verdicts.calls_for_work(objects.components) else None)
        or (None if work_of(view).failure else plan.record_switches(view))
    ):
        return step
    plan.raise_failures(view)
    if objects.call_for_work() or Objects.cached(view).call_for_work():
        return Wait("the firmware objects to agree with the machine", SOONEST_LOOK)
    return None
