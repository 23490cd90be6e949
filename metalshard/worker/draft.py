"""A host as one pass means it to be, and the conditional writes that make it so."""

from typing import Any

import msgspec
from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import ObjectMeta
from metalshard.crds.status import ErrorType, HostStatus, OperationalStatus
from metalshard.kube.client import Client
from metalshard.kube.errors import Conflict, Invalid, Malformed
from metalshard.kube.informer import Informer
from metalshard.kube.patch import merge_patch
from metalshard.kube.resources import HOSTS
from metalshard.worker import metrics
from metalshard.worker.events import Events
from metalshard.worker.lifecycle.record import Record, read_record, write_record
from metalshard.worker.lifecycle.steps import Edit, Event


class Draft:
    """At most one of status and record is ahead of what is stored, so they are written in the order decided."""

    def __init__(self, host: BareMetalHost, client: Client, cache: Informer[BareMetalHost], events: Events) -> None:
        self.urgent = False
        self.stored = self.host = host
        record = read_record(host.metadata)
        self.record_readable = record is not None
        self.record = self._stored_record = record or Record(v=1, uid=host.metadata.uid)
        self._client = client
        self._cache = cache
        self._events = events
        self._changes: list[tuple[HostStatus, Event | None]] = []

    @property
    def outdated(self) -> bool:
        """Whether someone else has changed the host."""
        cached = self._cache.items.get(self.stored.metadata.key)
        return cached is None or cached.metadata.resource_version != self.stored.metadata.resource_version

    @property
    def record_saved(self) -> bool:
        return self.record == self._stored_record

    async def update(self, status: HostStatus, event: Event | None) -> None:
        await self._save_record()
        self.host = replace(self.host, status=status)
        self._changes.append((status, event))

    async def remember(self, record: Record) -> None:
        await self._save_status()
        self.record = record

    async def edit(self, edit: Edit) -> None:
        await self.remember(edit.record or self.record)
        metadata: dict[str, Any] = {"annotations": dict.fromkeys(edit.remove_annotations)}
        if edit.finalizers is not None:
            metadata["finalizers"] = edit.finalizers
        if edit.bucket is not None:
            metadata["labels"] = {names.BUCKET_LABEL: str(edit.bucket)}
        await self._save_object(metadata, {"spec": {"architecture": edit.architecture}} if edit.architecture else {})
        if edit.event:
            self._events.emit(self.host, edit.event)

    async def save(self) -> None:
        await self._save_status()
        await self._save_record()

    async def _save_record(self) -> None:
        if not self.record_saved:
            await self._save_object({"annotations": {}}, {})

    async def _save_object(self, metadata: dict[str, Any], rest: dict[str, Any]) -> None:
        if not self.record_saved:
            metadata["annotations"][names.RECORD] = write_record(self.record)
        await self._patch(metadata, rest, status=False)
        self._stored_record = self.record

    async def _save_status(self) -> None:
        if not self._changes:
            return
        before, changes = self.stored.status, self._changes
        # A host with no status reads as having the required fields, which its first write must still send.
        old = msgspec.to_builtins(before)
        patch = merge_patch(old, new := msgspec.to_builtins(self.host.status))
        await self._patch({}, {"status": patch if before.last_updated else patch | new}, status=True)
        self._changes = []
        for status, event in changes:
            metrics.count_change(before, status)
            before = status
            if event:
                self._events.emit(self.host, event)

    async def _patch(self, metadata: dict[str, Any], rest: dict[str, Any], *, status: bool) -> None:
        meta = self.stored.metadata
        patch = {"metadata": {"resourceVersion": meta.resource_version, **metadata}, **rest}
        try:
            written = await self._client.patch(HOSTS, meta.key, patch, status=status, urgent=self.urgent)
        except Conflict:
            # A busy API server's watches lag, and retrying on the old version would keep it busy.
            if not self.outdated and (fresh := await self._client.get(HOSTS, meta.key)):
                self._cache.store(fresh)
            raise
        self.stored = self.host = written
        self._cache.store(self.stored)


async def show_unusable(client: Client, metadata: ObjectMeta, message: str) -> None:
    """Put an error on a host that cannot be read or written as a whole, and change nothing else of it."""
    error = {
        "operationalStatus": OperationalStatus.ERROR,
        "errorType": ErrorType.REGISTRATION,
        "errorMessage": message,
    }
    condition = {"resourceVersion": metadata.resource_version}
    for status in (error, msgspec.to_builtins(HostStatus(error_count=1)) | error):
        try:
            await client.patch(HOSTS, metadata.key, {"metadata": condition, "status": status}, status=True)
        except Invalid:
            continue  # It has no status yet, so it needs the required fields too.
        except Malformed:
            pass
        return
