"""BIOS settings and firmware on a host that is not deployed. Every boot here is to BIOS setup."""

import dataclasses

from metalshard.worker.faults import Busy
from metalshard.worker.lifecycle import agent, deployment, setup_boot
from metalshard.worker.lifecycle.firmware import flashing, plan, staging, verdicts
from metalshard.worker.lifecycle.firmware.operations import PublishComponents, PublishSettings
from metalshard.worker.lifecycle.firmware.plan import Objects, Plan, changed, note, work_of
from metalshard.worker.lifecycle.steps import Act, Step, Wait
from metalshard.worker.lifecycle.view import View


def is_needed(view: View, *, live: bool) -> bool:
    """A spec that has not been judged holds up provisioning. Otherwise it can wait for its verdict."""
    if view.record.firmware or plan.switches_differ(view):
        return True
    if live:
        return Objects.live(view).call_for_work()
    cached = Objects.cached(view)
    return verdicts.is_pending(cached.settings) or verdicts.is_pending(cached.components)


def prepare(view: View) -> Step | None:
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
        return setup_boot.start(view, changed(view, setup=True, started=view.clock, shared=bool(work.unjudged)))
    return leave_setup(view) or flashing.release_permit(view) or _conclude(view, objects)


def leave_setup(view: View) -> Step | None:
    return (setup_boot.leave(view) if work_of(view).setup else None) or note(view, setup=False, ready=False)


def _stage(view: View, objects: Objects) -> Step | None:
    if view.deleted:
        return None
    settings = plan.settings_to_change(view, objects.settings)
    if work_of(view).failure:
        if not settings:
            return note(view, failure=None)
        settings = {}
    return staging.stage(view, Plan(plan.updates_to_send(view, objects.components), settings), _make_room)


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
        return Wait("the firmware objects to agree with the machine", flashing.SOONEST_LOOK)
    return None
