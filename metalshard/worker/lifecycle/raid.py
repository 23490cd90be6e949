"""Hardware RAID. The controller's own volumes say what is left to do, and no change is sent twice for one spec.

A controller takes one change at a time. The machine waits in BIOS setup meanwhile, so that it runs nothing from the
disks, and is started there again for each round of staged changes.
"""

from dataclasses import dataclass
from typing import ClassVar

from msgspec.structs import replace

from metalshard.crds import checks, names
from metalshard.crds.deployment import HardwareRaidVolume, Raid
from metalshard.crds.status import State
from metalshard.worker.faults import Busy, Standing
from metalshard.worker.lifecycle import agent, booting, layout, setup_boot
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.record import RaidWork, Record, VolumeRequest
from metalshard.worker.lifecycle.status import amend
from metalshard.worker.lifecycle.steps import Action, Event, Impact, Query, Step, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import BootTarget
from metalshard.worker.storage import Controller, NewVolume

CHANGE_SECONDS = 1800
"""Time allowed for a change to show, which may take a self-test and the BMC's job."""
LATEST_LOOK = 15.0

Volumes = tuple[HardwareRaidVolume, ...]


@dataclass(frozen=True, slots=True)
class ReadControllers(Query[tuple[Controller, ...]]):
    slow: ClassVar[bool] = True


class _VolumeAction(Action):
    @property
    def impact(self) -> Impact:
        return Impact.DESTROY


@dataclass(frozen=True, slots=True)
class DeleteVolume(_VolumeAction):
    path: str
    staged: bool

    def __str__(self) -> str:
        return f"delete the RAID volume {self.path}"


@dataclass(frozen=True, slots=True)
class CreateVolume(_VolumeAction):
    collection: str
    volume: NewVolume
    staged: bool

    def __str__(self) -> str:
        return f"create a RAID {self.volume.level} volume of {len(self.volume.drives)} disks in {self.collection}"


def differs(view: View) -> bool:
    """Say whether there may be work, without asking the BMC."""
    return view.record.raid is not None or _wanted(view) not in (None, _recorded(view))


def is_busy(view: View) -> bool:
    """Say whether a change has been sent that must not be left for the machine's next user to meet."""
    work = view.record.raid
    pending = work.pending if work and view.state == State.PREPARING else ()
    return any(view.seconds_since(request.at) < CHANGE_SECONDS for request in pending)


def prepare(view: View) -> Step | None:
    if not differs(view):
        return None
    wanted, work = _wanted(view), view.record.raid
    if work and (step := _await_changes(view, work)):
        return step
    if wanted is None or view.deleted:
        return _finish(view)
    if view.state != State.PREPARING or view.record.in_use:
        raise Standing("Hardware RAID is not changed on a machine that may be in use")
    if problems := checks.raid_problems(view.host):
        raise Standing("; ".join(problems))
    if work and work.request != digest(wanted):
        fresh = RaidWork(request=digest(wanted), controllers=work.controllers, in_setup=work.in_setup)
        return view.remember(raid=fresh)
    controllers = view.read(ReadControllers())
    if work and len(controllers) < work.controllers:
        raise Busy("A RAID controller that was there is no longer listed by the BMC")
    plan = layout.plan(wanted, controllers)
    if not (plan.delete or plan.create):
        return _record(view, wanted) or _finish(view)
    if names.SPARE_DISKS in view.annotations:
        raise Standing(
            f"Hardware RAID is not changed while {names.SPARE_DISKS} is set, since a controller's drives cannot be "
            "matched to its hints. Remove the annotation for this change, or revert spec.raid"
        )
    # The status stops claiming the old volumes first, or a spec that went back to them would be taken for met.
    if step := _record(view, None) or agent.dismiss(view):
        return step
    if work is None:
        return view.remember(raid=RaidWork(request=digest(wanted), controllers=len(controllers)))
    return _send_next(view, work, plan)


def dismiss(view: View) -> Step | None:
    """Take back the boot to BIOS setup, since the work is over or the host is being deleted."""
    return (booting.aim(view, BootTarget.NONE) or view.remember(raid=None)) if view.record.raid else None


def _send_next(view: View, work: RaidWork, plan: layout.Plan) -> Step:
    """Send the plan's first change to a controller that has none pending."""
    busy = {request.controller for request in work.pending}
    action: Action
    if plan.delete:
        controller, volume = min(plan.delete, key=lambda each: each[0].path in busy)
        repeated = bool(work.created) or volume.path in work.deleted
        action, change = DeleteVolume(volume.path, controller.staged), -1
        sent = replace(work, deleted=(*work.deleted, volume.path))
        event = Event("RAIDVolumeDeleted", f"Deleting the RAID volume {volume.name!r} on {controller.id}")
    else:
        index, controller, new = min(plan.create, key=lambda each: each[1].path in busy)
        repeated = index in work.created
        action, change = CreateVolume(controller.path, new, controller.staged), 1
        sent = replace(work, created=(*work.created, index))
        event = Event("RAIDVolumeCreated", f"Creating a RAID {new.level} volume on {controller.id}")
    if controller.path in busy:
        return _boot_to_setup(view, work)
    if repeated:
        raise Standing(
            f"The volumes on {controller.id} are not what it was told to make, and nothing is sent twice. Check the "
            "BMC's jobs. To try again, change spec.raid, or remove it and put it back"
        )
    if not work.in_setup and (view.spec.disable_power_off or not controller.staged):
        return _boot_to_setup(view, work)
    if not controller.staged and (step := setup_boot.keep_on(view)):
        return step
    # Nothing is staged on a machine that cannot be started to apply it.
    if not work.in_setup and (step := setup_boot.stop(view) or setup_boot.aim(view)):
        return step
    request = VolumeRequest(
        controller=controller.path,
        volumes=len(controller.volumes) + change,
        at=view.clock,
        needs_start=controller.staged,
    )
    return view.act(action, intent=_with(view, replace(sent, pending=(*work.pending, request))), event=event)


def _await_changes(view: View, work: RaidWork) -> Step | None:
    """Return None once the changes that were sent have shown, or while more can be staged for the same start."""
    if not work.pending:
        return None
    counts = {controller.path: len(controller.volumes) for controller in view.read(ReadControllers())}
    pending = tuple(request for request in work.pending if counts.get(request.controller) != request.volumes)
    if pending != work.pending:
        return view.remember(raid=replace(work, pending=pending))
    wanted = _wanted(view)
    current = wanted is not None and work.request == digest(wanted) and not view.deleted
    if current and all(request.needs_start for request in pending):
        return None
    if any(request.needs_start for request in pending):
        return _boot_to_setup(view, work)
    if step := setup_boot.keep_on(view):
        return step
    since = max(request.at for request in pending)
    if view.seconds_since(since) >= CHANGE_SECONDS:
        return view.remember(raid=replace(work, pending=()))
    return Wait("the RAID controller to carry out a change", view.next_look(since, LATEST_LOOK))


def _boot_to_setup(view: View, work: RaidWork) -> Step:
    pending = tuple(replace(request, needs_start=False, at=view.clock) for request in work.pending)
    return setup_boot.start(view, _with(view, replace(work, in_setup=True, pending=pending)))


def _finish(view: View) -> Step | None:
    work = view.record.raid
    return (setup_boot.stop(view) if work and work.in_setup else None) or dismiss(view)


def _with(view: View, work: RaidWork) -> Record:
    """A new volume can show what its disks held before, so they no longer count as clean."""
    return replace(view.record, raid=work, clean=False)


def _wanted(view: View) -> Volumes | None:
    raid = view.spec.raid
    if raid is None or raid.software_raid_volumes is not None or view.spec.externally_provisioned:
        return None
    return raid.hardware_raid_volumes


def _recorded(view: View) -> Volumes | None:
    raid = view.status.provisioning.raid
    return raid.hardware_raid_volumes if raid else None


def _record(view: View, volumes: Volumes | None) -> Step | None:
    if volumes == _recorded(view):
        return None
    recorded = view.status.provisioning
    raid = replace(recorded.raid or Raid(), hardware_raid_volumes=volumes)
    return amend(view, provisioning=replace(recorded, raid=raid))
