"""The state of one simulated machine and its BMC."""

import asyncio
import copy
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from metalshard.bench.sim.generic import MAC_STEM, SERIAL
from metalshard.bench.sim.ledger import Counters, Write
from metalshard.bench.sim.messages import Interceptor, Json, Refusal, Request
from metalshard.bench.sim.model import Model, link
from metalshard.bench.sim.quirks import Quirks

if TYPE_CHECKING:
    from metalshard.bench.sim.fleet import Fleet

Power = Literal["On", "Off", "PoweringOn", "PoweringOff"]
TARGET, ENABLED, MODE = "BootSourceOverrideTarget", "BootSourceOverrideEnabled", "BootSourceOverrideMode"
HTTP_URI = "HttpBootUri"


class Booted(msgspec.Struct, frozen=True):
    medium: Literal["disk", "cd", "http", "network", "setup"]
    url: str
    uefi: bool
    secure_boot: bool
    time: float


@dataclass(slots=True)
class Session:
    id: str
    user_agent: str
    used: float


class Machine:
    """Belongs to its fleet's event loop. Other threads may read it and assign to it, but call no methods that act."""

    def __init__(self, fleet: "Fleet", number: int, ip: str, port: int, model: Model, quirks: Quirks) -> None:
        self.fleet, self.ip, self.port, self.model, self.quirks = fleet, ip, port, model, quirks
        self.name = f"node-{number:05}"
        self.username, self.password = "admin", "password"
        system = model.documents[model.system]

        # The port keeps apart the machines of fleets that share a cluster.
        unique = (port << 16 ^ number).to_bytes(4)
        stem = "02:" + unique.hex(":")
        self.serial, self.uuid = f"SIM{unique.hex().upper()}", str(uuid.uuid5(uuid.NAMESPACE_OID, stem))
        self.mac = model.mac.replace(MAC_STEM, stem)
        own = {SERIAL: self.serial, MAC_STEM: stem, system.get("UUID"): self.uuid}
        self.identity = [(shared.encode(), mine.encode()) for shared, mine in own.items() if shared]

        self.power: Power = system["PowerState"]
        self.boot: Json = {name: model.boot[name] for name in (TARGET, ENABLED, MODE, HTTP_URI) if name in model.boot}
        self.oem_boot: Literal["", "Once", "Continuous"] = ""
        """Whether Dell's first boot device is the virtual CD."""
        self.secure_boot = bool(model.documents.get(link(system.get("SecureBoot")), {}).get("SecureBootEnable"))
        self.bios_job: Callable[[], None] | None = None
        """What the next start does first."""
        self.media: dict[str, str] = {
            slot["Id"]: slot["Image"] for slot in model.slots.values() if slot.get("Inserted")
        }
        """Image URLs by slot ID. A slot that is listed under both System and Manager is one slot."""
        self.boots: list[Booted] = []
        self.on_boot: list[Callable[[Machine], None]] = []
        """Called once `booted` says what was started."""
        self.on_power_off: list[Callable[[Machine], None]] = []
        """Called when what was running ends, as it also does in a restart."""
        self.state: dict[str, Any] = {}
        """For route modules to keep their own state in."""
        self.documents: dict[str, Json | None] = {}
        """Documents that differ from the model's. None hides one."""

        self.sessions: dict[str, Session] = {}
        self.failures = 0
        self.locked_until = self.ejected_at = 0.0
        self.interceptors: list[Interceptor] = []
        self.counters = Counters()
        self.in_flight = 0
        self.writes: list[Write] = []
        self.requests: list[Request] = []
        """Every request that arrived, if the fleet keeps them."""
        self._transition: asyncio.TimerHandle | None = None

    @property
    def endpoint(self) -> str:
        return f"[{self.ip}]:{self.port}" if ":" in self.ip else f"{self.ip}:{self.port}"

    @property
    def origin(self) -> str:
        return f"{'https' if self.fleet.tls else 'http'}://{self.endpoint}"

    def address(self, driver: str = "redfish-virtualmedia") -> str:
        """Return the value for a host's `spec.bmc.address`."""
        return f"{driver}{'' if self.fleet.tls else '+http'}://{self.endpoint}{self.model.system}"

    @property
    def booted(self) -> Booted | None:
        return self.boots[-1] if self.boots else None

    @property
    def resets(self) -> list[str]:
        """The reset types that were asked for, accepted or not."""
        return [write.body.get("ResetType") for write in self.writes if write.operation == "ComputerSystem.Reset"]

    def document(self, path: str) -> Json | None:
        """Return a document without the machine's state. It may be shared: to change it, use `edit`."""
        return self.documents[path] if path in self.documents else self.model.documents.get(path)

    def edit(self, path: str) -> Json:
        """Return this machine's own copy of a document, to change in place."""
        own = self.documents.get(path)
        if own is None:
            own = self.documents[path] = copy.deepcopy(self.model.documents[path])
        return own

    def fail(self, method: str, part: str, status: int, message_id: str = "GeneralError", times: float = 1) -> None:
        """Refuse the next `times` requests of this method whose path contains `part`."""

        def refuse(request: Request) -> None:
            nonlocal times
            if times > 0 and request.method == method and part in request.path:
                times -= 1
                raise Refusal(status, message_id)

        self.interceptors.append(refuse)

    def set_power(self, on: bool, seconds: float = 0) -> None:
        """Press the button: no ledger entry comes of this by itself."""
        if self._transition:
            self._transition.cancel()
        if seconds:
            self.power = "PoweringOn" if on else "PoweringOff"
            self._transition = asyncio.get_running_loop().call_later(seconds, self.set_power, on)
        elif self.power != ("On" if on else "Off"):
            self.power = "On" if on else "Off"
            self._start() if on else self._end()

    def restart(self) -> None:
        """Reboot without losing power, as the operating system can by itself."""
        self._end()
        self.power = "Off"
        self.set_power(True)

    def change_bios(self, change: Callable[[], None]) -> None:
        """Make a change at once or, with the quirk `bios_jobs`, at the next start."""
        self.check_no_bios_job()
        if self.quirks.bios_jobs:
            self.bios_job = change
        else:
            change()

    def check_no_bios_job(self) -> None:
        if self.bios_job:
            raise Refusal(400, "IDRAC.2.8.SYS011")

    def _end(self) -> None:
        for hook in tuple(self.on_power_off):
            hook(self)

    def _start(self) -> None:
        if job := self.bios_job:
            self.bios_job = None
            job()
        target = self.boot[TARGET] if self.boot[ENABLED] != "Disabled" else "None"
        uefi, cd = self.boot.get(MODE) != "Legacy", self._cd()
        rest = (uefi, uefi and self.secure_boot, time.time())
        if cd and (self.oem_boot or target == self.quirks.virtual_cd):
            booted = Booted("cd", cd, *rest)
        elif target == "UefiHttp" and self.boot.get(HTTP_URI):
            booted = Booted("http", self.boot[HTTP_URI], *rest)
        else:
            booted = Booted("network" if target == "Pxe" else "setup" if target == "BiosSetup" else "disk", "", *rest)
        self.boots.append(booted)
        if self.boot[ENABLED] == "Once":
            self.boot |= {TARGET: "None", ENABLED: "Disabled"}
        if self.oem_boot == "Once":
            self.oem_boot = ""
        for hook in tuple(self.on_boot):
            hook(self)

    def _cd(self) -> str:
        for slot in self.model.slots.values():
            if slot["Id"] in self.media and {"CD", "DVD"}.intersection(slot.get("MediaTypes") or ["CD"]):
                return self.media[slot["Id"]]
        return ""
