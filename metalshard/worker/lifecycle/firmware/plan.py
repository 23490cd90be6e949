"""What is left to do to a machine's BIOS settings and firmware.

The objects' conditions only say whether to look. The work itself follows from their live specs and the machine.
"""

from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from metalshard.crds.deployment import FirmwareConfig
from metalshard.crds.firmware import FirmwareUpdate, HostFirmwareComponents, HostFirmwareSettings
from metalshard.worker.faults import Standing
from metalshard.worker.firmware.values import BMC, Value
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.firmware import components, settings, verdicts
from metalshard.worker.lifecycle.firmware.operations import (
    Publication,
    ReadBios,
    ReadComponents,
    ReadInstalled,
    ReadSettings,
)
from metalshard.worker.lifecycle.firmware_record import Failure, FirmwareRecord
from metalshard.worker.lifecycle.record import Record
from metalshard.worker.lifecycle.states import DEPLOYED
from metalshard.worker.lifecycle.status import amend, provisioning
from metalshard.worker.lifecycle.steps import Remember, Step
from metalshard.worker.lifecycle.view import View

_IDLE = FirmwareRecord()
_NO_SWITCHES = FirmwareConfig()


@dataclass(frozen=True, slots=True)
class Objects:
    settings: HostFirmwareSettings | None
    components: HostFirmwareComponents | None

    @classmethod
    def cached(cls, view: View) -> "Objects":
        return cls(view.companion(HostFirmwareSettings), view.companion(HostFirmwareComponents))

    @classmethod
    def live(cls, view: View) -> "Objects":
        writes = sum(isinstance(fact, Publication) for fact in view.facts)
        return cls(view.read(ReadSettings(writes)), view.read(ReadComponents(writes)))

    def call_for_work(self) -> bool:
        return verdicts.calls_for_work(self.settings) or verdicts.calls_for_work(self.components)

    def request(self, view: View) -> str:
        """Name all that is asked for, so that any edit is noticed."""
        items = (self.settings, self.components)
        edits = [(item.metadata.uid, item.metadata.generation) for item in items if item and verdicts.asks(item)]
        return digest((edits, view.spec.firmware, view.state in DEPLOYED))


@dataclass(frozen=True, slots=True)
class Plan:
    updates: list[FirmwareUpdate] = field(default_factory=list)
    """Not yet sent, the BMC's first: its restart would lose whatever else is staged."""
    settings: dict[str, Value] = field(default_factory=dict)


def work_of(view: View) -> FirmwareRecord:
    return view.record.firmware or _IDLE


def changed(view: View, **changes: Any) -> Record:
    work = replace(work_of(view), **changes)
    return replace(view.record, firmware=None if work == _IDLE else work)


def note(view: View, **changes: Any) -> Remember | None:
    return view.remember(firmware=changed(view, **changes).firmware)


def failure(view: View, message: str) -> Failure:
    return Failure(request=Objects.live(view).request(view), message=message)


def switches_differ(view: View) -> bool:
    return (view.spec.firmware or _NO_SWITCHES) != (view.status.provisioning.firmware or _NO_SWITCHES)


def record_switches(view: View) -> Step | None:
    """Call this only when `settings_to_change` has nothing."""
    applied = provisioning(view.status, firmware=view.spec.firmware).provisioning
    return amend(view, provisioning=applied) if switches_differ(view) else None


def settings_to_change(view: View, item: HostFirmwareSettings | None) -> dict[str, Value]:
    """One bad key in the HostFirmwareSettings holds back all of its keys. A bad `spec.firmware` is a fault."""
    config = view.spec.firmware if switches_differ(view) else None
    if not config and not verdicts.asks(item):
        return {}
    bios = view.read(ReadBios())
    asked = item.spec.settings if item else {}
    differing, problems = settings.changes(asked, bios)
    if problems:
        asked, differing = {}, {}
    switches = settings.switches(config or _NO_SWITCHES, bios)
    if clashes := [name for name, word in switches.items() if str(asked.get(name, word)) != word]:
        raise Standing(f"spec.firmware and the HostFirmwareSettings disagree on {', '.join(clashes)}. Remove one")
    switched, problems = settings.changes(switches, bios)
    if problems:
        raise Standing(f"spec.firmware cannot be applied. {'; '.join(problems)}")
    return differing | switched


def updates_to_send(view: View, item: HostFirmwareComponents | None) -> list[FirmwareUpdate]:
    """Nothing more is flashed on a machine on which a flash has failed."""
    flashes = work_of(view).flashes
    if item is None or any(flash.failure for flash in flashes):
        return []
    busy = {flash.component for flash in flashes}
    if all(update.component in busy for update in components.outstanding(item)):
        return []
    installed = view.read(ReadInstalled())
    item = components.recall(item, installed, view.record.flashed)
    if components.problems(item, installed):
        return []
    updates = [update for update in components.outstanding(item) if update.component not in busy]
    return sorted(updates, key=lambda update: update.component != BMC)


def unlisted(view: View, updates: list[FirmwareUpdate]) -> list[FirmwareUpdate]:
    """Pick the updates of components that the BMC has shown before, and does not now."""
    return [update for update in updates if update.component not in view.read(ReadInstalled()).versions]


def forget_failures(view: View, objects: Objects) -> Step | None:
    """Drop the failures of what is no longer asked for."""
    work = work_of(view)
    outstanding = components.outstanding(objects.components) if objects.components else []
    asked = {(update.component, digest(update.url)) for update in outstanding}
    flashes = tuple(each for each in work.flashes if not each.failure or (each.component, each.image) in asked)
    stands = work.failure and work.failure.request == objects.request(view)
    return note(view, flashes=flashes, failure=work.failure if stands else None)


def raise_failures(view: View) -> None:
    work = work_of(view)
    messages = [flash.failure for flash in work.flashes if flash.failure]
    if messages := messages + ([work.failure.message] if work.failure else []):
        raise Standing(". ".join(messages))
