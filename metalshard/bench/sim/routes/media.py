"""Virtual media, by actions or by PATCH. No image is downloaded."""

import time

from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.messages import Json, Refusal, Reply, Request
from metalshard.bench.sim.routes import route, view

_INSERT, _EJECT = "#VirtualMedia.InsertMedia", "#VirtualMedia.EjectMedia"


@view("VirtualMedia")
def show_slot(machine: Machine, path: str, document: Json) -> Json:
    image = machine.media.get(document["Id"])
    if image is None:
        emptied = {"Image": None, "ImageName": None, "Inserted": False, "ConnectedVia": "NotConnected"}
        return document | emptied if document.get("Inserted") else document
    shown = document | {"Image": image, "ImageName": image.rpartition("/")[2], "Inserted": True, "ConnectedVia": "URI"}
    if _INSERT in document.get("Actions", {}):  # Some BMCs offer to eject only while there is something to eject.
        shown["Actions"] = {_EJECT: {"target": f"{path}/Actions/{_EJECT[1:]}"}} | document["Actions"]
    return shown


@route("POST", _INSERT)
def insert(request: Request, path: str) -> Reply:
    machine, quirks, body = request.machine, request.machine.quirks, request.json()
    slot = machine.model.slots[path]["Id"]
    for name in ("Image", *quirks.insert_requires):
        if not body.get(name):
            raise Refusal(400, "ActionParameterMissing", _INSERT[1:], name)
    for name in quirks.insert_refuses:
        if name in body:
            raise Refusal(400, "ActionParameterUnknown", _INSERT[1:], name)
    if time.time() < machine.ejected_at + quirks.insert_after_eject_seconds:
        raise Refusal(500, "InternalError")
    if slot in machine.media:
        raise Refusal(409, "ResourceInUse")
    if quirks.ignores_writes:
        return Reply()
    if quirks.mount_seconds:
        machine.fleet.loop.call_later(quirks.mount_seconds, machine.media.update, {slot: str(body["Image"])})
        return Reply(202, effect=f"insert {slot}")
    machine.media[slot] = str(body["Image"])
    return Reply(effect=f"insert {slot}")


@route("POST", _EJECT)
def eject(request: Request, path: str) -> Reply:
    machine, quirks = request.machine, request.machine.quirks
    slot = machine.model.slots[path]["Id"]
    if quirks.eject_needs_body and not request.body:
        raise Refusal(415, "UnsupportedMediaType")
    if slot not in machine.media and quirks.eject_empty_fails:
        raise Refusal(500, "IDRAC.2.8.VRM0009")
    if slot not in machine.media or quirks.ignores_writes:
        return Reply()
    image, machine.ejected_at = machine.media.pop(slot), time.time()
    in_use = machine.power != "Off" and machine.booted and machine.booted.url == image
    return Reply(effect=f"eject {slot}" + (" while running from it" if in_use else ""))


@route("PATCH", "VirtualMedia")
def patch_slot(request: Request, path: str) -> Reply:
    slot, body = request.machine.model.slots[path], request.json()
    if _INSERT in slot.get("Actions", {}) or slot["Id"].startswith(("RDOC", "Remote")):
        raise Refusal(405, "OperationNotAllowed")
    return insert(request, path) if body.get("Image") and body.get("Inserted", True) else eject(request, path)
