"""Virtual media. The slot's state afterwards decides whether a write worked, whatever its reply said.

sushy's calls are not used: its eject hides failures, and its insert resends after a 5xx, gives up silently, and
learns of a missing parameter from only some of the messages that name one.
"""

import re
from collections.abc import Callable
from time import monotonic
from urllib.parse import unquote

from metalshard.worker.faults import Fault, Passing, Standing
from metalshard.worker.machine import Slot
from metalshard.worker.redfish.client import Client
from metalshard.worker.redfish.documents import MAX_URL, Doc
from metalshard.worker.redfish.replies import Reply

MOUNT_SECONDS = 60
"""How long an accepted insert has to show before it is sent again."""

_INSERT = "VirtualMedia.InsertMedia"
_EJECT = "VirtualMedia.EjectMedia"
_SCHEME_AND_USER = re.compile(r"^(?:\w+:)?//(?:[^/]*@)?")


def _image(slot: Doc) -> str:
    named = (slot.text(key, MAX_URL) for key in ("Image", "ImageName"))
    image = next((name for name in named if name and name != "None"), "")
    inserted = slot.flag("Inserted")
    return image if inserted is None else (image or "unnamed image") if inserted else ""


def _takes_iso(slot: Doc) -> bool:
    name, types = slot.text("Id").upper(), slot.texts("MediaTypes")
    if not any(kind in (types or name) for kind in ("CD", "DVD")):
        return False
    if slot.action(_INSERT):
        return True
    # Lenovo's RDOC and Remote slots take uploads, as do OpenBMC's that can only eject.
    return not name.startswith(("RDOC", "REMOTE")) and bool(_image(slot) or not slot.action(_EJECT))


def _abbreviates(shown: str, url: str) -> bool:
    """BMCs show an image's URL without its scheme, user or query, or as its file name alone."""
    short, full = (_SCHEME_AND_USER.sub("", unquote(each)) for each in (shown, url))
    location = full.partition("?")[0]
    return short in (full, location, location.rpartition("/")[2])


class Media:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._paths: list[str] = []
        self._sent: dict[str, str] = {}
        self._mounting_until: dict[str, float] = {}

    async def discover(self, system: Doc) -> tuple[Slot, ...]:
        """A manager's slots count only where the system has none: else they are the same drives again."""
        slots = await self._usable(system)
        if not slots:
            links = system["Links"]
            for manager in await self._client.find_all(links.links("ManagedBy") or links.links("Managers")):
                slots += await self._usable(manager)
        slots.sort(key=lambda slot: "CD" not in (slot.texts("MediaTypes") or ["CD"]))
        by_path = {slot.path.rstrip("/"): slot for slot in slots}
        self._paths = [slot.path for slot in by_path.values()]
        return tuple(map(self._slot, by_path.values()))

    async def reread(self) -> tuple[Slot, ...]:
        """Read the slots found earlier. Nothing is returned unless all are still there."""
        slots = await self._client.find_all(self._paths)
        return tuple(map(self._slot, slots)) if len(slots) == len(self._paths) else ()

    async def insert(self, path: str, url: str) -> None:
        slot = await self._client.get(path)
        if self._slot(slot).image == url:
            return
        if _image(slot):
            slot = await self._eject(slot)
        key = path.rstrip("/")
        if self._sent.get(key) == url and monotonic() < self._mounting_until.get(key, 0):
            raise self._not_shown("insertion")
        self._sent[key], self._mounting_until[key] = url, 0
        reply = await self._send_insert(slot, url)
        if reply.ok:
            self._mounting_until[key] = monotonic() + MOUNT_SECONDS
        await self._confirm(slot, reply, "insertion", lambda now: self._slot(now).image == url)

    async def eject(self, path: str) -> None:
        slot = await self._client.get(path)
        if _image(slot):
            await self._eject(slot)

    async def _usable(self, owner: Doc) -> list[Doc]:
        return [slot for slot in await self._client.collection(owner.link("VirtualMedia")) if _takes_iso(slot)]

    def _slot(self, slot: Doc) -> Slot:
        path, image = slot.path.rstrip("/"), _image(slot)
        if image:
            self._mounting_until.pop(path, None)
        sent = self._sent.get(path, "")
        return Slot(path, sent if image and sent and _abbreviates(image, sent) else image)

    async def _send_insert(self, slot: Doc, url: str) -> Reply:
        """Start with the least, since some BMCs refuse more, and add what each refusal names."""
        target = slot.action(_INSERT)
        body: dict[str, object] = {"Image": url} if target else {"Image": url, "Inserted": True}
        login = {"UserName": "none", "Password": "none"}
        extras: dict[str, dict[str, object]] = {
            "TransferProtocolType": {"TransferProtocolType": url.partition(":")[0].upper()},
            "TransferMethod": {"TransferMethod": "Stream"},
            "UserName": {**login},
            "Password": {**login},
            "WriteProtected": {"WriteProtected": True},
            "Inserted": {"Inserted": True},
        }
        while True:
            reply = await (self._client.request("POST", target, body) if target else self._client.try_patch(slot, body))
            named = [name for name in extras if name not in body and not reply.ok and reply.mentions(name)]
            if not named or not issubclass(reply.remedy()[0], Standing):
                return reply
            body = body | extras[named[0]]

    async def _eject(self, slot: Doc) -> Doc:
        if target := slot.action(_EJECT):
            reply = await self._client.request("POST", target, {})
        else:
            reply = await self._client.try_patch(slot, {"Image": None, "Inserted": False})
        slot = await self._confirm(slot, reply, "ejection", lambda now: not _image(now))
        self._sent.pop(slot.path.rstrip("/"), None)
        return slot

    async def _confirm(self, slot: Doc, reply: Reply, what: str, done: Callable[[Doc], bool]) -> Doc:
        try:
            slot = await self._client.get(slot.path)
        except Fault:
            self._client.check(reply)
            raise
        # An answer that does not state the slot's content is no proof that it is empty.
        if ("Inserted" in slot or "Image" in slot) and done(slot):
            return slot
        self._client.check(reply)
        raise self._not_shown(what)

    def _not_shown(self, what: str) -> Passing:
        return self._client.passing(
            f"accepted the {what} of virtual media but does not show it; check that the BMC can reach the image", "POST"
        )
