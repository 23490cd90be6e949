"""What HostFirmwareComponents asks to be flashed, and what its status says of the firmware installed."""

from collections import Counter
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
from metalshard.worker.lifecycle.firmware import verdicts
from metalshard.worker.lifecycle.firmware.operations import Flashed

_SCHEMES = ("http", "https", "ftp", "sftp", "scp", "tftp", "nfs", "cifs")


def outstanding(item: HostFirmwareComponents) -> list[FirmwareUpdate]:
    return [update for update in item.spec.updates if update not in item.status.updates]


def problems(item: HostFirmwareComponents, installed: Installed) -> list[str]:
    counts = Counter(update.component for update in item.spec.updates)
    found = ((each.component, _problem(each, counts[each.component], installed)) for each in outstanding(item))
    return list(dict.fromkeys(f"Invalid update of {name!r:.200}: {problem}" for name, problem in found if problem))


def judge(
    item: HostFirmwareComponents, installed: Installed, flashed: Flashed | None, now: datetime
) -> tuple[FirmwareComponentsStatus, list[str]]:
    """Return the status that the reading calls for, with its time left as it was, and the spec's problems."""
    known = {each.component: each for each in item.status.components}
    updates = {each.component: each for each in item.status.updates}
    if flashed:
        name = flashed.component
        entry = known.get(name) or ComponentStatus(component=name, initial_version=flashed.before)
        known[name] = replace(entry, last_version_flashed=flashed.version, updated_at=now)
        updates.pop(name, None)  # If the spec has moved on, no URL names what is now installed.
        sent = (each for each in item.spec.updates if verdicts.digest(each.url) == flashed.image)
        updates |= {each.component: each for each in sent if each.component == name}
    # One that is not listed now is kept: some BMCs see no NICs while the machine is off.
    for name, version in installed.versions.items():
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
