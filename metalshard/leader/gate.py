"""Reasons for the whole pod to leave hosts alone: CRDs that will not do, or another operator at work."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import structlog

from metalshard.kube import crds
from metalshard.kube.client import Client
from metalshard.kube.errors import ApiError, Forbidden
from metalshard.kube.objects import Lease
from metalshard.kube.resources import LEASES
from metalshard.kube.timing import Silence, Timing, now
from metalshard.settings.core import CoreSettings

log = structlog.get_logger()

APPLY_CRDS = "shardctl crds --no-policies | kubectl apply -f -"
BMO_LEASE = "metadata.name=baremetal-operator"
LONG_AGO = timedelta(minutes=10)
"""More than any sane clock skew. A Lease that BMO left behind that long ago does not delay each of our starts."""
LONGEST_LEASE_SECONDS = 180
"""Anyone who may create a Lease chooses its duration. Real installations stay under this."""
RECHECK_CRDS_SECONDS = 60


class Gate:
    def __init__(self, settings: CoreSettings, client: Client, announce: Callable[[str], None]) -> None:
        self._settings = settings
        self._client = client
        self._announce = announce
        self._timing = Timing(settings.lease_seconds)
        self._silence = Silence(blind_after=settings.lease_seconds / 2)
        self._abandoned: set[tuple[str, str]] | None = None
        self._crds_due = 0.0
        self._whole_cluster = True

    async def run(self) -> None:
        verdict: str | None = None
        while True:
            try:
                reason = await self._rival() or await self._skew()
            except ApiError as error:
                log.warning("cannot check the cluster", error=str(error))
                if verdict is None:  # Otherwise the last one stands: an outage changes nothing.
                    self._announce(f"cannot check the cluster: {error}")
            else:
                if reason != verdict:
                    (log.warning if reason else log.info)(
                        "standing back" if reason else "cleared to run", reason=reason
                    )
                    self._announce(verdict := reason)
            await asyncio.sleep(self._timing.renewal)

    async def _skew(self) -> str:
        if now() < self._crds_due:
            return ""
        if lacks := await crds.lacking(self._client):
            more = f" (and {len(lacks) - 3} more)" if len(lacks) > 3 else ""
            return f"{'; '.join(lacks[:3])}{more}. Apply this release's CRDs: {APPLY_CRDS}"
        self._crds_due = now() + RECHECK_CRDS_SECONDS
        return ""

    async def _rival(self) -> str:
        if self._settings.ignore_bmo:
            return ""
        held = {str(lease.metadata.key): lease for lease in await self._bmo_leases() if lease.spec.holder_identity}
        versions = {name: lease.metadata.resource_version for name, lease in held.items()}
        self._silence.contact(now())
        self._silence.observe(versions, now())
        if self._abandoned is None:
            self._abandoned = {(name, versions[name]) for name, lease in held.items() if _is_ancient(lease)}
        for name, lease in held.items():
            if self._silence.of(name, now()) >= min(lease.spec.lease_duration_seconds, LONGEST_LEASE_SECONDS):
                self._abandoned.add((name, versions[name]))
        self._abandoned &= versions.items()
        for name, _ in sorted(versions.items() - self._abandoned):
            return (
                f"the Bare Metal Operator is running: its Lease {name} is being renewed. "
                "Stop it, or pass --ignore-bmo if it manages other namespaces"
            )
        return ""

    async def _bmo_leases(self) -> list[Lease]:
        if self._whole_cluster:
            try:
                return await self._client.list(LEASES, fields=BMO_LEASE)
            except Forbidden as error:
                if error.code == 401 or not self._settings.namespaces:
                    raise
                self._whole_cluster = False
        found = await self._client.list(LEASES, self._client.namespace, fields=BMO_LEASE)
        for namespace in set(self._settings.namespaces) - {self._client.namespace}:
            with suppress(Forbidden):  # It has been deleted, with our Role in it.
                found += await self._client.list(LEASES, namespace, fields=BMO_LEASE)
        return found


def _is_ancient(lease: Lease) -> bool:
    return lease.spec.renew_time is not None and datetime.now(UTC) - lease.spec.renew_time > LONG_AGO
