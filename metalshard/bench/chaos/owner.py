"""The user of one machine: asks for one thing at a time, says what that allows, and waits until it is so."""

import asyncio
import contextlib
import random
import time
from collections.abc import Awaitable, Callable
from enum import Enum
from typing import Any

from metalshard.bench import manifests
from metalshard.bench.agent.server import Server
from metalshard.bench.chaos.arena import NAMESPACE, SECRET, Arena
from metalshard.bench.chaos.audit import Change, Moment, Order
from metalshard.crds import names
from metalshard.crds.buckets import bucket_of
from metalshard.crds.meta import Key
from metalshard.crds.status import State
from metalshard.kube.errors import Conflict, NotFound, Unavailable
from metalshard.kube.resources import FIRMWARE_COMPONENTS, HOSTS

ORDER = "chaos.metalshard.io/order"
FENCE = f"{names.REBOOT}/fence"
ON, OFF, RESTART = "power on", "power off", "restart"
ERASE = {"erase /dev/sda": 1, "erase /dev/sdb": 1}


class Use(Enum):
    LIVE_ISO = "runs live ISOs"
    ALWAYS_ON = "runs live ISOs, and may not be switched off"
    FLASHED = "runs live ISOs, and has its BIOS flashed between them"
    DISK = "is cleaned and has images written to its disk"


class Owner:
    def __init__(self, arena: Arena, use: Use = Use.LIVE_ISO, **quirks: Any) -> None:
        self.machine = machine = arena.fleet.add(**quirks)
        self.waiting_for = ""
        self._arena, self._use, self._key = arena, use, Key(NAMESPACE, machine.name)
        self._server = Server(machine, boot_seconds=1, clean_seconds=1, write_seconds=2) if use is Use.DISK else None
        self._orders = 0
        self._state, self._online, self._fenced = State.AVAILABLE, use is Use.ALWAYS_ON, False
        arena.evidence.buckets[machine.name] = bucket_of(self._key, machine.address())
        machine.on_power_off.append(lambda _: self._note_power_loss())
        for hooks in (machine.on_boot, machine.on_power_off):
            hooks.append(lambda _: arena.news[machine.name].set())

    def next_wish(self, dice: random.Random) -> Callable[[], Awaitable[None]]:
        if self._fenced:
            return self.fence
        flips = [] if self._use is Use.ALWAYS_ON else [self.flip]
        if self._state is State.AVAILABLE:
            # No garbage collector runs, so a replaced host would find its predecessor's firmware updates.
            others = [self.flash] * 4 if self._use is Use.FLASHED else [self.replace]
            return dice.choice([*flips, *others, self.provision, self.provision, self.provision])
        running = [self.reboot, self.reboot, *(flips and [self.fence])] if self._online else flips
        return dice.choice([*flips, *running, self.deprovision])

    async def enrol(self) -> None:
        self._give("enrol", {ON: self._online, OFF: not self._online})
        cleaning = "metadata" if self._server else "disabled"
        host = manifests.host(
            self.machine.name,
            self.machine.address(),
            self.machine.mac,
            metadata={"annotations": {ORDER: str(self._orders)}},
            bmc={"credentialsName": SECRET},
            inspectionMode="disabled",
            automatedCleaningMode=cleaning,
            online=self._online,
            disablePowerOff=self._use is Use.ALWAYS_ON,
        )
        await _insist(lambda: self._arena.client.create(HOSTS, NAMESPACE, host), Conflict)
        await self._until(self._obeyed)

    async def delete(self) -> None:
        self._give("delete", self._teardown() if self._state is State.PROVISIONED else {OFF: 1})
        self._state, self._online, self._fenced = State.AVAILABLE, self._use is Use.ALWAYS_ON, False
        await _insist(lambda: self._arena.client.delete(HOSTS, self._key), NotFound)
        await self._until(lambda: self._arena.host(self.machine.name) is None)

    async def replace(self) -> None:
        await self.delete()
        await self.enrol()

    async def flip(self) -> None:
        self._online = not self._online
        await self._ask("flip", {ON if self._online else OFF: 1}, online=self._online)

    async def fence(self) -> None:
        """Hold the machine off, or let it go."""
        self._fenced = not self._fenced
        await self._ask("fence", {OFF if self._fenced else ON: 1}, {FENCE: '{"mode":"hard"}' if self._fenced else None})

    async def reboot(self) -> None:
        await self._ask("reboot", {RESTART: 1} if self._use is Use.ALWAYS_ON else {OFF: 1, ON: 1}, {names.REBOOT: ""})

    async def provision(self) -> None:
        allows = {RESTART: 1} if self._use is Use.ALWAYS_ON else {OFF: int(self._online), ON: 1}
        if self._server:
            allows = {OFF: self._online + 1, ON: 2, "write /dev/sda": 1, **ERASE}
        self._state, self._online = State.PROVISIONED, True
        image = self._arena.disk_image if self._server else manifests.LIVE_ISO
        await self._ask("provision", allows, online=True, image=image)

    async def deprovision(self) -> None:
        allows = self._teardown()
        self._state, self._online = State.AVAILABLE, self._use is Use.ALWAYS_ON
        await self._ask("deprovision", allows, online=self._online, image=None)

    async def flash(self) -> None:
        self._give("flash", {"flash": 1, OFF: self._online + 1, ON: self._online + 1})
        client, machine, version = self._arena.client, self.machine, f"{self._orders}.0"
        earlier, boots = len(machine.writes), len(machine.boots)
        update = {"spec": {"updates": [{"component": "bios", "url": f"http://images.example/bios-{version}.bin"}]}}
        blank = {"metadata": {"name": machine.name}, "spec": {"updates": []}}
        await _insist(lambda: client.create(FIRMWARE_COMPONENTS, NAMESPACE, blank), Conflict)
        await _insist(lambda: client.patch(FIRMWARE_COMPONENTS, self._key, update))

        def installed() -> bool:
            return bool((machine.document(machine.model.system) or {})["BiosVersion"] == version)

        def given_up_unsent() -> bool:
            host = self._arena.host(machine.name)
            failed = host is not None and "The update of bios failed" in host.status.error_message
            unsent = not any(write.effect == "flash" for write in machine.writes[earlier:])
            return failed and unsent and len(machine.boots) > boots and machine.power == "Off"

        await self._await(lambda: installed() or given_up_unsent())
        if installed():
            await self._edit({}, {})
        else:  # Its intent was recorded, and then its worker lost it. The error asks for another URL.
            self._arena.evidence.lost_flashes += 1
            await self.flash()

    def note_disk_changes(self) -> None:
        """The disks' history has no times, so it is taken in before each new order."""
        if self._server:
            history, now = self._server.storage.history, time.time()
            self._arena.evidence.changes += [Change(self.machine.name, now, effect) for effect in history]
            history.clear()

    def complaint(self) -> str:
        host, machine = self._arena.host(self.machine.name), self.machine
        status = host and (host.status.provisioning.state, host.status.powered_on, host.status.error_message)
        record = host and host.metadata.annotations.get(names.RECORD)
        return f"{machine.name}: '{self.waiting_for}' is not met: {status}, {record}, {machine.power}, {machine.booted}"

    def _teardown(self) -> dict[str, int]:
        if self._use is Use.ALWAYS_ON:
            slot = next(iter(self.machine.media), "")
            return {RESTART: 1, f"eject {slot} while running from it": 1}
        return {OFF: self._online + 1, ON: 1, **ERASE} if self._server else {OFF: int(self._online)}

    def _give(self, name: str, allows: dict[str, int]) -> None:
        self.note_disk_changes()
        self._orders, self.waiting_for = self._orders + 1, name
        gives_up_os = name in ("provision", "deprovision", "delete")
        self._arena.evidence.orders.append(Order(self.machine.name, time.time(), name, allows, gives_up_os))

    async def _ask(
        self, name: str, allows: dict[str, int], annotations: dict[str, str | None] | None = None, **spec: Any
    ) -> None:
        self._give(name, allows)
        await self._edit(annotations or {}, spec)

    async def _edit(self, annotations: dict[str, str | None], spec: dict[str, Any]) -> None:
        """The edit carries the order's number, so that no older status can pass for its outcome."""
        client, host = self._arena.client, self._arena.host(self.machine.name)
        marks = {ORDER: str(self._orders), **annotations}
        # Conditional, and read again after a failure, so that a lost reply cannot make one request two.
        while host is None or host.metadata.annotations[ORDER] != marks[ORDER]:
            try:
                known, host = host or await client.get(HOSTS, self._key), None
                assert known
                metadata = {"resourceVersion": known.metadata.resource_version, "annotations": marks}
                landed = known.metadata.annotations[ORDER] == marks[ORDER]
                host = known if landed else await client.patch(HOSTS, self._key, {"metadata": metadata, "spec": spec})
            except Conflict:
                continue
            except Unavailable:
                await asyncio.sleep(random.uniform(1, 5))
        await self._until(self._obeyed)

    async def _until(self, met: Callable[[], bool]) -> None:
        await self._await(met)
        self.waiting_for = ""

    async def _await(self, check: Callable[[], bool]) -> None:
        news = self._arena.news[self.machine.name]
        while not check():
            news.clear()
            await news.wait()

    def _obeyed(self) -> bool:
        host, on = self._arena.host(self.machine.name), self._online and not self._fenced
        return (
            host is not None
            and host.metadata.annotations[ORDER] == str(self._orders)
            and names.REBOOT not in host.metadata.annotations
            and (host.status.provisioning.state, host.status.powered_on) == (self._state, on)
            and not host.status.error_message
            and self.machine.power == ("On" if on else "Off")
            and self._runs_what_was_asked()
        )

    def _runs_what_was_asked(self) -> bool:
        machine = self.machine
        if self._state is State.AVAILABLE:
            return not machine.media and not (self._server and self._server.storage["/dev/sda"].content)
        if self._server:
            written = self._server.storage["/dev/sda"].content == self._arena.disk_image["url"]
            return written and not machine.media and machine.boots[-1].medium == "disk"
        if self._use is Use.ALWAYS_ON:  # Its restart may have been lost, which the audit counts.
            return manifests.LIVE_ISO["url"] in machine.media.values()
        return machine.boots[-1].url == manifests.LIVE_ISO["url"]

    def _note_power_loss(self) -> None:
        if self.machine.power == "Off":
            self._arena.evidence.went_off.append(Moment(self.machine.name, time.time()))


async def _insist(request: Callable[[], Awaitable[object]], *done: type[Exception]) -> None:
    """Repeat a request until it is answered. `done` is the refusal that says an earlier try has landed."""
    with contextlib.suppress(*done):
        while True:
            try:
                await request()
                return
            except Unavailable:
                await asyncio.sleep(random.uniform(1, 5))
