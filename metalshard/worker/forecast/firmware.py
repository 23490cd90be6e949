"""A stand-in for a machine's BIOS and firmware, on which whatever is staged takes effect at the next start."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, TypeAlias, assert_never, cast

import msgspec

from metalshard.crds.firmware import HostFirmwareComponents, HostFirmwareSettings, HostUpdatePolicy
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Object
from metalshard.worker.firmware.values import BMC, Bios, Installed, Progress, Route, Task, Value
from metalshard.worker.lifecycle.firmware import components, settings, verdicts
from metalshard.worker.lifecycle.firmware import operations as op
from metalshard.worker.lifecycle.record import read_record
from metalshard.worker.lifecycle.steps import Action, Query

FirmwareQuery: TypeAlias = (
    op.ReadSettings
    | op.ReadComponents
    | op.ReadPolicy
    | op.ReadBios
    | op.ReadInstalled
    | op.ReadVersion
    | op.ReadRoute
    | op.ReadTask
)


class StandIn:
    def __init__(
        self, host: BareMetalHost, companions: dict[type, Object], read: Callable[[Query[Any]], Awaitable[Any]]
    ) -> None:
        record = read_record(host.metadata)
        self._receipts = record.flashed if record else ()
        self._companions = companions
        self._read = read
        self._staged: dict[str, Value] = {}
        self._applied: dict[str, Value] = {}
        self._sent: set[str] = set()
        self._flashed: set[str] = set()

    async def judge_edits(self) -> None:
        """Give the verdicts that a worker gives in the background, without which an edit would seem to ask nothing."""
        for item, publish in ((self._settings, op.PublishSettings()), (self._components, op.PublishComponents())):
            if verdicts.calls_for_work(item) and not verdicts.is_pending(item):
                await self.pretend(publish)

    async def answer(self, query: FirmwareQuery) -> object:
        match query:
            case op.ReadSettings():
                return self._settings
            case op.ReadComponents():
                return self._components
            case op.ReadPolicy():
                return self._companions.get(HostUpdatePolicy)
            case op.ReadBios():
                return await self._bios()
            case op.ReadInstalled():
                return await self._installed()
            case op.ReadVersion(component):
                return (await self._installed()).versions.get(component, "")
            case op.ReadRoute():
                return Route()
            case op.ReadTask(path):
                return Task(Progress.ENDED, path)
            case _:
                assert_never(query)

    def as_recorded(self, query: op.ReadBios | op.ReadInstalled) -> Bios | Installed:
        """Answer from the objects' status, and take whatever their specs name to be there."""
        if isinstance(query, op.ReadBios):
            item = self._settings or HostFirmwareSettings()
            return Bios(dict.fromkeys(item.spec.settings, "unread") | dict(item.status.settings), writable=True)
        parts = self._components or HostFirmwareComponents()
        known = {each.component: each.current_version for each in parts.status.components}
        return Installed({each.component: "unread" for each in parts.spec.updates} | known, protocols=())

    async def pretend(self, action: Action) -> None:
        now = datetime.now(UTC)
        match action:
            case op.StageSettings(changes):
                self._staged.update(changes)
            case op.SendUpdate(component):
                (self._flashed if component == BMC else self._sent).add(component)
            case op.PublishSettings() if item := self._settings:
                status, _ = settings.judge(item, await self._bios(), item.status.schema, now)
                self._companions[HostFirmwareSettings] = msgspec.structs.replace(item, status=status)
            case op.PublishComponents(flashed) if parts := self._components:
                shown, _ = components.judge(parts, await self._installed(), flashed, now, self._receipts)
                self._companions[HostFirmwareComponents] = msgspec.structs.replace(parts, status=shown)

    def start(self) -> None:
        self._applied |= self._staged
        self._flashed |= self._sent

    @property
    def _settings(self) -> HostFirmwareSettings | None:
        return cast("HostFirmwareSettings | None", self._companions.get(HostFirmwareSettings))

    @property
    def _components(self) -> HostFirmwareComponents | None:
        return cast("HostFirmwareComponents | None", self._companions.get(HostFirmwareComponents))

    async def _bios(self) -> Bios:
        bios: Bios = await self._read(op.ReadBios())
        return replace(bios, values={**bios.values, **self._applied})

    async def _installed(self) -> Installed:
        installed: Installed = await self._read(op.ReadInstalled())
        return replace(installed, versions={**installed.versions, **dict.fromkeys(self._flashed, "the new one")})
