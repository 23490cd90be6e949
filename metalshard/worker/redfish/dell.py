"""Booting an iDRAC's virtual CD where Redfish's `Cd` means the physical drive.

sushy's call for this is not used: it sleeps between tries, and reboots the machine when a job is pending.
"""

import re
from xml.sax.saxutils import quoteattr

from metalshard.worker.faults import Busy, Unsupported
from metalshard.worker.redfish.client import Client
from metalshard.worker.redfish.documents import Doc, local_path
from metalshard.worker.redfish.staged import Staged

_DEVICE = "ServerBoot.1.FirstBootDevice"
_ONCE = "ServerBoot.1.BootOnce"
_VIRTUAL_CD = "VCD-DVD"
_JOB_SECONDS = 5.0


def standard_route_works(model: str, firmware: str) -> bool:
    """True of iDRAC 9 (server generations 14 to 16) from 6.00. iDRAC 10 numbers its versions from 1 again."""
    generation, major = re.match(r"[0-9]+(?=G)", model), re.match(r"[0-9]+", firmware)
    if generation is None or major is None:
        return generation is None
    return 14 <= int(generation[0]) <= 16 and int(major[0]) >= 6


class FirstBootDevice:
    """The iDRAC's own setting: an attribute where it has those, else set by importing a configuration profile."""

    def __init__(self, client: Client, manager: Doc, staged: Staged) -> None:
        self._client = client
        self._staged = staged
        self._manager_id = manager.text("Id")
        linked = manager["Links"]["Oem"]["Dell"].links("DellAttributes")
        own = (path for path in linked if path.rstrip("/").endswith(f"/{self._manager_id}"))
        self._attributes_path = next(own, f"{manager.path.rstrip('/')}/Attributes")
        actions = manager["Actions"]["Oem"]
        imports = (actions[name].href("target") for name in actions if name.endswith(".ImportSystemConfiguration"))
        self._import_path = next(imports, "")
        self._job: tuple[str, bool] | None = None
        self._imported_at_start: int | None = None

    async def read(self) -> tuple[bool, bool]:
        """Return whether the next start is from the virtual CD, and whether later ones are too."""
        return self._state(await self._client.find(self._attributes_path))

    async def set(self, *, virtual_cd: bool, persistent: bool) -> None:
        resource = await self._client.find(self._attributes_path)
        device = _VIRTUAL_CD if virtual_cd else "Normal"
        if _DEVICE in resource["Attributes"]:
            if self._state(resource) != (virtual_cd, virtual_cd and persistent):
                once = "Disabled" if virtual_cd and persistent else "Enabled"
                await self._client.patch(resource, {"Attributes": {_DEVICE: device, _ONCE: once}})
            return
        await self._finish_job()
        if self._state(resource)[0] != virtual_cd:
            await self._import(device)
            await self._finish_job()

    def _state(self, resource: Doc) -> tuple[bool, bool]:
        attributes = resource["Attributes"]
        if _DEVICE not in attributes:
            return self._imported_at_start == self._staged.starts, False
        virtual_cd = attributes.text(_DEVICE) == _VIRTUAL_CD
        return virtual_cd, virtual_cd and attributes.text(_ONCE) == "Disabled"

    async def _import(self, device: str) -> None:
        if not self._import_path:
            raise Unsupported(f"BMC {self._client.bmc.name} cannot be told to boot its virtual CD; update the iDRAC")
        # Always for one start: this setting cannot be read, so a lasting one could be left behind unseen.
        profile = (
            f"<SystemConfiguration><Component FQDD={quoteattr(self._manager_id)}>"
            '<Attribute Name="ServerBoot.1#BootOnce">Enabled</Attribute>'
            f'<Attribute Name="ServerBoot.1#FirstBootDevice">{device}</Attribute>'
            "</Component></SystemConfiguration>"
        )
        body = {"ShareParameters": {"Target": "ALL"}, "ImportBuffer": profile}
        reply = await self._client.post(self._import_path, body)
        self._job = (local_path(reply.headers.get("Location", "")), device == _VIRTUAL_CD)

    async def _finish_job(self) -> None:
        if self._job is None:
            return
        path, virtual_cd = self._job
        task = await self._client.find(path)
        state = task.text("TaskState") or task.text("JobState")
        if state in ("New", "Starting", "Running", "Pending", "Scheduled"):
            raise Busy(f"BMC {self._client.bmc.name} is still setting its first boot device", retry_after=_JOB_SECONDS)
        self._job = None
        if path and (state != "Completed" or task.text("TaskStatus") == "Critical"):
            raise self._client.passing("did not complete the job that sets its first boot device; see its log", "POST")
        self._imported_at_start = self._staged.starts if virtual_cd else None
