"""The election, and the elected leader's upkeep of the assignment.

Being elected protects nothing: every write here is conditional, so two leaders at once only waste effort.
"""

import asyncio
import secrets
from collections.abc import Callable, Collection
from contextlib import suppress

import structlog
from prometheus_client import Counter

from metalshard.crds.meta import Key
from metalshard.kube import assignment, documents, leases
from metalshard.kube.assignment import Assignment
from metalshard.kube.client import Client
from metalshard.kube.errors import ApiError, Conflict, NotFound
from metalshard.kube.informer import Informer
from metalshard.kube.objects import ConfigMap, Lease
from metalshard.kube.process import Bell
from metalshard.kube.resources import CONFIG_MAPS, LEASES
from metalshard.kube.timing import Silence, Timing, now
from metalshard.leader import partition

log = structlog.get_logger()

REVOCATIONS = Counter("metalshard_lease_revocations", "Workers' Leases that were taken away.", ["reason"])
GENERATIONS = Counter("metalshard_assignments", "Generations of the assignment that this leader published.")


class Candidate:
    """Every candidate times all Leases, so one that wins can revoke at once."""

    def __init__(self, holder: str, seconds: int, reaped: Callable[[], Collection[str]], changed: Bell) -> None:
        self.bell = Bell()
        self.willing = False
        """A pod that must leave hosts alone does not stand, as the leader also runs the index."""
        self._holder = holder
        self._seconds = seconds
        self._timing = Timing(seconds)
        self._reaped = reaped
        self._changed = changed
        self._deadline = float("-inf")
        self._probe_due = 0.0
        self._silence = Silence(blind_after=seconds / 2)
        self._vanished: set[str] = set()
        self._longest = seconds

    @property
    def elected(self) -> bool:
        return now() < self._deadline

    async def run(self, main: Client) -> None:
        async with main.twin(self._timing.patience) as client, asyncio.TaskGroup() as tasks:
            log.info("standing for election", holder=self._holder)
            self._client = client
            self._election = Key(client.namespace, leases.ELECTION)
            self._leases = Informer(client, LEASES, [client.namespace], self.bell.ring, leases.EVERYONE)
            self._state = Informer(client, CONFIG_MAPS, [client.namespace], self.bell.ring, documents.SELECTOR)
            for informer in (self._leases, self._state):
                tasks.create_task(informer.run())
            try:
                await self._leases.synced.wait()
                await self._state.synced.wait()
                while True:
                    await self._turn()
            finally:
                with suppress(ApiError):
                    await self._resign()

    async def _turn(self) -> None:
        try:
            await self._probe()
            await self._release_reaped()
            await self._campaign()
            if self.elected:
                await self._govern()
        except (Conflict, NotFound):
            await self.bell.wait(self._timing.retry)  # Our cache is behind.
        except ApiError as error:
            log.warning("cannot take part in the election", error=str(error))
            await asyncio.sleep(max(self._timing.retry, min(error.retry_after, self._timing.renewal)))
        else:
            await self.bell.wait(self._timing.retry)

    async def _probe(self) -> None:
        """Prove that the API is there, by renewing if we lead. A quiet watch proves nothing."""
        if now() >= self._probe_due:
            lease = await self._client.get(LEASES, self._election)
            self._silence.contact(now())
            self._probe_due = now() + self._timing.renewal
            if lease:
                self._leases.store(lease)
            if lease and lease.spec.holder_identity == self._holder and self.willing:
                await self._claim(lease)
        self._observe()

    def _observe(self) -> None:
        versions = {key.name: lease.metadata.resource_version for key, lease in self._leases.items.items()}
        self._silence.observe(dict.fromkeys(self._vanished, "") | versions, now())
        self._longest = max(
            [self._longest, *(each.spec.lease_duration_seconds for each in self._leases.items.values())]
        )

    def _has_expired(self, lease: Lease) -> bool:
        def silent() -> bool:
            return self._silence.of(lease.metadata.name, now()) >= lease.spec.lease_duration_seconds

        if not silent():  # Observing visits every Lease, so it is done only to confirm.
            return False
        self._observe()
        return self._leases.items.get(lease.metadata.key) is lease and silent()

    async def _release_reaped(self) -> None:
        reaped = self._reaped()
        for lease in list(self._leases.items.values()):
            if lease.spec.holder_identity in reaped:
                await self._revoke(lease, "died")

    async def _revoke(self, lease: Lease, reason: str) -> None:
        self._leases.store(await leases.release(self._client, lease.metadata.key, lease.metadata.resource_version))
        REVOCATIONS.labels(reason).inc()
        log.warning("revoked a Lease", lease=lease.metadata.name, holder=lease.spec.holder_identity, reason=reason)

    async def _campaign(self) -> None:
        lease = self._leases.items.get(self._election)
        if not self.willing:
            await self._resign()
        elif lease is None or not lease.spec.holder_identity or self._has_expired(lease):
            await self._claim(lease)
        elif lease.spec.holder_identity != self._holder:
            self._lead_until(float("-inf"))

    async def _claim(self, lease: Lease | None) -> None:
        sent = now()
        body = leases.claim(leases.ELECTION, "leader", self._holder, self._seconds)
        if lease is None:
            self._leases.store(await self._client.create(LEASES, self._client.namespace, body))
        else:
            body["metadata"]["resourceVersion"] = lease.metadata.resource_version
            self._leases.store(await self._client.patch(LEASES, self._election, body))
        self._lead_until(self._timing.fence(sent))

    async def _resign(self) -> None:
        self._lead_until(float("-inf"))
        lease = self._leases.items.get(self._election)
        if lease and lease.spec.holder_identity == self._holder:
            # Read again: a renewal may have been cut short after it was sent.
            lease = await self._client.get(LEASES, self._election)
            if lease and lease.spec.holder_identity == self._holder:
                self._leases.store(await leases.release(self._client, self._election, lease.metadata.resource_version))

    def _lead_until(self, deadline: float) -> None:
        was, self._deadline = self.elected, deadline
        if was != self.elected:
            self._changed.ring()

    def _workers(self) -> dict[str, Lease]:
        return {key.name: lease for key, lease in self._leases.items.items() if key != self._election}

    async def _govern(self) -> None:
        for lease in self._workers().values():
            if lease.spec.holder_identity and self._has_expired(lease):
                await self._revoke(lease, "silent")

        key = Key(self._client.namespace, assignment.NAME)
        stored = self._state.items.get(key) or await self._client.get(CONFIG_MAPS, key)
        current = documents.read(stored, Assignment)
        if current and current.generation == 0:
            workers = {lease.metadata.name: lease for lease in await leases.workers(self._client, key.namespace)}
        else:
            workers = self._workers()
        members = {name: leases.standing_of(lease) for name, lease in workers.items() if lease.spec.holder_identity}
        if current is None or partition.is_rolled_back(current, members):
            await self._publish(key, stored, Assignment(epoch=secrets.token_hex(6)))
            return

        released = workers.keys() - members.keys()
        gone = released | await self._long_vanished(current.shares.keys() - workers.keys())
        if (planned := partition.plan(current, members, gone)) is not current:
            await self._publish(key, stored, planned)
        for name in released - planned.shares.keys():
            await self._client.delete(LEASES, Key(key.namespace, name))

    async def _long_vanished(self, missing: set[str]) -> set[str]:
        """Of the workers whose Lease somebody deleted, those whose fence has closed since."""
        self._vanished &= missing
        for name in missing - self._vanished:
            if await self._client.get(LEASES, Key(self._client.namespace, name)) is None:
                self._vanished.add(name)
        self._observe()
        absent = self._vanished - self._workers().keys()
        return {name for name in absent if self._silence.of(name, now()) >= self._longest}

    async def _publish(self, key: Key, over: ConfigMap | None, new: Assignment) -> None:
        self._state.store(await documents.write(self._client, key, over, new))
        GENERATIONS.inc()
        draining = sum(len(share.draining) for share in new.shares.values())
        log.info("assigned buckets", generation=new.generation, workers=len(new.shares), draining=draining)
