"""Firmware versions, SimpleUpdate and its tasks. One request at a time.

sushy's call is not used: it reads the task after the POST, and a failure there would look like an update not sent.
"""

from urllib.parse import urlsplit

from metalshard.worker.faults import Passing, Unsupported
from metalshard.worker.firmware.values import BIOS, BMC, NIC, Installed, Progress, Route, Task
from metalshard.worker.redfish.client import Client
from metalshard.worker.redfish.documents import Doc, canonical, local_path
from metalshard.worker.redfish.login import ROOT
from metalshard.worker.redfish.machine import Machine
from metalshard.worker.redfish.systems import RESET, SYSTEMS, stated

MAX_ADAPTERS = 64
NEWEST_TASKS = 16

_FAILED = ("Exception", "Killed", "Cancelled", "Failed", "CompletedWithErrors")
_ENDED = ("Completed", "Scheduled")
# A task that waits for a boot may go on calling itself running. The last is iDRAC's "successfully scheduled".
_AWAITS_BOOT = ("AwaitToActivate", "AwaitToUpdate", "AwaitingActivation", "ResetRequired", "JCP001")


async def read_installed(machine: Machine, *, versions_only: bool = False) -> Installed:
    client = machine.client
    with client.operation():
        parts = await _components(client, await machine.document())
        versions = {name: version for name, (version, _) in parts.items()}
        if versions_only:
            return Installed(versions, ())
        action = await _simple_update(client)
        protocols = await _allowed(client, action, "TransferProtocol")
    return Installed(versions, tuple(map(str.lower, protocols)) if action else None)


async def read_version(machine: Machine, component: str) -> str:
    with machine.client.operation():
        parts = await _components(machine.client, await machine.document(), component)
    return parts.get(component, ("", ""))[0]


async def read_route(machine: Machine, component: str) -> Route:
    client = machine.client
    with client.operation():
        parts = await _components(client, await machine.document(), component)
        action = await _simple_update(client)
        if not action or component not in parts:
            raise Unsupported(f"BMC {client.bmc.name} cannot update {component} from a URL")
        target, times = parts[component][1], action["@Redfish.OperationApplyTimeSupport"].texts("SupportedValues")
        needs_target = await _needs_target(machine, action, component, target)
    return Route(action.href("target"), target, needs_target, on_reset=component != BMC and "OnReset" in times)


async def send_update(machine: Machine, route: Route, url: str) -> str:
    """Return the path of the task, if the BMC names one. Nothing is asked of the BMC once it has accepted."""
    client = machine.client
    body: dict[str, object] = {"ImageURI": url, "TransferProtocol": urlsplit(url).scheme.upper()}
    if route.on_reset:
        body["@Redfish.OperationApplyTime"] = "OnReset"
    if route.needs_target:
        body["Targets"] = [route.target]
    with client.operation():
        while (reply := await client.request("POST", route.action, body)).status == 400:
            if b"Targets" in reply.body and "Targets" not in body:
                body["Targets"] = [route.target]
            elif b"TransferProtocol" in reply.body and "TransferProtocol" in body:
                del body["TransferProtocol"]
            else:
                break
        task = client.check(reply).parse() or Doc()
    return ("TaskState" in task and task.href()) or local_path(reply.headers.get("Location", ""))


async def read_task(machine: Machine, path: str) -> Task:
    """Follow an update. With no path, as when its answer was lost, any task that is running may be the one."""
    client = machine.client
    with client.operation():
        if not path:
            return await _any_task(client)
        reply = await client.request("GET", path)
        if reply.status in (404, 410):
            return _task(await _job(client, await machine.document(), path), path)
        if not reply.ok and (issubclass(reply.remedy()[0], Passing) or reply.status in (401, 403)):
            raise client.fault(reply)
        task = await _outcome(client, reply.parse() or Doc(), path)
    if task.progress is not Progress.UNKNOWN or task.path != path:
        return task
    # A task monitor answers as the request itself would have, once there is an outcome.
    progress = Progress.RUNNING if reply.status == 202 else Progress.ENDED if reply.ok else Progress.FAILED
    return Task(progress, path, _ids(reply.messages()))


async def _any_task(client: Client) -> Task:
    service = await client.find((await client.find(ROOT)).link("Tasks"))
    members = (await client.members(await client.find(service.link("Tasks"))))[-NEWEST_TASKS:]
    seen = {(await _outcome(client, await client.find(each.path), "")).progress for each in members}
    return Task(next((each for each in (Progress.RUNNING, Progress.QUEUED) if each in seen), Progress.UNKNOWN))


async def _outcome(client: Client, doc: Doc, path: str) -> Task:
    """Judge a task, or the job that it has handed its work to."""
    handed = (each for each in doc.docs("Messages") if each.text("MessageId").endswith("OperationTransitionedToJob"))
    if job_path := next((local_path(argument) for each in handed for argument in each.texts("MessageArgs")), ""):
        doc, path = await client.find(job_path), job_path
    return _task(doc, path)


def _task(doc: Doc, path: str) -> Task:
    state = doc.text("TaskState") or doc.text("JobState")
    messages = doc.docs("Messages") or [doc]
    if not state:
        progress = Progress.UNKNOWN
    elif state in _FAILED or (state == "Completed" and "Critical" in (doc.text("TaskStatus"), doc.text("JobStatus"))):
        progress = Progress.FAILED
    elif state in _ENDED or messages[-1].text("MessageId").endswith(_AWAITS_BOOT):
        progress = Progress.ENDED
    else:
        progress = Progress.QUEUED if state == "Pending" else Progress.RUNNING
    return Task(progress, path, _ids(messages[-3:]))


def _ids(messages: list[Doc]) -> str:
    return ", ".join(dict.fromkeys(filter(None, (message.text("MessageId", 80) for message in messages))))


async def _job(client: Client, system: Doc, task_path: str) -> Doc:
    """Look for the job that outlives a task, and has its ID."""
    name = task_path.rstrip("/").rpartition("/")[2]
    managers = [f"{manager.rstrip('/')}/Jobs" for manager in _managers(system)[:1]]
    for jobs in (f"{ROOT}JobService/Jobs", *managers):
        if job := await client.find(f"{jobs}/{name}"):
            return job
    return Doc()


def _managers(system: Doc) -> list[str]:
    return system["Links"].links("ManagedBy") or system["Links"].links("Managers")


async def _components(client: Client, system: Doc, only: str = "") -> dict[str, tuple[str, str]]:
    """Return the version and path of each component that has a version, sparing the requests for unwanted kinds."""
    found = {BIOS: (system.text("BiosVersion"), system.path)}
    if only in ("", BMC):
        for path in _managers(system)[:1]:
            found[BMC] = ((await client.find(path)).text("FirmwareVersion"), path)
    if only not in (BIOS, BMC):
        for path in system["Links"].links("Chassis")[:1]:
            adapters = await client.find((await client.find(path)).link("NetworkAdapters"))
            for member in (await client.members(adapters))[:MAX_ADAPTERS]:
                adapter = await client.find(member.path)
                versions = (stated(each, "FirmwarePackageVersion") for each in adapter.docs("Controllers"))
                found[NIC + adapter.text("Id")] = (next(filter(None, versions), ""), member.path)
    return {name: part for name, part in found.items() if part[0] and name != NIC}


async def _simple_update(client: Client) -> Doc:
    service = await client.find((await client.find(ROOT)).link("UpdateService"))
    action = service["Actions"]["#UpdateService.SimpleUpdate"]
    return action if action.href("target") and service.flag("ServiceEnabled") is not False else Doc()


async def _allowed(client: Client, action: Doc, parameter: str) -> list[str]:
    if listed := action.allowed(parameter):
        return listed
    parameters = (await client.find(action.href("@Redfish.ActionInfo"))).docs("Parameters")
    return next((each.texts("AllowableValues") for each in parameters if each.text("Name") == parameter), [])


async def _needs_target(machine: Machine, action: Doc, component: str, target: str) -> bool:
    """Most BMCs tell by the image, and some refuse a target. With several hosts, none would mean all."""
    client = machine.client
    if canonical(target) in map(canonical, await _allowed(client, action, "Targets")):
        return True
    page = await client.find(SYSTEMS)
    members = await client.members(page)
    if not page or len(members) < page.number("Members@odata.count"):
        return True  # What cannot be read may be a host.
    for member in members if len(members) > 1 else ():
        if canonical(member.path) != canonical(machine.path):
            other = await client.find(member.path)
            same_bmc = component == BMC and canonical(target) in map(canonical, _managers(other))
            if not other or (other.action(RESET) and not same_bmc):  # A GPU tray has no reset.
                return True
    return False
