"""SimpleUpdate. Nothing is fetched: an image's name says what it holds, as `bios-2.0.bin` or `nic-ID-2.0.bin`.

Any other name makes a task that fails. The BIOS and NICs change version at the next start, and the BMC restarts.
"""

import asyncio
import re

from metalshard.bench.sim.generic import CHASSIS, PARTS, Tree
from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.messages import Json, Refusal, Reply, Request
from metalshard.bench.sim.model import ROOT, link
from metalshard.bench.sim.routes import EQUIPMENT, route

_TASKS = f"{ROOT}/TaskService/Tasks"
_IMAGE = re.compile(r".*/(?:(?P<kind>bios|bmc)|nic-(?P<nic>.+))-(?P<version>[\w.]+)\.bin(\?.*)?")


def _add_updates(tree: Tree) -> None:
    action = {
        "target": f"{ROOT}/UpdateService/Actions/UpdateService.SimpleUpdate",
        "TransferProtocol@Redfish.AllowableValues": ["HTTP", "HTTPS"],
    }
    actions = {"#UpdateService.SimpleUpdate": action}
    tree[ROOT]["UpdateService"] = tree.add(f"{ROOT}/UpdateService", "UpdateService.v1_11_0", Actions=actions)
    tasks = tree.collection(_TASKS, "Task")
    tree[ROOT]["Tasks"] = tree.add(f"{ROOT}/TaskService", "TaskService.v1_2_0", Tasks=tasks)
    tree[CHASSIS]["NetworkAdapters"] = tree.collection(f"{CHASSIS}/NetworkAdapters", "NetworkAdapter")
    controllers = [{"FirmwarePackageVersion": "1.0.0"}]
    tree.add(f"{CHASSIS}/NetworkAdapters/NIC1", "NetworkAdapter.v1_9_0", Controllers=controllers)


@route("POST", "#UpdateService.SimpleUpdate")
def simple_update(request: Request, path: str) -> Reply:
    machine, url = request.machine, request.json().get("ImageURI")
    if not isinstance(url, str):
        raise Refusal(400, "ActionParameterMissing", "SimpleUpdate", "ImageURI")
    name = f"Update{len(machine.writes)}"
    task = {"@odata.id": f"{_TASKS}/{name}", "@odata.type": "#Task.v1_5_1.Task", "Id": name, "TaskState": "Running"}
    machine.documents[f"{_TASKS}/{name}"] = task
    if machine.document(_TASKS):
        machine.edit(_TASKS)["Members"].append({"@odata.id": task["@odata.id"]})
    machine.fleet.spawn(_flash(machine, task, _IMAGE.fullmatch(url)))
    return Reply(202, headers={"Location": f"{_TASKS}/{name}"}, effect="flash")


async def _flash(machine: Machine, task: Json, image: re.Match[str] | None) -> None:
    quirks = machine.quirks
    while quirks.holds_flashes:  # noqa: ASYNC110 (quirks are plain fields, set from any thread)
        await asyncio.sleep(0.02)
    if image is None:
        failed = {"MessageId": "Update.1.0.VerificationFailed"}
        task |= {"TaskState": "Exception", "TaskStatus": "Critical", "Messages": [failed]}
    else:
        task |= {"TaskState": "Completed", "TaskStatus": "OK"}
    if quirks.tasks_vanish or (image and image["kind"] == "bmc"):
        machine.documents[task["@odata.id"]] = None
    if image and image["kind"] == "bmc":
        await _restart_bmc(machine, image["version"])
    elif image:
        machine.state.setdefault("staged firmware", []).append(image)


async def _restart_bmc(machine: Machine, version: str) -> None:
    machine.quirks.dead = "refuses"
    machine.sessions.clear()
    machine.state.pop("bios pending", None)
    machine.edit(link(machine.model.documents[machine.model.system]["Links"]["ManagedBy"][0]))["FirmwareVersion"] = (
        version
    )
    await asyncio.sleep(machine.quirks.bmc_restart_seconds)
    machine.quirks.dead = ""


def _activate(machine: Machine) -> None:
    for image in machine.state.pop("staged firmware", ()):
        if image["kind"]:
            machine.edit(machine.model.system)["BiosVersion"] = image["version"]
        for path in machine.model.of_kind("NetworkAdapter"):
            if machine.model.documents[path]["Id"] == image["nic"]:
                machine.edit(path)["Controllers"][0]["FirmwarePackageVersion"] = image["version"]


PARTS.append(_add_updates)
EQUIPMENT.append(lambda machine: machine.on_boot.append(_activate))
