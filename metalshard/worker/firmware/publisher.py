"""Writing what a machine shows into its HostFirmwareSettings, HostFirmwareComponents and FirmwareSchema.

An object is read before the machine is, and written on condition of its version, so an old reading never replaces a
newer one. Nothing is written that the object already says.
"""

import asyncio
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from metalshard.crds.firmware import (
    FirmwareComponentsStatus,
    FirmwareSchema,
    FirmwareSchemaSpec,
    FirmwareSettingsStatus,
    HostFirmwareSettings,
    SchemaReference,
)
from metalshard.crds.meta import Key, Object, ObjectMeta
from metalshard.kube.errors import Conflict
from metalshard.kube.patch import merge_patch
from metalshard.kube.resources import FIRMWARE_COMPONENTS, FIRMWARE_SCHEMAS, FIRMWARE_SETTINGS, Resource, T
from metalshard.worker.companions import metadata_for
from metalshard.worker.context import Context, Services
from metalshard.worker.firmware.values import Bios
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.firmware import components, settings, verdicts
from metalshard.worker.lifecycle.firmware.operations import Flashed
from metalshard.worker.lifecycle.record import read_record
from metalshard.worker.lifecycle.steps import Event
from metalshard.worker.redfish.bios import Registries, read_bios
from metalshard.worker.redfish.updates import read_installed

_SCHEMA_METADATA = FIRMWARE_SCHEMAS.decoded_as(Object, metadata_only=True)


class Publisher:
    """One for each worker."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._client = services.client
        self._registries = Registries()
        self._schemas_until: dict[Key, float] = {}
        self._schema_turns: defaultdict[Key, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def bios(self, context: Context) -> Bios:
        return await read_bios(await context.machine(), self._registries, context.host.metadata.namespace)

    async def settings(self, context: Context, *, background: bool = False) -> None:
        key = context.host.metadata.key
        item: HostFirmwareSettings | None = self._cached(FIRMWARE_SETTINGS, key)
        if not background or verdicts.asks(item):
            item = await self._live(FIRMWARE_SETTINGS, key)
        item = item or await self._create(FIRMWARE_SETTINGS, context, background)
        bios = await self.bios(context)
        status, problems = settings.judge(item, bios, await self._schema(key.namespace, bios), _now())
        before = verdicts.summarise(item)
        if (before.digest, before.status) == (digest(status.settings), replace(status, settings={})):
            return
        if item is before:  # Only a summary, and the patch has to name the settings that are gone.
            item = await self._live(FIRMWARE_SETTINGS, key)
            if item is None or item.metadata.resource_version != before.metadata.resource_version:
                return
        await self._write(FIRMWARE_SETTINGS, item, status, background)
        self._tell(context, item, problems)

    async def components(self, context: Context, flashed: Flashed | None = None, *, background: bool = False) -> None:
        """The object is made only for a machine that shows a component."""
        key = context.host.metadata.key
        item = self._cached(FIRMWARE_COMPONENTS, key) if background else await self._live(FIRMWARE_COMPONENTS, key)
        installed = await read_installed(await context.machine(), versions_only=not verdicts.asks(item))
        if item is None and not installed.versions:
            return
        item = item or await self._create(FIRMWARE_COMPONENTS, context, background)
        record = read_record(context.host.metadata)
        status, problems = components.judge(item, installed, flashed, _now(), record.flashed if record else ())
        if status != item.status:
            await self._write(FIRMWARE_COMPONENTS, item, status, background)
            self._tell(context, item, problems)

    def _cached(self, resource: Resource[T], key: Key) -> T | None:
        return self._services.companions.informers[resource.model].items.get(key)

    async def _live(self, resource: Resource[T], key: Key) -> T | None:
        if item := await self._client.get(resource, key):
            self._services.companions.store(item)
        return item

    async def _create(self, resource: Resource[T], context: Context, background: bool) -> T:
        empty: Any = resource.model(metadata=metadata_for(context.host, controller=False))
        body = {"metadata": empty.metadata, "spec": empty.spec}
        item = await self._client.create(resource, empty.metadata.namespace, body, background=background)
        self._services.companions.store(item)
        return item

    async def _write(
        self,
        resource: Resource[Any],
        item: verdicts.Judged,
        status: FirmwareSettingsStatus | FirmwareComponentsStatus,
        background: bool,
    ) -> None:
        new = msgspec.to_builtins(replace(status, last_updated=_now()))
        # An object with no status reads as having the required fields, which its first write must still send.
        changes = merge_patch(msgspec.to_builtins(item.status), new) if item.status.conditions else new
        patch = {"metadata": {"resourceVersion": item.metadata.resource_version}, "status": changes}
        written = await self._client.patch(resource, item.metadata.key, patch, status=True, background=background)
        self._services.companions.store(written)

    def _tell(self, context: Context, item: verdicts.Judged, problems: list[str]) -> None:
        told = " ".join(condition.message for condition in item.status.conditions)
        for problem in problems[: verdicts.MOST_PROBLEMS]:
            if problem not in told:
                event = Event("ValidationFailed", problem, warning=True)
                self._services.events.emit(context.host, event, type(item).__name__, item.metadata.uid)

    async def _schema(self, namespace: str, bios: Bios) -> SchemaReference | None:
        """See that the schema exists. It is named for its content and has no owners, so it is never rewritten."""
        if not bios.values:
            return None
        key = Key(namespace, f"schema-{bios.registry.digest[:8]}")
        async with self._schema_turns[key]:
            if time.monotonic() >= self._schemas_until.get(key, 0.0):
                if await self._client.get(_SCHEMA_METADATA, key) is None:
                    spec = FirmwareSchemaSpec(
                        schema=bios.registry.schema, hardware_vendor=bios.vendor, hardware_model=bios.model
                    )
                    with suppress(Conflict):  # Another worker was first.
                        schema = FirmwareSchema(metadata=ObjectMeta(name=key.name), spec=spec)
                        await self._client.create(FIRMWARE_SCHEMAS, namespace, schema)
                lasting = self._services.settings.firmware.firmware_refresh_seconds
                self._schemas_until[key] = time.monotonic() + lasting
        return SchemaReference(name=key.name, namespace=namespace)


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
