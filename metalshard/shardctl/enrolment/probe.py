"""Checking one BMC, a step at a time. A step that fails ends the probe, unless a host could do without it."""

import asyncio
import re
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

import msgspec
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256

from metalshard.shardctl.enrolment import survey
from metalshard.shardctl.enrolment.entrant import DEFAULT_DRIVER, Entrant
from metalshard.shardctl.output import counted
from metalshard.worker.faults import Denied, Fault, Standing
from metalshard.worker.machine import Power
from metalshard.worker.redfish import Machine
from metalshard.worker.redfish.metrics import vendor_of
from metalshard.worker.redfish.tls import client_context

HANDSHAKE_SECONDS = 10
_RUNNING = (
    "the machine is on, so the manifest has externallyProvisioned, which leaves what it runs alone. "
    "Remove that to have it inspected, which may reboot it"
)


class Check(msgspec.Struct):
    name: str
    result: str
    """ok, warning or failed."""
    detail: str


@dataclass(slots=True)
class Probe:
    entrant: Entrant
    """As given at first, and completed by what the BMC says."""
    ca_file: str | None
    choose_driver: bool
    tell: Callable[[Check], None]
    checks: list[Check] = field(default_factory=list)

    async def run(self) -> bool:
        """Say whether the machine can be enrolled."""
        async with survey.open_pool(self.ca_file) as pool, survey.visit(pool, self.entrant.access) as machine:
            if not (
                await self._step("TLS", self._tls())
                and await self._step("Login", self._login(machine))
                and await self._step("System", self._system(machine))
            ):
                return False
            await self._step("Inventory", self._inventory(machine), vital=False)
            await self._step("Boot", self._boot(machine), vital=False)
            await self._step("Secure Boot", self._secure_boot(machine), vital=False)
            await self._step("Media", self._media(machine), vital=False)
            if self.entrant.spec["online"]:
                self._add(Check("Power", "warning", _RUNNING))
            return await self._step("Manifest", self._manifest())

    async def _step(self, name: str, work: Awaitable[str], *, vital: bool = True) -> bool:
        try:
            check = Check(name, "ok", await work)
        except Fault as fault:
            check = Check(name, "failed" if vital else "warning", str(fault))
        self._add(check)
        return check.result == "ok"

    def _add(self, check: Check) -> None:
        self.checks.append(check)
        self.tell(check)

    async def _tls(self) -> str:
        address = self.entrant.address
        if not address.tls:
            return "none: the password travels in the clear"
        try:
            return await self._handshake(verify=not self.entrant.insecure)
        except ssl.SSLCertVerificationError as error:
            shown = ""
            with suppress(OSError):
                shown = await self._handshake(verify=False)
            raise Standing(
                f"{error.verify_message}. {shown}. No password was sent. Name its CA with --ca-file, or pass --insecure"
            ) from None
        except (ssl.SSLError, ConnectionResetError) as error:
            why = getattr(error, "reason", None) or "the connection was closed"
            raise Standing(f"the handshake failed ({why}). Try --legacy-tls, or http:// in the address") from None
        except OSError as error:
            raise Standing(f"cannot connect to {address.endpoint}: {str(error) or 'no answer'}") from None

    async def _handshake(self, *, verify: bool) -> str:
        access = self.entrant.access
        context = client_context(
            verify=verify, ca=access.ca, fleet_ca_file=self.ca_file or "", legacy=access.legacy_tls
        )
        async with asyncio.timeout(HANDSHAKE_SECONDS):
            _, writer = await asyncio.open_connection(access.address.host, access.address.port, ssl=context)
        session: ssl.SSLObject = writer.get_extra_info("ssl_object")
        summary = f"{session.version()}, {'verified' if verify else 'NOT verified'}"
        with suppress(ValueError):  # Some BMCs' certificates break rules that OpenSSL does not mind.
            certificate = x509.load_der_x509_certificate(session.getpeercert(binary_form=True) or b"")
            summary += f", issued by {certificate.issuer.rfc4514_string()}"
            summary += f", until {certificate.not_valid_after_utc:%Y-%m-%d}"
            summary += "" if verify else f", SHA-256 {certificate.fingerprint(SHA256()).hex()}"
        writer.transport.abort()
        return summary

    async def _login(self, machine: Machine) -> str:
        try:
            candidates = await machine.candidates()
        except Denied:
            raise Denied("the BMC refused the username and password. They were tried once") from None
        listing = ", ".join(each.path + ("" if each.controllable else " (no power control)") for each in candidates)
        return f"accepted. {counted(len(candidates), 'system')}: {listing}"

    async def _system(self, machine: Machine) -> str:
        system = await machine.system()
        address = replace(self.entrant.address, path=machine.path)
        if self.choose_driver and vendor_of(system.manufacturer) == "dell":
            address = replace(address, driver="idrac-virtualmedia")
        # The manifest leaves the machine as it is.
        spec = {"online": False} if system.power is Power.OFF else {"online": True, "externallyProvisioned": True}
        self.entrant = replace(self.entrant, address=address, spec=spec)
        health = f", health {system.health.value}" if system.health else ""
        return f"{system.manufacturer} {system.model}, BIOS {system.bios_version}, power {system.power.value}{health}"

    async def _inventory(self, machine: Machine) -> str:
        hardware = await machine.inventory()
        macs = survey.boot_macs(hardware)
        self.entrant = replace(self.entrant, mac=self.entrant.mac or next(iter(macs), ""))
        parts = [
            f"{counted(hardware.cpu.count, 'CPU')} {hardware.cpu.arch}".strip(),
            f"{hardware.ram_mebibytes / 1024:g} GiB",
            counted(len(hardware.storage), "disk"),
            f"{counted(len(macs), 'NIC')} {' '.join(macs)}".strip(),
        ]
        return ", ".join(parts) + (". Choose the boot NIC with --mac" if len(macs) > 1 else "")

    async def _boot(self, machine: Machine) -> str:
        boot = await machine.boot()
        with machine.client.operation():
            allowed = (await machine.document())["Boot"].texts("BootSourceOverrideTarget@Redfish.AllowableValues")
        mode = {True: "UEFI", False: "legacy", None: "no mode stated"}[boot.uefi]
        return f"{mode}, next boot: {boot.target.value}, targets: {' '.join(allowed) or 'not listed'}"

    async def _secure_boot(self, machine: Machine) -> str:
        secure = await machine.secure_boot()
        return f"can be switched, now {'on' if secure.enabled else 'off'}" if secure.supported else "cannot be switched"

    async def _media(self, machine: Machine) -> str:
        if slots := await machine.slots():
            return ", ".join(slot.path + (" (in use)" if slot.image else "") for slot in slots)
        if self.choose_driver:
            driver = "redfish" if self.entrant.address.driver == DEFAULT_DRIVER else "idrac-redfish"
            self.entrant = replace(self.entrant, address=replace(self.entrant.address, driver=driver))
        raise Standing("no virtual drive takes an ISO by URL, so the machine can boot only from the network")

    async def _manifest(self) -> str:
        address = self.entrant.address
        if address.needs_mac and not self.entrant.mac:
            raise Standing(f"the driver {address.driver} needs a boot MAC, and the BMC lists none: pass --mac")
        return f"host {self.entrant.name}, with the driver {address.driver}"


def name_for(host: str) -> str:
    name = re.sub("[^a-z0-9]+", "-", host).strip("-")[:55].strip("-")
    return name if name[:1].isalpha() else f"host-{name}"
