"""Applying staged changes on an undeployed machine by a boot to BIOS setup, so that the OS on its disks stays off."""

from metalshard.worker.lifecycle import agent, booting, power
from metalshard.worker.lifecycle.record import Record
from metalshard.worker.lifecycle.steps import Step
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import BootTarget


def aim(view: View) -> Step | None:
    """The override is a lasting one, since a BIOS restarts by itself once it has applied a change."""
    return booting.aim(view, BootTarget.SETUP, persistent=True)


def start(view: View, intent: Record) -> Step:
    """`intent` is written just before the start, and must lead the caller to `keep_on` from then on."""
    return agent.dismiss(view) or booting.boot_anew(view, aim, intent)


def keep_on(view: View) -> Step | None:
    return power.switch_on(view, aim)


def stop(view: View) -> Step | None:
    return None if view.spec.disable_power_off else power.switch_off(view, hard=True)


def leave(view: View) -> Step | None:
    """Off first: some BMCs take no boot override while the machine is in setup."""
    return stop(view) or booting.aim(view, BootTarget.NONE)
