"""BIOS settings, firmware, hardware RAID and data images. Each function returns None when nothing is left to do."""

from metalshard.crds.status import State
from metalshard.worker.lifecycle import dataimage, raid, subscriptions
from metalshard.worker.lifecycle.firmware import preparing, servicing
from metalshard.worker.lifecycle.firmware.flashing import await_bmc as await_bmc
from metalshard.worker.lifecycle.firmware.plan import work_of
from metalshard.worker.lifecycle.steps import Step
from metalshard.worker.lifecycle.view import View


def needs_preparing(view: View, *, live: bool) -> bool:
    """Say whether an available host has changes to apply. `live` is set when provisioning would otherwise begin."""
    return raid.differs(view) or preparing.is_needed(view, live=live)


def prepare(view: View) -> Step | None:
    """RAID comes first, but an edit of it does not cut into a flash or a boot that is under way."""
    if work_of(view).in_hand:
        return preparing.prepare(view) or raid.prepare(view)
    return raid.prepare(view) or preparing.prepare(view)


def before_start(view: View) -> Step | None:
    """A deployed machine is about to be started or restarted."""
    return servicing.before_start(view) or dataimage.before_start(view)


def is_flashing(view: View) -> bool:
    """Say whether a deletion has to wait for the work in hand."""
    return raid.is_busy(view) or (view.state == State.PREPARING and bool(work_of(view).unjudged))


def dismiss(view: View) -> Step | None:
    """The host is being deleted."""
    return preparing.leave_setup(view) or raid.dismiss(view) or dataimage.dismiss(view) or subscriptions.dismiss(view)
