"""Gives a simulated machine disks, and runs the agent whenever the machine boots one."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import aiohttp

from metalshard.bench.agent.firmware import Firmware, Loaded
from metalshard.bench.agent.ramdisk import Ramdisk
from metalshard.bench.agent.storage import Disk, StepError, Storage
from metalshard.bench.errors import LabError
from metalshard.bench.sim.fleet import Fleet
from metalshard.bench.sim.ledger import Write
from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.messages import Json

LOAD_PAUSES = (0.5,) * 20 + (5,) * 60
"""Firmware that finds nothing to boot starts over. This outlasts the chaos run's longest outage."""

_networks: WeakKeyDictionary[Fleet, tuple[aiohttp.ClientSession, Firmware]] = WeakKeyDictionary()


@dataclass(eq=False)
class Server:
    """As with its machine, other threads may read it and assign to it."""

    machine: Machine
    boot_seconds: float = 0
    clean_seconds: float = 0
    write_seconds: float = 0
    architecture: str = "x86_64"
    ipxe_url: str = ""
    """Where the site's DHCP server sends iPXE."""
    ready_made: dict[str, str] = field(default_factory=dict)
    """The URLs of other parties' agent ISOs, and the gateway that each is built to call."""
    custom_steps: dict[str, int] = field(default_factory=dict)
    """More deploy steps, and their priorities."""
    custom_runs: list[tuple[str, Json]] = field(default_factory=list)
    lldp: dict[str, list[tuple[int, str]]] = field(default_factory=dict)
    failing: set[str] = field(default_factory=set)
    """Steps that fail."""
    held: set[str] = field(default_factory=set)
    """Steps that do not finish for as long as they are in here."""
    begun: list[str] = field(default_factory=list)
    tokens: list[str] = field(default_factory=list)
    """The token of each agent that has started."""
    _running: asyncio.Task[None] | None = None

    def __post_init__(self) -> None:
        serial = self.machine.serial
        self.storage = Storage([Disk(f"/dev/sd{a}", n * 480 * 10**9, f"{serial}-D{n}") for n, a in enumerate("ab", 1)])
        self.machine.state["server"] = self
        self.machine.on_boot.append(lambda _: self.restart_agent())
        self.machine.on_power_off.append(lambda _: self.stop_agent())

    def restart_agent(self) -> None:
        self.stop_agent()
        self._running = self.machine.fleet.spawn(self._boot())

    def stop_agent(self) -> None:
        if self._running:
            self._running.cancel()

    async def begin(self, step: str) -> None:
        self.begun.append(step)
        entry = Write(time.time(), self.machine.name, "agent", "/v1/commands/", None, 200, step, "token", "")
        self.machine.fleet.ledger.append(entry)
        while step in self.held:  # noqa: ASYNC110 - another thread changes it.
            await asyncio.sleep(0.02)
        if step in self.failing:
            raise StepError("BlockDeviceError", "Input/output error")

    def inventory(self) -> Json:
        machine = self.machine
        return {
            "interfaces": [{"name": "eth0", "mac_address": machine.mac, "ipv4_address": "127.0.0.1", "lldp": None}],
            "disks": self.storage.inventory(),
            "cpu": {"architecture": self.architecture, "model_name": "Simulated CPU", "frequency": "3000", "count": 64},
            "memory": {"physical_mb": 262144},
            "system_vendor": {
                "manufacturer": "metalshard",
                "product_name": "Simulated Server",
                "serial_number": machine.serial,
            },
            "boot": {"current_boot_mode": "uefi" if machine.booted and machine.booted.uefi else "bios"},
            "hostname": machine.name,
        }

    async def _boot(self) -> None:
        session, firmware = _network(self.machine.fleet)
        loaded, _ = await asyncio.gather(self._load(firmware), asyncio.sleep(self.boot_seconds))
        if loaded:
            await Ramdisk(self, loaded, session).run()

    async def _load(self, firmware: Firmware) -> Loaded | None:
        booted = self.machine.booted
        assert booted
        if booted.url in self.ready_made:
            return Loaded({"ipa-api-url": self.ready_made[booted.url]}, trust=False)
        for pause in LOAD_PAUSES:
            with suppress(aiohttp.ClientError, TimeoutError, LabError):
                if booted.medium == "network" and self.ipxe_url:
                    if loaded := await firmware.from_network(self.ipxe_url, self.machine.mac):
                        return loaded
                # A live ISO's URL may lead anywhere, and the lab fetches only from the gateway.
                elif booted.url.endswith("/agent.iso"):
                    return await firmware.from_iso(booted.url)
                else:
                    return None
            await asyncio.sleep(pause)
        return None


def _network(fleet: Fleet) -> tuple[aiohttp.ClientSession, Firmware]:
    if fleet not in _networks:
        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        _networks[fleet] = session, Firmware(session)
        fleet.spawn(_close_with_fleet(fleet))
    return _networks[fleet]


async def _close_with_fleet(fleet: Fleet) -> None:
    try:
        await asyncio.Future()
    finally:
        await _networks.pop(fleet)[0].close()
