"""Sending an image once, following it, and judging it by the version that is then installed."""

from datetime import datetime
from typing import Any

from msgspec.structs import replace

from metalshard.crds.firmware import FirmwareUpdate, HostFirmwareComponents
from metalshard.crds.grant import Permit
from metalshard.crds.status import OperationalStatus
from metalshard.worker.faults import Denied, Fault, Passing, Standing
from metalshard.worker.firmware.values import BIOS, BMC, Progress, Task
from metalshard.worker.lifecycle import permits
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.firmware import components
from metalshard.worker.lifecycle.firmware.operations import (
    Flashed,
    PublishComponents,
    PublishSettings,
    ReadInstalled,
    ReadRoute,
    ReadTask,
    ReadVersion,
    SendUpdate,
)
from metalshard.worker.lifecycle.firmware.plan import changed, work_of
from metalshard.worker.lifecycle.firmware_record import Flash, Receipt
from metalshard.worker.lifecycle.states import DEPLOYED
from metalshard.worker.lifecycle.status import cleared, rest
from metalshard.worker.lifecycle.steps import Event, Remember, Step, Wait
from metalshard.worker.lifecycle.view import View

LATEST_LOOK = 10.0


def wait(view: View, reason: str, since: datetime) -> Step:
    """Look again soon at first, and then less often."""
    status = cleared(view, view.status)
    if view.deleted:  # Its count of errors is what bounds a deletion.
        status = replace(status, error_count=view.status.error_count)
    if view.state in DEPLOYED:
        status = replace(status, operational_status=OperationalStatus.SERVICING)
    return rest(view, Wait(reason, view.next_look(since, LATEST_LOOK)), status)


def send(view: View, update: FirmwareUpdate) -> Step:
    """The caller holds the permit."""
    name, earlier = update.component, work_of(view).flashes
    before = view.read(ReadInstalled()).versions[name]
    flash = Flash(component=name, image=digest(update.url), before=before, at=view.clock)
    event = Event("FirmwareUpdateStarted", f"Updating {name} from version {before}")
    try:
        action = SendUpdate(name, update.url, view.read(ReadRoute(name)))
        return view.act(action, intent=changed(view, flashes=(*earlier, flash)), event=event)
    except Denied:
        raise
    except Standing as refusal:
        return give_up(view, update, str(refusal))


def give_up(view: View, update: FirmwareUpdate, cause: str) -> Step:
    """Fail an update that the BMC never took."""
    flash = Flash(component=update.component, image=digest(update.url), before="", at=view.clock, harmless=True)
    return Remember(changed(view, flashes=(*work_of(view).flashes, replace(flash, failure=_failure(flash, cause)))))


def follow(view: View, *, staged_too: bool = True) -> Step | None:
    """Return None once every image is judged, or is staged and has had no boot yet."""
    for flash in work_of(view).unjudged:
        if (staged_too or not flash.staged) and (step := _follow(view, flash)):
            return step
    return None


def notice_applied(view: View) -> Step | None:
    """A boot that we did not cause applies staged images too."""
    for flash in work_of(view).unjudged:
        if (version := view.read(ReadVersion(flash.component))) and version != flash.before:
            return _succeed(view, flash, version)
    return None


def await_bmc(view: View) -> Step | None:
    """While a BMC updates itself nothing else is asked of it, and neither its silence nor its refusals are faults."""
    flash = next((each for each in work_of(view).unjudged if each.component == BMC), None)
    if flash is None:
        return None
    try:
        return _follow(view, flash)
    except Fault as fault:
        if view.seconds_since(flash.at) > (allowed := view.settings.firmware.firmware_flash_seconds):
            return _fail(view, flash, f"the BMC was not back after {allowed:.0f} s. {fault}")
        return _amend(view, flash, seen=None) if flash.seen else wait(view, "the BMC to come back", flash.at)


def release_permit(view: View) -> Step | None:
    """A host keeps its permit while a flash is unjudged or stands failed, so that a bad image stops at the limit."""
    suspect = any(not flash.harmless for flash in work_of(view).flashes)
    return None if suspect else permits.withdraw(view, Permit.FLASH)


def keep_receipts(view: View) -> Step | None:
    """Copy to the record what another operator has flashed."""
    item, held = view.companion(HostFirmwareComponents), view.record.flashed
    if item is None or not item.status.updates:
        return None
    known = {each.component for each in held}
    return view.remember(flashed=(*held, *(each for each in components.receipts(item) if each.component not in known)))


def _follow(view: View, flash: Flash) -> Step | None:
    limits, started = view.settings.firmware, work_of(view).started
    waited = view.seconds_since(started or flash.at)
    task = _task(view, flash, overdue=waited > limits.firmware_flash_seconds)
    if task.path != flash.task:
        return _amend(view, flash, task=task.path)
    if task.progress is Progress.RUNNING and waited <= limits.firmware_flash_seconds:
        return wait(view, f"the BMC to flash {flash.component}", started or flash.at)
    version = view.read(ReadVersion(flash.component))
    if version and version != flash.before:
        return _settle(view, flash) or _succeed(view, flash, version)
    if task.progress is Progress.FAILED:
        return _fail(view, flash, f"the BMC's task {task.path:.200} ended with {task.said or 'an error'}")
    if task.progress is Progress.RUNNING:
        return _fail(view, flash, f"the BMC was still at it after {limits.firmware_flash_seconds:.0f} s")
    if flash.component == BMC or started:
        allowed = limits.firmware_apply_seconds if started else limits.firmware_flash_seconds
        if waited > allowed:
            cause = f"the version was still {flash.before} after {allowed:.0f} s"
            return _fail(view, flash, cause, harmless=task.progress is Progress.ENDED and bool(version))
        return wait(view, f"{flash.component} to show a new version", started or flash.at)
    if flash.staged:
        return None
    patience = {Progress.UNKNOWN: limits.firmware_settle_seconds, Progress.QUEUED: limits.firmware_apply_seconds}
    if task.progress in patience and waited < patience[task.progress]:
        return wait(view, f"a sign of the update of {flash.component}", flash.at)
    return _amend(view, flash, staged=True)


def _task(view: View, flash: Flash, *, overdue: bool) -> Task:
    """A task's monitor may give the update's own error for ever. In the end the version decides."""
    try:
        return view.read(ReadTask(flash.task))
    except Passing:
        if not overdue:
            raise
        return Task(Progress.UNKNOWN, flash.task)


def _settle(view: View, flash: Flash) -> Step | None:
    """A BMC that has just restarted answers only now and then."""
    if flash.component != BMC:
        return None
    if flash.seen is None:
        return _amend(view, flash, seen=view.clock)
    if view.seconds_since(flash.seen) < view.settings.firmware.firmware_settle_seconds:
        return wait(view, "the updated BMC to keep answering", flash.seen)
    return None


def _succeed(view: View, flash: Flash, version: str) -> Step:
    """The status says so before the record lets go, so that one of them always bars a second flash."""
    name = flash.component
    publish = PublishComponents(Flashed(name, flash.image, flash.before, version))
    if not view.did(publish):
        return view.act(publish, event=Event("FirmwareUpdated", f"Updated {name} from {flash.before} to {version}"))
    others = tuple(each for each in work_of(view).flashes if each != flash)
    kept = (each for each in view.record.flashed if each.component != name)
    receipt = Receipt(component=name, image=flash.image, version=version)
    done = replace(changed(view, flashes=others), flashed=(*kept, receipt))
    return (view.once(PublishSettings(BIOS)) if name == BIOS else None) or Remember(done)


def _fail(view: View, flash: Flash, cause: str, *, harmless: bool = False) -> Step:
    return _amend(view, flash, failure=_failure(flash, cause), harmless=harmless)


def _failure(flash: Flash, cause: str) -> str:
    return f"The update of {flash.component} failed: {cause:.600}. It is not sent again until its URL is changed"


def _amend(view: View, flash: Flash, **changes: Any) -> Step:
    flashes = tuple(replace(each, **changes) if each == flash else each for each in work_of(view).flashes)
    return Remember(changed(view, flashes=flashes))
