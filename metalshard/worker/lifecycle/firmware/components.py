"""What HostFirmwareComponents asks to be flashed, and what its status says of the firmware installed."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from urllib.parse import urlsplit

from msgspec.structs import replace

from metalshard.crds.firmware import (
    ComponentStatus,
    FirmwareComponentsStatus,
    FirmwareUpdate,
    HostFirmwareComponents,
)
from metalshard.worker.firmware.values import Installed
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.firmware import verdicts
from metalshard.worker.lifecycle.firmware.operations import Flashed
from metalshard.worker.lifecycle.firmware_record import Receipt

_SCHEMES = ("http", "https", "ftp", "sftp", "scp", "tftp", "nfs", "cifs")


def outstanding(item: HostFirmwareComponents) -> list[FirmwareUpdate]:
    return [update for update in item.spec.updates if update not in item.status.updates]


def receipts(item: HostFirmwareComponents) -> list[Receipt]:
    """Return the updates that the status shows as done, by whichever operator."""
    versions = {each.component: each.last_version_flashed or each.current_version for each in item.status.components}
    done = (each for each in item.status.updates if versions.get(each.component))
    return [
        Receipt(component=each.component, image=digest(each.url), version=versions[each.component]) for each in done
    ]


def recall(item: HostFirmwareComponents, installed: Installed, held: Sequence[Receipt]) -> HostFirmwareComponents:
    """Put back into the status each update that it has lost, if the version that it installed is still there."""
    versions = _versions(item, installed)
    there = {(each.component, each.image) for each in held if versions.get(each.component) == each.version}
    found = {each.component: each for each in outstanding(item) if (each.component, digest(each.url)) in there}
    updates = {each.component: each for each in item.status.updates} | found
    return replace(item, status=replace(item.status, updates=tuple(updates.values())))


def problems(item: HostFirmwareComponents, installed: Installed) -> list[str]:
    installed = Installed(_versions(item, installed), installed.protocols)
    counts = Counter(update.component for update in item.spec.updates)
    found = ((each.component, _problem(each, counts[each.component], installed)) for each in outstanding(item))
    return list(dict.fromkeys(f"Invalid update of {name!r:.200}: {problem}" for name, problem in found if problem))


def judge(
    item: HostFirmwareComponents,
    installed: Installed,
    flashed: Flashed | None,
    now: datetime,
    held: Sequence[Receipt] = (),
) -> tuple[FirmwareComponentsStatus, list[str]]:
    """Return the status that the reading calls for, with its time left as it was, and the spec's problems."""
    item = recall(item, installed, held)
    known = {each.component: each for each in item.status.components}
    updates = {each.component: each for each in item.status.updates}
    if flashed:
        name = flashed.component
        entry = known.get(name) or ComponentStatus(component=name, initial_version=flashed.before)
        known[name] = replace(entry, last_version_flashed=flashed.version, updated_at=now)
        updates.pop(name, None)  # If the spec has moved on, no URL names what is now installed.
        sent = (each for each in item.spec.updates if digest(each.url) == flashed.image)
        updates |= {each.component: each for each in sent if each.component == name}
    for name, version in _versions(item, installed).items():
        entry = known.get(name) or ComponentStatus(component=name, initial_version=version)
        known[name] = replace(entry, current_version=version)
    place = {each.component: index for index, each in enumerate(item.spec.updates)}
    ordered = sorted(updates.values(), key=lambda each: place.get(each.component, len(place)))
    item = replace(item, status=replace(item.status, updates=tuple(ordered), components=tuple(known.values())))
    wrong = problems(item, installed)
    conditions = verdicts.conditions(
        item, now, changed=bool(outstanding(item)), problems=wrong, fine="OK", invalid="InvalidComponent"
    )
    return replace(item.status, conditions=conditions), wrong


def _versions(item: HostFirmwareComponents, installed: Installed) -> dict[str, str]:
    """A component that is not listed now is kept: some BMCs see no NICs while the machine is off."""
    return {each.component: each.current_version for each in item.status.components} | dict(installed.versions)


def _problem(update: FirmwareUpdate, count: int, installed: Installed) -> str:
    if update.component not in installed.versions:
        return f"the BMC shows no such component. It has: {', '.join(installed.versions) or 'none':.300}"
    if count > 1:
        return "it is listed more than once"
    if installed.protocols is None:
        return "the BMC takes no updates by URL (SimpleUpdate)"
    schemes = installed.protocols or _SCHEMES
    try:
        url = urlsplit(update.url)
    except ValueError:
        return "its URL cannot be read"
    if url.scheme not in schemes or not url.netloc:
        return f"its URL must name a server and start with one of {', '.join(schemes):.100}"
    return ""
