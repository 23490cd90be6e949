"""A worker around the product's tender, executor, draft and fence. Only its cache, client and BMC are models."""

import asyncio
import math
from types import SimpleNamespace

from metalshard.kube.errors import Forbidden, Unavailable
from metalshard.kube.resources import HOSTS
from metalshard.kube.timing import Timing
from metalshard.kube.writes import WriteQueue
from metalshard.settings.fleet import FleetSettings
from metalshard.settings.operator import Settings
from metalshard.worker.faults import Passing, Uncertain
from metalshard.worker.machine import Power, SecureBoot, Slot, System
from metalshard.worker.pacing import Lanes, Starts
from metalshard.worker.reconciler import PARTING_SECONDS
from metalshard.worker.shard import Shard
from metalshard.worker.tender import Tender, Workshop
from tests.simulation.clock import now
from tests.simulation.things import KEY

SETTINGS = Settings(fleet=FleetSettings(takedown_budget=False))
TIMING = Timing(SETTINGS.lease_seconds)


def returning(value):
    async def call(*_):
        return value

    return call


class Worker:
    def __init__(self, world):
        self.world = world
        self.fenced_from, self.paused_until, self.cut_off = math.inf, 0, False
        self.last_reading = None
        self.cache = Cache(self, world.store.host)
        self.shard = Shard(lambda: "our Lease is in doubt" if now() >= self.fenced_from else "")
        login = SimpleNamespace(username="admin", password="password", ca=b"", versions=("1",))
        services = SimpleNamespace(
            settings=SETTINGS,
            client=Client(self),
            shard=self.shard,
            pool=SimpleNamespace(machine=lambda _: Bmc(self), release=returning(None)),
            credentials=SimpleNamespace(login=returning(login), release=lambda *_: None),
            companions=SimpleNamespace(of=lambda _: {}, are_listed=lambda _: True, read_ahead=returning(None)),
            subscriptions=SimpleNamespace(of=lambda _: ()),
            crd_deletion=SimpleNamespace(is_under_way=returning(False)),
            lanes=Lanes(WriteQueue()),
            events=SimpleNamespace(emit=lambda *_: None),
        )
        self.tender = Tender(world.store.host, Workshop(services, self.cache, Starts(SETTINGS.lifecycle, self.shard)))
        self.task = asyncio.create_task(self.tender.run())

    async def step(self):
        """Each request passes through here on its way out, and again on its way back."""
        self.world.stir(self)
        await asyncio.sleep(self.world.dice.uniform(0.001, 0.2))
        if self.paused_until > now():
            await asyncio.sleep(self.paused_until - now())

    async def hand_over(self):
        self.tender.executor.stopping = True
        if self.tender.executor.acting:
            await asyncio.wait([self.task], timeout=PARTING_SECONDS)
        self.task.cancel()


class Cache:
    """It lags, and never goes back."""

    def __init__(self, worker, host):
        self.worker, self.items = worker, {KEY: host}

    def store(self, host):
        cached = self.items.get(KEY)
        if cached and (host is None or int(host.metadata.resource_version) > int(cached.metadata.resource_version)):
            self.items = {KEY: host} if host else {}
            self.worker.tender.wake()

    def hear(self, host):
        if not self.worker.cut_off:
            self.store(host)


class Client:
    def __init__(self, worker):
        self.worker, self.world, self.refused_version = worker, worker.world, None

    async def get(self, resource, key):
        self.refused_version = None
        await self.worker.step()
        if self.world.chance(0.04):
            raise Forbidden("the API server is starting")
        return self.world.store.host if resource is HOSTS else None

    async def patch(self, resource, key, patch, **_):
        assert (resource, key) == (HOSTS, KEY)
        await self.worker.step()
        if self.worker.cut_off or self.world.chance(0.04):
            raise Unavailable("the request was lost")
        before, version = self.world.store.host, patch["metadata"].get("resourceVersion")
        self.world.require(version is None or version != self.refused_version, "a conflict is repeated")
        self.refused_version = version if before and version != before.metadata.resource_version else None
        host = self.world.store.patch(patch)
        self.world.judge_record(self.worker, before, host)
        await self.worker.step()
        if self.worker.cut_off or self.world.chance(0.06):
            self.world.note("the API server's reply is lost")
            raise Unavailable("the reply was lost")
        return host


class Bmc:
    client = SimpleNamespace(login=SimpleNamespace(inherit=lambda **_: None))

    def __init__(self, worker):
        self.worker, self.world, self.machine = worker, worker.world, worker.world.machine

    async def system(self):
        power = await self._read(lambda: Power.UNKNOWN if self.world.chance(0.03) else self.machine.reading)
        if power is not Power.UNKNOWN:
            self.worker.last_reading = power
        return System(power, fingerprint="fingerprint")

    async def slots(self):
        return await self._read(lambda: (Slot("cd", self.machine.medium),))

    async def secure_boot(self):
        return await self._read(lambda: SecureBoot(supported=False))

    async def reset(self, reset):
        await self._write(reset.value, lambda: self.machine.reset(reset))

    async def set_boot(self, boot):
        await self._write(f"boot {boot.target.value}", lambda: setattr(self.machine, "target", boot.target))

    async def insert(self, slot, url):
        await self._write(f"insert {url}", lambda: setattr(self.machine, "medium", url))

    async def eject(self, slot):
        await self._write("eject", lambda: setattr(self.machine, "medium", ""))

    async def _read(self, look):
        await self.worker.step()
        if self.world.chance(0.04):
            raise Passing("no connection")
        answer = look()
        await self.worker.step()
        return answer

    async def _write(self, what, change):
        await self.worker.step()
        if self.world.chance(0.04):
            raise Passing("no connection")
        # No pause falls between the check and the send: that is the protocol's one exception.
        with self.worker.shard.writing():
            if self.world.chance(0.04):
                self.machine.unanswered_restart |= "restart" in what
                raise Uncertain("the request was lost")
            self.world.judge_write(self.worker, what)
            change()
            await self.worker.step()
        if self.world.chance(0.1):
            self.world.note("the BMC's reply is lost")
            raise Uncertain("the reply was lost")
