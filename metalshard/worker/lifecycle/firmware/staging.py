"""What preparing and servicing share: staging all that one boot can apply, and reading it back afterwards."""

from datetime import datetime

from metalshard.crds.grant import Permit
from metalshard.crds.status import OperationalStatus
from metalshard.worker.faults import Busy, Denied, Standing
from metalshard.worker.firmware.values import BMC, Value, as_text
from metalshard.worker.lifecycle import permits
from metalshard.worker.lifecycle.firmware import flashing, verdicts
from metalshard.worker.lifecycle.firmware.operations import PublishSettings, ReadBios, StageSettings
from metalshard.worker.lifecycle.firmware.plan import (
    Objects,
    Plan,
    changed,
    failure,
    record_switches,
    settings_to_change,
    switches_differ,
    work_of,
)
from metalshard.worker.lifecycle.power import Preparation
from metalshard.worker.lifecycle.states import DEPLOYED
from metalshard.worker.lifecycle.status import amend
from metalshard.worker.lifecycle.steps import Remember, Step
from metalshard.worker.lifecycle.view import View


def stage(view: View, plan: Plan, make_room: Preparation | None = None) -> Step | None:
    """Return None once only the boot is left. `make_room` comes before anything that needs one."""
    if plan.updates:
        update = plan.updates[0]
        return (
            permits.obtain(view, Permit.FLASH)
            or _announce(view)
            or (make_room(view) if make_room and update.component != BMC else None)
            or flashing.send(view, update)
        )
    staged = {name: as_text(value) for name, value in plan.settings.items()}
    if staged.items() <= work_of(view).settings.items():
        return None
    return _announce(view) or (make_room and make_room(view)) or _stage_settings(view, plan.settings, staged)


def confirm(view: View, started: datetime) -> Step:
    """See the boot's work through. It ends with `started` cleared, and with a failure for whatever did not take."""
    if step := flashing.follow(view):
        return step
    work, allowed = work_of(view), view.settings.firmware.firmware_apply_seconds
    failed = work.failure
    if missing := _missing(view):
        if view.seconds_since(started) <= allowed:
            return flashing.wait(view, "the BIOS to show its new settings", started)
        if not work.shared:
            message = f"The BIOS had not applied {', '.join(missing):.600} {allowed:.0f} s after the machine started"
            failed = failure(view, message)
    publish = view.once(PublishSettings("a boot")) if work.settings else None
    if work.settings and not publish and not missing and (step := _record_switches(view)):
        return step
    return publish or Remember(changed(view, settings={}, ready=False, started=None, shared=False, failure=failed))


def _record_switches(view: View) -> Step | None:
    """The spec may have been edited since it was staged, so the machine is asked."""
    try:
        return None if settings_to_change(view, None) else record_switches(view)
    except Standing:
        return None  # It is reported when it comes to be staged.


def _announce(view: View) -> Step | None:
    if view.status.operational_status is OperationalStatus.ERROR:
        return None  # It shows until the step that met it has succeeded.
    shown = OperationalStatus.SERVICING if view.state in DEPLOYED else OperationalStatus.OK
    return amend(view, operational_status=shown, error_message="")


def _stage_settings(view: View, settings: dict[str, Value], staged: dict[str, str]) -> Step | None:
    try:
        return view.act(StageSettings(tuple(settings.items())), after=changed(view, settings=staged))
    except Denied:
        raise
    except (Standing, Busy) as refusal:
        if work_of(view).unjudged:
            return None  # Not every BMC takes settings on top of staged firmware. They get a later boot.
        if isinstance(refusal, Busy):
            raise
        message = f"The BIOS settings {', '.join(settings):.300} were refused: {refusal}"
        return Remember(changed(view, failure=failure(view, message), ready=view.state in DEPLOYED))


def _missing(view: View) -> list[str]:
    """List the staged settings that do not show. Emptying the spec ends the wait for them."""
    staged = work_of(view).settings
    if not staged:
        return []
    values = view.read(ReadBios()).values
    missing = [name for name, text in staged.items() if name not in values or as_text(values[name]) != text]
    return missing if missing and (switches_differ(view) or verdicts.asks(Objects.live(view).settings)) else []
