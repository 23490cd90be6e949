"""Changing a machine's power. Only `Off` is off, and one request is seen through before another is sent."""

from collections.abc import Callable

from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.status import ErrorType
from metalshard.worker.faults import Passing, Unsupported
from metalshard.worker.lifecycle import annotations
from metalshard.worker.lifecycle.errors import mark
from metalshard.worker.lifecycle.operations import ReadSystem, SetPower
from metalshard.worker.lifecycle.record import PowerRequest, Record
from metalshard.worker.lifecycle.states import STEADY
from metalshard.worker.lifecycle.status import amend
from metalshard.worker.lifecycle.steps import Act, Edit, Event, Remember, Step, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import Power, Reset

UNANSWERED_SECONDS = 5
UNANSWERED_TRIES = 3
LATEST_LOOK = 3.0

Preparation = Callable[[View], Step | None]


def observe(view: View) -> Step | None:
    """Close a request that has been met, and keep `poweredOn` current."""
    power = view.read(ReadSystem()).power
    if (request := view.record.power) and power is _goal(request.reset):
        return view.remember(power=None)
    if power is Power.UNKNOWN:
        return None
    if power is Power.POWERING_ON or (request and request.reset is Reset.ON):
        # A client that holds the machine off takes `poweredOn: false` for fencing, so to it a start is already on.
        if annotations.reboots(view.annotations).requests:
            return amend(view, powered_on=True)
        if power is Power.POWERING_ON:
            return None
    return amend(view, powered_on=power is not Power.OFF)


def switch_on(view: View, prepare: Preparation | None = None, intent: Record | None = None) -> Step | None:
    """Return None once the machine is on. `prepare` is seen through first, while it is off."""
    if step := _await_request(view, Power.ON):
        return step
    if view.read(ReadSystem()).power is Power.ON:
        return None
    return (prepare and prepare(view)) or _send(view, Reset.ON, intent)


def switch_off(view: View, *, hard: bool) -> Step | None:
    """Return None once the machine is off."""
    request = view.record.power
    shutting_down = request is not None and request.reset is Reset.SOFT_OFF
    if step := _await_request(view, Power.OFF, hurry=hard and shutting_down):
        return step
    if view.read(ReadSystem()).power is Power.OFF:
        return None
    if hard or (request and request.reported and request.reset is not Reset.ON):
        return _send(view, Reset.HARD_OFF)
    try:
        return _send(view, Reset.SOFT_OFF)
    except Unsupported:
        return _send(view, Reset.HARD_OFF)


def restart(view: View, *, hard: bool, intent: Record) -> Act:
    """Restart a machine that may not be switched off. Nothing shows afterwards that it was, hence the intent."""
    event = Event("Restart", "Host restarted")
    if not hard:
        try:
            return view.act(SetPower(Reset.SOFT_RESTART), intent=intent, event=event)
        except Unsupported:
            pass
    return view.act(SetPower(Reset.HARD_RESTART), intent=intent, event=event)


def drop_reboot(view: View) -> Step | None:
    """A reboot that was asked of the machine as it was must not hit it as it will be."""
    return Edit(remove_annotations=(names.REBOOT,)) if names.REBOOT in view.annotations else None


def _await_request(view: View, wanted: Power, *, hurry: bool = False) -> Step | None:
    """Return None if the reading can be acted on: no change is under way, or the one that is has had its time."""
    power, request = view.read(ReadSystem()).power, view.record.power
    if power is Power.UNKNOWN:
        raise Passing("The BMC gives no usable PowerState, so the power is left alone")
    if request is None:
        if power in (Power.ON, Power.OFF):
            return None
        reset = Reset.ON if power is Power.POWERING_ON else Reset.HARD_OFF
        return view.remember(power=PowerRequest(reset=reset, at=view.clock))
    if hurry:
        return None
    waited, allowed = view.seconds_since(request.at), _seconds_allowed(view, request)
    if waited < allowed:
        return Wait(f"the machine to {SetPower(request.reset)}", view.next_look(request.at, LATEST_LOOK))
    if power is wanted:
        return view.remember(power=None)
    if request.reported or 0 < request.unanswered < UNANSWERED_TRIES:
        return None
    message = f"The machine did not {SetPower(request.reset)} within {allowed:.0f} s of being asked"
    if request.reset is Reset.SOFT_OFF:
        message = f"Continuing with hard poweroff after soft poweroff fails. {message}"
    reported = Remember(replace(view.record, power=replace(request, reported=True)))
    return mark(view, ErrorType.POWER_MANAGEMENT, message, then=reported)


def _send(view: View, reset: Reset, intent: Record | None = None) -> Act:
    record, earlier = intent or view.record, view.record.power
    request = PowerRequest(reset=reset, at=view.clock)
    unanswered = replace(request, unanswered=1 + (earlier.unanswered if earlier else 0))
    if reset is Reset.ON:
        event = Event("PowerOn", "Host powered on")
    else:
        event = Event("PowerOff", f"Host {'soft ' if reset is Reset.SOFT_OFF else ''}powered off")
    return view.act(
        SetPower(reset),
        intent=intent,
        after=replace(record, power=request),
        if_unsure=replace(record, power=unanswered),
        event=event if view.state in STEADY else None,  # Elsewhere the work that it is part of has its own.
    )


def _seconds_allowed(view: View, request: PowerRequest) -> float:
    settings = view.settings.lifecycle
    allowed = settings.soft_off_seconds if request.reset is Reset.SOFT_OFF else settings.power_seconds
    return min(allowed, UNANSWERED_SECONDS) if 0 < request.unanswered < UNANSWERED_TRIES else allowed


def _goal(reset: Reset) -> Power:
    return Power.ON if reset is Reset.ON else Power.OFF
