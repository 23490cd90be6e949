"""Secure Boot is on for a deployment that asks for it. It is turned off only where one of ours has had it on."""

from msgspec.structs import replace

from metalshard.crds.deployment import BootMode
from metalshard.worker.faults import Unsupported
from metalshard.worker.lifecycle.operations import ReadSecureBoot, SetSecureBoot
from metalshard.worker.lifecycle.power import Preparation
from metalshard.worker.lifecycle.steps import Step
from metalshard.worker.lifecycle.view import View


def check(view: View) -> None:
    if _deployed_with(view) and not view.read(ReadSecureBoot()).supported:
        raise Unsupported("The BMC cannot turn Secure Boot on. Choose another spec.bootMode")


def before_deployment(view: View, aim: Preparation) -> Step | None:
    """Set it around `aim`, which sets the boot mode: Secure Boot needs UEFI, and bars legacy boot."""
    if not _deployed_with(view):
        return drop(view) or aim(view)
    return aim(view) or view.remember(secure_boot_left=False) or _switch(view, enabled=True)


def end(view: View, *, wanted_again: bool) -> Step | None:
    """Turn it off, unless the change might be held for a start that needs it on. Then that is left to `drop`."""
    if not _deployed_with(view):
        return None
    state = view.read(ReadSecureBoot())
    if state.enabled and (wanted_again or state.queues):
        return view.remember(secure_boot_left=True)
    return _switch(view, enabled=False)


def drop(view: View) -> Step | None:
    """Turn off what `end` left on."""
    if not view.record.secure_boot_left:
        return None
    return view.act(SetSecureBoot(False), after=replace(view.record, secure_boot_left=False))


def dismiss(view: View) -> Step | None:
    """The host is being deleted. A job left in the queue would be unknown to the machine's next host."""
    return drop(view) if view.record.secure_boot_left and not view.read(ReadSecureBoot()).queues else None


def _switch(view: View, *, enabled: bool) -> Step | None:
    done = view.did(SetSecureBoot(enabled)) or view.read(ReadSecureBoot()).enabled == enabled
    return None if done else view.act(SetSecureBoot(enabled))


def _deployed_with(view: View) -> bool:
    return view.status.provisioning.boot_mode is BootMode.UEFI_SECURE_BOOT
