"""iDRAC's first boot device, set by an attribute or by importing a configuration."""

import re

from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.messages import Json, Refusal, Reply, Request
from metalshard.bench.sim.model import ROOT
from metalshard.bench.sim.routes import route, view

_DEVICE, _ONCE = "ServerBoot.1.FirstBootDevice", "ServerBoot.1.BootOnce"


@view("DellAttributes")
def show_attributes(machine: Machine, path: str, document: Json) -> Json:
    if not machine.oem_boot or _DEVICE not in document["Attributes"]:
        return document
    chosen = {_DEVICE: "VCD-DVD", _ONCE: "Enabled" if machine.oem_boot == "Once" else "Disabled"}
    return document | {"Attributes": document["Attributes"] | chosen}


@route("PATCH", "DellAttributes")
def set_attributes(request: Request, path: str) -> Reply:
    return Reply(200, {}, effect=_choose(request.machine, request.json().get("Attributes", {})))


@route("POST", "#OemManager.ImportSystemConfiguration")
def import_configuration(request: Request, path: str) -> Reply:
    pairs = re.findall(r'<Attribute Name="([^"]+)">([^<]*)<', str(request.json().get("ImportBuffer")))
    effect = _choose(request.machine, {name.replace("#", "."): value for name, value in pairs})
    job = f"JID_{len(request.machine.writes):012}"
    task = f"{ROOT}/TaskService/Tasks/{job}"
    done = {"@odata.type": "#Task.v1_5_1.Task", "Name": "Import", "TaskState": "Completed", "TaskStatus": "OK"}
    request.machine.documents[task] = done | {"@odata.id": task, "Id": job}
    return Reply(202, headers={"Location": task}, effect=effect)


def _choose(machine: Machine, attributes: Json) -> str:
    if _DEVICE not in attributes:
        raise Refusal(400, "PropertyMissing", _DEVICE)
    if attributes[_DEVICE] != "VCD-DVD":
        machine.oem_boot = ""
    else:
        machine.oem_boot = "Continuous" if attributes.get(_ONCE) == "Disabled" else "Once"
    return f"first boot device {attributes[_DEVICE]}"
