"""A worker's hold on one Lease, from creating it to releasing or losing it."""

import asyncio
import secrets
from contextlib import suppress

import msgspec
import structlog

from metalshard.crds.meta import Key
from metalshard.kube import leases
from metalshard.kube.assignment import Standing
from metalshard.kube.client import Client
from metalshard.kube.errors import ApiError, NotFound
from metalshard.kube.process import Bell
from metalshard.kube.report import Report
from metalshard.kube.resources import LEASES
from metalshard.kube.timing import Timing, now
from metalshard.settings import published
from metalshard.settings.operator import Settings

log = structlog.get_logger()


class Tenure:
    """`keep` runs on its own thread. Each attribute has one writer, and is replaced whole."""

    def __init__(self, client: Client, holder: str, settings: Settings, changed: Bell) -> None:
        self.name = ""
        self.deadline = float("-inf")
        self.term = 0
        """Counts the spells of unbroken renewal. Between two, we may have missed anything."""
        self.lost = False
        self.published = Standing()
        self.report = Report()
        self._standing = Standing()
        self._client = client
        self._holder = holder
        self._settings = settings
        self._timing = Timing(settings.lease_seconds)
        self._changed = changed
        self._news = Bell()

    def publish(self, standing: Standing) -> None:
        if standing != self._standing:
            self._standing = standing
            self._news.ring()

    async def keep(self) -> None:
        """Renew until the Lease is lost."""
        async with self._client.twin(self._timing.patience) as client:
            while not self.lost:
                try:
                    await (self._renew(client) if self.name else self._create(client))
                except ApiError as error:
                    log.warning("cannot renew the Lease", error=str(error))
                    await asyncio.sleep(max(self._timing.retry, min(error.retry_after, self._timing.renewal)))
                else:
                    if self.term and not self.lost:
                        await self._news.wait(self._timing.renewal)

    async def release(self) -> None:
        """Let the leader give our buckets away now. No task of theirs may be left."""
        self.deadline = float("-inf")
        if self.name:
            async with self._client.twin(self._timing.patience) as client:
                with suppress(ApiError):  # Then it expires.
                    await leases.release(client, Key(client.namespace, self.name))

    async def _create(self, client: Client) -> None:
        # A new name for each try: a request that timed out may still land, and must not revive a revoked Lease.
        name = leases.WORKER_PREFIX + secrets.token_hex(5)
        lease = leases.claim(name, "worker", self._holder, self._settings.lease_seconds)
        lease["metadata"]["annotations"] = {published.ANNOTATION: published.publish(self._settings)}
        await client.create(LEASES, client.namespace, lease)
        self.name = name
        log.info("joined", lease=name, holder=self._holder)

    async def _renew(self, client: Client) -> None:
        standing = self._standing
        annotations = {
            leases.STANDING: msgspec.json.encode(standing).decode(),
            leases.REPORT: msgspec.json.encode(self.report).decode(),
        }
        # The holder is left out, so a renewal cannot undo a revocation, and is safe to repeat after a lost reply.
        patch = {"metadata": {"annotations": annotations}, "spec": {"renewTime": leases.renew_time()}}
        sent = now()
        try:
            holder = (await client.patch(LEASES, Key(client.namespace, self.name), patch)).spec.holder_identity
        except NotFound:
            holder = ""
        if holder != self._holder:
            log.warning("lost the Lease", lease=self.name)
            self.deadline, self.lost = float("-inf"), True
        else:
            if now() >= self.deadline:
                self.term += 1  # Before the deadline moves, so that the fence never opens in between.
            self.deadline, self.published = self._timing.fence(sent), standing
        self._changed.ring()
