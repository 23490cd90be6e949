"""The two conditions by which HostFirmwareSettings and HostFirmwareComponents say what their specs call for."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TypeAlias

from msgspec.structs import replace

from metalshard.crds.firmware import FirmwareSettingsSpec, HostFirmwareComponents, HostFirmwareSettings
from metalshard.crds.meta import Condition, ConditionStatus
from metalshard.worker.lifecycle.digests import digest

CHANGE_DETECTED, VALID = "ChangeDetected", "Valid"
MOST_PROBLEMS = 10

Judged: TypeAlias = HostFirmwareSettings | HostFirmwareComponents


class SettingsSummary(HostFirmwareSettings, frozen=True, kw_only=True):
    """What a cache keeps of a HostFirmwareSettings: neither the settings wanted nor those in force."""

    asks: bool
    digest: str
    """Of the settings in force."""


def summarise(settings: HostFirmwareSettings) -> SettingsSummary:
    if isinstance(settings, SettingsSummary):
        return settings
    return SettingsSummary(
        metadata=replace(settings.metadata, annotations={}, owner_references=()),
        spec=_NO_SPEC,
        status=replace(settings.status, settings=_NO_SPEC.settings),
        asks=asks(settings),
        digest=digest(settings.status.settings),
    )


_NO_SPEC = FirmwareSettingsSpec()


def asks(item: Judged | None) -> bool:
    """Say whether the spec holds anything."""
    if isinstance(item, SettingsSummary):
        return item.asks
    if isinstance(item, HostFirmwareSettings):
        return bool(item.spec.settings)
    return item is not None and bool(item.spec.updates)


def is_judged(item: Judged) -> bool:
    return len(_current(item)) == 2


def calls_for_work(item: Judged | None) -> bool:
    """A spec that has not been judged counts, so that nothing overtakes it."""
    return item is not None and asks(item) and all(_current(item).values())


def is_pending(item: Judged | None) -> bool:
    return item is not None and is_judged(item) and calls_for_work(item)


def conditions(
    item: Judged, now: datetime, *, changed: bool, problems: Sequence[str], fine: str, invalid: str
) -> tuple[Condition, ...]:
    """Return the item's conditions, judged at its present generation. `fine` and `invalid` are the reasons."""
    old = {condition.type: condition for condition in item.status.conditions}

    def condition(name: str, holds: bool, reason: str, message: str = "") -> Condition:
        status = ConditionStatus.TRUE if holds else ConditionStatus.FALSE
        return Condition(
            type=name,
            status=status,
            reason=reason,
            message=message,
            observed_generation=item.metadata.generation,
            last_transition_time=old[name].last_transition_time if name in old and old[name].status is status else now,
        )

    new = {
        CHANGE_DETECTED: condition(CHANGE_DETECTED, changed, fine),
        VALID: condition(VALID, not problems, invalid if problems else fine, "; ".join(problems[:MOST_PROBLEMS])),
    }
    return tuple((old | new).values())


def _current(item: Judged) -> Mapping[str, bool]:
    return {
        condition.type: condition.status is ConditionStatus.TRUE
        for condition in item.status.conditions
        if condition.type in (CHANGE_DETECTED, VALID) and condition.observed_generation == item.metadata.generation
    }
