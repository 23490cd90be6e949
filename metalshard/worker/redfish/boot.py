"""The boot override: reading what the next start will obey, and setting it in a form that the BMC accepts."""

from dataclasses import dataclass, replace
from typing import Any

from metalshard.worker.faults import Denied, Standing, Unsupported
from metalshard.worker.machine import Boot, BootTarget
from metalshard.worker.redfish import dell
from metalshard.worker.redfish.client import Client
from metalshard.worker.redfish.documents import MAX_URL, Doc
from metalshard.worker.redfish.metrics import vendor_of
from metalshard.worker.redfish.replies import Reply
from metalshard.worker.redfish.staged import Staged

_TARGET = "BootSourceOverrideTarget"
_ENABLED = "BootSourceOverrideEnabled"
_MODE = "BootSourceOverrideMode"
_URI = "HttpBootUri"

_NAMES = {
    # Where an override cannot be switched off, the disk is the nearest thing to none.
    BootTarget.NONE: ("None", "Hdd"),
    BootTarget.CD: ("Cd", "UsbCd"),
    BootTarget.HTTP: ("UefiHttp",),
    BootTarget.NETWORK: ("Pxe",),
    BootTarget.DISK: ("Hdd",),
    BootTarget.SETUP: ("BiosSetup",),
    BootTarget.OTHER: (),
}
_TARGETS = {name: target for target, names in _NAMES.items() for name in names} | {
    "": BootTarget.NONE,
    "CD/DVD": BootTarget.CD,
    "UefiCd": BootTarget.CD,
    "UefiUsbCd": BootTarget.CD,
    "UefiHdd": BootTarget.DISK,
}
_UEFI = {"UEFI": True, "Legacy": False}


@dataclass(frozen=True, slots=True)
class _Request:
    """The fields of one PATCH. None leaves a field out."""

    target: str | None
    enabled: str | None
    mode: str | None


def _boot_of(fields: Doc) -> Boot:
    enabled = fields.text(_ENABLED)
    target = BootTarget.NONE if enabled == "Disabled" else _TARGETS.get(fields.text(_TARGET), BootTarget.OTHER)
    return Boot(
        target,
        persistent=enabled == "Continuous" and target is not BootTarget.NONE,
        uefi=_UEFI.get(fields.text(_MODE)),
        http_url=fields.text(_URI, MAX_URL) if target is BootTarget.HTTP else "",
    )


def _pending(system: Doc, settings: Doc) -> Doc:
    """Return the system's Boot fields with those of its Settings object laid over them."""
    waiting = {key: value for key, value in settings["Boot"].fields.items() if value is not None or key == _URI}
    return Doc(system["Boot"].fields | waiting)


def _obeys(shown: Boot, wanted: Boot) -> bool:
    """Compare all but persistence, which not every BMC lets us choose."""
    return (
        shown.target is wanted.target
        and (wanted.uefi is None or shown.uefi in (None, wanted.uefi))
        and (wanted.target is not BootTarget.HTTP or shown.http_url == wanted.http_url)
    )


class BootOverride:
    def __init__(self, client: Client, staged: Staged) -> None:
        self._client = client
        self._staged = staged
        self._once_only = False
        self._idrac: dell.FirstBootDevice | None = None
        self._idrac_firmware: str | None = None

    async def read(self, system: Doc) -> Boot:
        boot = self._shown(_pending(system, await self._client.find(system.settings_path)))
        if idrac := await self._first_boot_device(system):
            virtual_cd, persistent = await idrac.read()
            if virtual_cd:
                return Boot(BootTarget.CD, persistent, boot.uefi)
            if boot.target is BootTarget.CD:
                return replace(boot, target=BootTarget.OTHER)
        return boot

    async def set(self, system: Doc, wanted: Boot) -> None:
        idrac = await self._first_boot_device(system)
        if idrac is None:
            await self._set_standard(system, wanted)
        elif wanted.target is BootTarget.CD:
            if not (await idrac.read())[0] or not _obeys(await self.read(system), wanted):
                await self._set_standard(system, Boot(BootTarget.NONE, uefi=wanted.uefi))
            await idrac.set(virtual_cd=True, persistent=wanted.persistent)
            if not (await idrac.read())[0]:
                raise self._not_taken(wanted)
        else:
            await idrac.set(virtual_cd=False, persistent=False)
            if (await idrac.read())[0]:
                raise self._not_taken(wanted)
            await self._set_standard(await self._client.get(system.path), wanted)

    def _shown(self, fields: Doc) -> Boot:
        boot = _boot_of(fields)
        return replace(boot, uefi=self._staged.over(_MODE, boot.uefi))

    async def _first_boot_device(self, system: Doc) -> dell.FirstBootDevice | None:
        managers = system["Links"].links("ManagedBy")
        if self._idrac_firmware is None and managers and vendor_of(system.text("Manufacturer")) == "dell":
            manager = await self._client.get(managers[0])
            self._idrac_firmware = manager.text("FirmwareVersion")
            if not dell.standard_route_works(manager.text("Model"), self._idrac_firmware):
                self._idrac = dell.FirstBootDevice(self._client, manager, self._staged)
        return self._idrac

    async def _set_standard(self, system: Doc, wanted: Boot) -> None:
        settings = await self._client.find(system.settings_path)
        fields = _pending(system, settings)
        shown = self._shown(fields)
        if self._once_only or "Continuous" not in (fields.allowed(_ENABLED) or ["Continuous"]):
            wanted = replace(wanted, persistent=False)
        as_lasting = wanted.target is BootTarget.NONE or shown.persistent == wanted.persistent
        # A Settings object may be left over from an earlier start, so the system itself must agree too.
        if _obeys(shown, wanted) and _boot_of(system["Boot"]).target is wanted.target and as_lasting:
            return

        requests = self._requests(system, fields, wanted, shown)
        sent = await self._send_first_accepted(system, settings, requests, wanted)
        self._once_only |= wanted.persistent and sent.enabled == "Once"
        if sent.target == "Hdd":
            wanted = replace(wanted, target=BootTarget.DISK)
        system, settings, shown = await self._read_back(system)
        mode = requests[0].mode
        if mode and shown.uefi not in (None, _UEFI[mode]):  # Refused together with the target, or changed by it.
            await self._send(system, settings, _Request(None, None, mode), wanted)
            system, settings, shown = await self._read_back(system)
        if not _obeys(shown, wanted):
            raise self._not_taken(wanted)

    async def _read_back(self, system: Doc) -> tuple[Doc, Doc, Boot]:
        system = await self._client.get(system.path)
        settings = await self._client.find(system.settings_path)
        return system, settings, self._shown(_pending(system, settings))

    def _requests(self, system: Doc, fields: Doc, wanted: Boot, shown: Boot) -> list[_Request]:
        """List the ways to ask for an override, fullest first."""
        names, allowed = _NAMES[wanted.target], fields.allowed(_TARGET)
        if wanted.target is BootTarget.CD and allowed and vendor_of(system.text("Manufacturer")) == "supermicro":
            names = ("UsbCd", "Cd")  # Its virtual drive is a USB one.
        offered = [name for name in names if name in allowed] if allowed else list(names)

        uefi = shown.uefi if wanted.uefi is None or shown.uefi is None else wanted.uefi
        mode = None if uefi is None else "UEFI" if uefi else "Legacy"
        if mode and uefi != shown.uefi and mode not in (fields.allowed(_MODE) or [mode]):
            raise Unsupported(f"BMC {self._client.bmc.name} does not offer {mode} boot; change spec.bootMode")
        if uefi == shown.uefi and vendor_of(system.text("Manufacturer")) == "dell":
            mode = None  # Even unchanged, it makes a BIOS job, which holds up others and costs a second self-test.

        forms: list[tuple[str | None, str | None]]
        if wanted.target is BootTarget.NONE:
            forms = [("None", "Disabled")] if "None" in offered else []
            forms += [(None, "Disabled")] if forms or "Disabled" in fields.allowed(_ENABLED) else []
            forms += [("Hdd", "Once")] if "Hdd" in offered else [(None, "Disabled")]
        elif offered and fields and (not wanted.http_url or _URI in fields):
            spans = ("Continuous", "Once", None) if wanted.persistent else ("Once", None)
            forms = [(offered[0], span) for span in spans]
        else:
            raise Unsupported(
                f"BMC {self._client.bmc.name} cannot boot this system from {wanted.target.value}; choose another "
                "driver in spec.bmc.address"
            )
        return list(dict.fromkeys(_Request(*form, each) for form in forms for each in (mode, None)))

    async def _send_first_accepted(
        self, system: Doc, settings: Doc, requests: list[_Request], wanted: Boot
    ) -> _Request:
        refusals = []
        for request in requests:
            try:
                reply = await self._send(system, settings, request, wanted)
            except Denied:
                raise
            except Standing as refusal:
                refusals.append(refusal)
                continue
            if not (reply and reply.partial) or request is requests[-1]:
                return request
            system, settings, shown = await self._read_back(system)
            if shown.target is wanted.target and shown.persistent >= (request.enabled == "Continuous"):
                return request
        raise refusals[0]

    async def _send(self, system: Doc, settings: Doc, request: _Request, wanted: Boot) -> Reply | None:
        from sushy import BootSource
        from sushy.resources.system.system import System

        from metalshard.worker.redfish.bridge import run_sushy

        # sushy puts each field where it lives. It is shown no more than that takes, since it trips over
        # unrelated oddities, and the target has been chosen already.
        view: dict[str, Any] = {
            "Id": "system",
            "Boot": {
                key: system["Boot"].text(key) or None
                for key in (_TARGET, _ENABLED, _MODE, _URI)
                if key in system["Boot"]
            },
        }
        if settings["Boot"]:
            view["@Redfish.Settings"] = {"SettingsObject": {"@odata.id": settings.path}}

        def call(connector: Any) -> None:
            System(connector, system.path).set_system_boot_options(
                request.target and BootSource(request.target), request.enabled, request.mode, wanted.http_url or None
            )

        _, reply = await run_sushy(self._client, call, Doc(view, system.path, system.etag), settings)
        if request.mode and reply:
            self._staged.note(_MODE, _UEFI[request.mode], reply, self._client.bmc.vendor)
        return reply

    def _not_taken(self, wanted: Boot) -> Exception:
        return self._client.passing(
            f"accepted the boot override ({wanted.target.value}) but does not show it; it will be set again", "PATCH"
        )
