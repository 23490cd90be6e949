"""BIOS settings, firmware, hardware RAID and data images. Each function returns None when nothing is left to do."""

from metalshard.worker.faults import Unsupported
from metalshard.worker.lifecycle.steps import Step
from metalshard.worker.lifecycle.view import View


def needs_preparing(view: View, *, live: bool) -> bool:
    """Say whether an available host has changes to apply. `live` is set when provisioning would otherwise begin."""
    raid = view.spec.raid
    hardware_raid = raid is not None and raid.software_raid_volumes is None and raid.hardware_raid_volumes is not None
    return hardware_raid or view.spec.firmware is not None


def prepare(view: View) -> Step | None:
    if needs_preparing(view, live=False):
        raise Unsupported("spec.firmware and hardware RAID are not supported yet")
    return None


def before_start(view: View) -> Step | None:
    """A deployed machine is about to be started or restarted."""
    return None


def finish_servicing(view: View) -> Step | None:
    return None


def is_flashing(view: View) -> bool:
    """Say whether a deletion has to wait for the work in hand."""
    return False


def dismiss(view: View) -> Step | None:
    """The host is being deleted."""
    return None
