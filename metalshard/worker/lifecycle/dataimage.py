"""A deployed host's data CD. It changes only while nothing can be reading it, and its faults show on the DataImage.

The drive is known as ours by the record and by the name of the file in it, since BMCs shorten the URLs that they show.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import unquote

from msgspec.structs import replace

from metalshard.crds.deployment import DiskFormat
from metalshard.crds.images import DataImage
from metalshard.crds.status import State
from metalshard.worker.faults import Fault, Passing, Standing, Unsupported
from metalshard.worker.lifecycle import companion_steps
from metalshard.worker.lifecycle.companion_steps import attempt
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.errors import LONGEST_MESSAGE
from metalshard.worker.lifecycle.operations import EjectMedia, InsertMedia, ObjectAction, ReadSlots, ReadSystem
from metalshard.worker.lifecycle.record import Attachment
from metalshard.worker.lifecycle.states import DEPLOYED
from metalshard.worker.lifecycle.steps import Event, Step, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import Power, Slot

START_PATIENCE_SECONDS = 10
"""How long a start waits for a passing fault to pass."""
RETRY_POLLS = 10
_URL = re.compile(r"(https?|ftp|nfs|cifs|smb)://\S+")


@dataclass(frozen=True, slots=True)
class ShowAttached(ObjectAction):
    url: str = field(repr=False)

    def __str__(self) -> str:
        return "note on the DataImage what is attached"


@dataclass(frozen=True, slots=True)
class ShowImageOutcome(ObjectAction):
    error: str

    def __str__(self) -> str:
        return "note on the DataImage how the last try went"


def guard(view: View) -> Step | None:
    """Keep the finalizer right, in any state of the host and with no word to its BMC."""
    image = view.companion(DataImage)
    return companion_steps.guard(view, image, on_bmc=_attached(view)) if image else None


def before_start(view: View) -> Step | None:
    """Attach, swap or detach, since a deployed machine is about to be started or restarted."""
    if not (view.companion(DataImage) or view.record.data_image):
        return None
    return _reporting(view, _converge, patience=min(START_PATIENCE_SECONDS, view.settings.lifecycle.patience_seconds))


def tend(view: View) -> Step | None:
    """Detach an image that is no longer wanted from a machine that is off or no longer deployed."""
    image = view.companion(DataImage)
    if step := guard(view):
        return step
    if not _attached(view) or _wanted(view):
        return None
    if view.state in DEPLOYED and view.read(ReadSystem()).power is not Power.OFF:
        return None
    if image and image.status.error.message and (last := image.status.last_reconciled):
        resting = (view.now - last).total_seconds() < RETRY_POLLS * view.settings.lifecycle.poll_seconds
        if resting and ReadSlots() not in view.facts:
            return None
    return _reporting(view, _converge)


def dismiss(view: View) -> Step | None:
    """The host is being deprovisioned or deleted."""
    return _reporting(view, _converge) if _attached(view) else None


def _reporting(view: View, work: Callable[[View], Step | None], patience: float = 0) -> Step | None:
    image = view.companion(DataImage)
    try:
        step, error = work(view), ""
    except Fault as fault:
        step, error = None, str(fault)[:LONGEST_MESSAGE]
        if isinstance(fault, Passing) and view.failing_for < patience:
            return Wait(error, min(1.0, patience), failing=True)
    if step or not image or not (error or image.status.error.message):
        return step
    return attempt(view, ShowImageOutcome(error))


def _converge(view: View) -> Step | None:
    url, slots = _wanted(view), view.read(ReadSlots())
    held = _held(view, slots)
    if held and held.url == digest(url):
        return view.remember(data_image=held) or _show(view, url)
    if url and not _URL.fullmatch(url):
        raise Standing("spec.url must be an http, https, ftp, nfs, cifs or smb URL, with no spaces")
    if held:
        return view.act(EjectMedia(held.slot), event=Event("DataImageDetached", "The data image was detached"))
    if step := _show(view, "") or view.remember(data_image=None):
        return step
    if not url:
        return None
    slot = _free_slot(view, slots)
    intent = replace(view.record, data_image=_attachment(slot, url))
    event = Event("DataImageAttached", "The data image was attached")
    return view.act(InsertMedia(slot.path, url), intent=intent, event=event)


def _held(view: View, slots: tuple[Slot, ...]) -> Attachment | None:
    """Find our image. One that only the DataImage knows of was attached before the host came to this operator."""
    record, shown = view.record.data_image, _shown(view)
    for slot in slots[1:] if _needs_boot_slot(view) else slots:
        known = record or (_attachment(slot, shown) if shown else None)
        if known and slot.image and (known.slot, known.file_name) == (slot.path, _file_name(slot.image)):
            return known
    return None


def _free_slot(view: View, slots: tuple[Slot, ...]) -> Slot:
    """The first drive is the one that boots. It is lent only where it is the only one, and nothing boots from it."""
    usable = slots[1:] or (() if _needs_boot_slot(view) else slots)
    if not usable:
        raise Unsupported(f"The BMC has no virtual drive for an ISO{' besides that of the live ISO' if slots else ''}")
    for slot in usable:
        if not slot.image:
            return slot
    raise Standing("Every virtual drive that a data image may use holds another image. Eject one")


def _needs_boot_slot(view: View) -> bool:
    image = view.status.provisioning.image
    live_iso = view.state == State.PROVISIONED and image is not None and image.format is DiskFormat.LIVE_ISO
    return live_iso or view.record.agent is not None


def _wanted(view: View) -> str:
    image = view.companion(DataImage)
    wanted = image and not image.metadata.deletion_timestamp and view.state in DEPLOYED and not view.deleted
    return image.spec.url if image and wanted else ""


def _attached(view: View) -> bool:
    return bool(view.record.data_image or _shown(view))


def _shown(view: View) -> str:
    image = view.companion(DataImage)
    return image.status.attached_image.url if image else ""


def _show(view: View, url: str) -> Step | None:
    return attempt(view, ShowAttached(url)) if view.companion(DataImage) and url != _shown(view) else None


def _attachment(slot: Slot, url: str) -> Attachment:
    return Attachment(slot=slot.path, url=digest(url), file_name=_file_name(url))


def _file_name(url: str) -> str:
    return digest(unquote(url.partition("?")[0]).rpartition("/")[2])
