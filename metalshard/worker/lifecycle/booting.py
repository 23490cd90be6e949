"""Making a machine boot something once, and undoing that."""

import dataclasses

from metalshard.crds.address import BootMethod, parse_address
from metalshard.crds.deployment import BootMode
from metalshard.worker.faults import Unsupported
from metalshard.worker.lifecycle import power
from metalshard.worker.lifecycle.operations import EjectMedia, InsertMedia, ReadSlots, ReadSystem, SetBoot
from metalshard.worker.lifecycle.record import Record
from metalshard.worker.lifecycle.steps import Act, Step
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import Boot, BootTarget, Power, Slot


def boot_anew(view: View, prepare: power.Preparation, intent: Record, *, surely: bool = False) -> Step:
    """Stop whatever runs, see `prepare` through, and start the machine.

    `intent` is written just before the start, and must tell the caller not to come here again. From then on it calls
    `power.switch_on` with the same preparation, which makes up for a start that was lost. A lost restart cannot be
    seen, so a machine that may not be switched off is restarted at most once or, with `surely`, at least once.
    """
    if not view.spec.disable_power_off:
        step = power.switch_off(view, hard=True) or power.switch_on(view, prepare, intent)
    elif view.read(ReadSystem()).power is not Power.ON:
        step = power.switch_on(view, prepare, intent)
    else:
        step = None
    if step := step or prepare(view):
        return step
    return restart_surely(view, intent) if surely else power.restart(view, hard=True, intent=intent)


def restart_surely(view: View, done: Record) -> Act:
    """Record the restart after it is sent, where a second one would only cut short a boot of seconds ago."""
    return dataclasses.replace(power.restart(view, hard=True, intent=done), intent=None, after=done, if_unsure=done)


def aim(view: View, target: BootTarget, *, persistent: bool = False, url: str = "") -> Step | None:
    """Set the next boot. Some BMCs hold that for one start only, so this comes before every start."""
    uefi = view.status.provisioning.boot_mode is not BootMode.LEGACY
    return view.once(SetBoot(Boot(target, persistent, uefi, url)))


def aim_at_iso(view: View, url: str, *, persistent: bool = False) -> Step | None:
    if _boots_by_http(view):
        return aim(view, BootTarget.HTTP, persistent=persistent, url=url)
    slot = boot_slot(view)
    # An insert is read back as it is made, and BMCs may show the URL in a form of their own.
    insert = view.once(InsertMedia(slot.path, url)) if slot.image != url else None
    return insert or aim(view, BootTarget.CD, persistent=persistent)


def check_iso_boot(view: View) -> None:
    """Raise, before anything is changed, if the machine cannot boot an ISO."""
    if not _boots_by_http(view):
        boot_slot(view)
    elif view.read(ReadSystem()).lacks_http_boot:
        raise Unsupported("The BMC takes no URL for UEFI HTTP boot. Choose another driver in spec.bmc.address")


def boot_slot(view: View) -> Slot:
    """The drive that boots live ISOs and the agent. Other drives are not ours."""
    if slots := view.read(ReadSlots()):
        return slots[0]
    raise Unsupported("The BMC has no virtual drive that takes an ISO by URL. Check its licence, or use UEFI HTTP boot")


def eject_iso(view: View, url: str = "") -> Step | None:
    """Empty the boot drive, and any other that holds `url`."""
    slots = () if _boots_by_http(view) else view.read(ReadSlots())
    for index, slot in enumerate(slots):
        if slot.image and (index == 0 or slot.image == url):
            return view.act(EjectMedia(slot.path))
    return None


def withdraw_iso(view: View, url: str = "") -> Step | None:
    """Eject the ISO, and end the boot override."""
    return eject_iso(view, url) or view.once(SetBoot(Boot(BootTarget.NONE)))


def _boots_by_http(view: View) -> bool:
    return parse_address(view.host.address).boot_method is BootMethod.UEFI_HTTP
