"""BIOS attributes, registries and updates on recorded machines, and on sushy-tools."""

import asyncio
import threading
import uuid

import pytest
from sushy_tools.emulator import main as emulator
from sushy_tools.emulator.resources.systems.fakedriver import FakeDriver
from werkzeug.serving import make_server

from metalshard.bench.sim.messages import Refusal, Reply
from metalshard.bench.sim.routes.bios import attributes
from metalshard.crds.address import parse_address
from metalshard.worker.faults import Passing, Standing
from metalshard.worker.firmware.values import Progress
from metalshard.worker.machine import Access
from metalshard.worker.redfish.bios import Registries, read_bios, stage_settings
from metalshard.worker.redfish.updates import read_installed, read_route, read_task, read_version, send_update

REGISTRY = "/redfish/v1/RegistryStore/BiosAttributeRegistry.v1_0_0"

# Whether it has a registry, can stage settings, and takes updates; and the BIOS version.
RECORDED = {
    "dell-r750-idrac9": (True, True, True, "1.8.2"),
    "hpe-dl385-gen10plus-ilo5": (True, True, True, "A42 v2.60 (08/11/2022)"),
    "hpe-dl380a-gen11-ilo6": (True, True, True, "U58 v2.44 (01/17/2025)"),
    "lenovo-sr670v2-xcc": (True, True, True, "U8E122J"),
    "supermicro-sys821ge-x13": (True, True, True, "1.4"),
    "nvidia-dgx-h100-ami": (True, True, True, "1.1.3"),
    "nvidia-gb200-openbmc": (True, True, False, None),
    "gigabyte-h262-megarac": (True, False, True, "C27"),
    "dmtf-rackmount1": (False, True, True, "P79 v1.45 (12/06/2017)"),
    "supermicro-x10sdv": (False, False, False, "1.2"),
    "openbmc-stock": (False, False, False, None),
}


async def update(machine, component, url):
    return await send_update(machine, await read_route(machine, component), url)


@pytest.mark.parametrize(("name", "expected"), RECORDED.items(), ids=RECORDED)
async def test_recorded_machines(fleet, reach, dump, name, expected):
    machine = reach(fleet.add(dump(name)))
    bios, installed = await read_bios(machine, Registries(), "a"), await read_installed(machine)

    typed = any(limits.attribute_type for limits in bios.registry.schema.values())
    assert (typed, bios.writable, installed.protocols is not None, installed.versions.get("bios")) == expected
    assert not [each for each in (*bios.values, *bios.registry.schema) if "password" in each.lower()]
    choices = {each: bios.registry.schema[each].allowable_values for each in bios.values.keys() & bios.registry.schema}
    strays = [each for each, allowed in choices.items() if allowed and bios.values[each] not in allowed]
    assert len(strays) <= len(choices) // 50


async def test_an_attribute_that_other_settings_unlock_is_not_read_only(fleet, reach, dump):
    schema = (await read_bios(reach(fleet.add(dump("dell-r750-idrac9"))), Registries(), "a")).registry.schema
    assert (schema["PxeDev2Interface"].read_only, schema["SystemModelName"].read_only) == (False, True)


def downloads(fleet):
    return sum(request.path == REGISTRY for sim in fleet.machines for request in sim.requests)


async def test_a_registry_is_fetched_once_for_each_version_and_scope(fleet, reach):
    registries, sims = Registries(), [fleet.add() for _ in range(4)]
    await asyncio.gather(*(read_bios(reach(sim), registries, "a") for sim in sims))
    assert downloads(fleet) == 1

    sims[0].edit(sims[0].model.system)["BiosVersion"] = "2.0"
    await read_bios(reach(sims[0]), registries, "a")
    assert downloads(fleet) == 2


async def test_a_false_registry_does_not_reach_another_scope(fleet, reach):
    registries, liar, honest = Registries(), fleet.add(), fleet.add()
    for entry in liar.edit(REGISTRY)["RegistryEntries"]["Attributes"]:
        entry["Type"] = "String"

    assert "DriveKey" in (await read_bios(reach(liar), registries, "a")).values
    assert "DriveKey" not in (await read_bios(reach(honest), registries, "b")).values


async def test_a_failed_download_publishes_nothing_and_is_not_remembered(fleet, reach):
    registries, sim = Registries(), fleet.add()
    sim.fail("GET", "RegistryStore", 500)
    machine = reach(sim)
    with pytest.raises(Passing):
        await read_bios(machine, registries, "a")
    assert "DriveKey" not in (await read_bios(machine, registries, "a")).values


async def test_a_refusal_to_stage_again_what_is_staged_is_no_fault(fleet, reach):
    sim = fleet.add()
    machine = reach(sim)
    await stage_settings(machine, {"BootDelay": 9})
    sim.fail("PATCH", "Bios", 400, "IDRAC.2.8.SYS011")
    await stage_settings(machine, {"BootDelay": 9})
    sim.set_power(True)
    assert attributes(sim)["BootDelay"] == 9


async def test_settings_that_contradict_each_other_are_not_tried_for_ever(fleet, reach):
    sim = fleet.add()
    sim.fail("PATCH", "Bios", 409, "PropertyValueConflict")
    with pytest.raises(Standing):
        await stage_settings(reach(sim), {"BootDelay": 9})


async def test_idrac_is_told_not_to_restart_the_machine(fleet, reach, dump):
    sim = fleet.add(dump("dell-r750-idrac9"))
    await update(reach(sim), "bios", "https://images.example/bios-2.bin")
    assert sim.writes[-1].body == {
        "ImageURI": "https://images.example/bios-2.bin",
        "TransferProtocol": "HTTPS",
        "@Redfish.OperationApplyTime": "OnReset",
    }


@pytest.mark.parametrize(("other", "targeted"), [("a GPU tray", False), ("a host", True), ("unreadable", True)])
async def test_an_update_names_its_system_only_beside_another_host(fleet, reach, dump, other, targeted):
    sim, tray = fleet.add(dump("nvidia-dgx-h100-ami")), "/redfish/v1/Systems/HGX_Baseboard_0"
    if other == "a host":
        sim.edit(tray)["Actions"] = {"#ComputerSystem.Reset": {"target": f"{tray}/Actions/ComputerSystem.Reset"}}
    elif other == "unreadable":
        sim.documents[tray] = None
    await update(reach(sim), "bios", "https://images.example/bios-2.bin")
    assert sim.writes[-1].body.get("Targets") == ([sim.model.system] if targeted else None)


async def test_a_bmc_that_may_hide_other_hosts_is_given_a_target(fleet, reach):
    sim = fleet.add()
    sim.edit("/redfish/v1/Systems")["Members@odata.count"] = 2
    await update(reach(sim), "bios", "https://images.example/bios-2.bin")
    assert sim.writes[-1].body["Targets"] == [sim.model.system]


async def test_an_update_goes_without_the_parameter_that_the_bmc_does_not_know(fleet, reach):
    def refuse(request):
        if b"TransferProtocol" in request.body:
            raise Refusal(400, "ActionParameterNotSupported", "TransferProtocol", "SimpleUpdate")

    sim = fleet.add()
    sim.interceptors.append(refuse)
    await update(reach(sim), "bios", "https://images.example/bios-2.bin")
    assert [write.body for write in sim.writes if write.effect] == [{"ImageURI": "https://images.example/bios-2.bin"}]


async def test_a_running_task_is_found_without_its_path(fleet, reach):
    sim = fleet.add(holds_flashes=True)
    machine = reach(sim)
    assert (await read_task(machine, "")).progress is Progress.UNKNOWN
    await update(machine, "bios", "https://images.example/bios-2.bin")
    assert (await read_task(machine, "")).progress is Progress.RUNNING


JOB = "/redfish/v1/JobService/Jobs/9"
HANDOVER = {"MessageId": "Update.1.0.OperationTransitionedToJob", "MessageArgs": [JOB]}
HANDED = {"Tasks/7": Reply(200, {"TaskState": "Completed", "Messages": [HANDOVER]})}
SCHEDULED = {"TaskState": "Starting", "Messages": [{"MessageId": "IDRAC.2.8.JCP001"}]}
TASKS = {
    "running": ({"Tasks/7": Reply(202, {"TaskState": "Running"})}, Progress.RUNNING),
    "a monitor with no body yet": ({"Tasks/7": Reply(202)}, Progress.RUNNING),
    "a monitor that has its answer": ({"Tasks/7": Reply(204)}, Progress.ENDED),
    "a monitor that has an error": ({"Tasks/7": Reply(400, {"error": {}})}, Progress.FAILED),
    "waiting for a boot": ({"Tasks/7": Reply(202, SCHEDULED)}, Progress.ENDED),
    "completed badly": ({"Tasks/7": Reply(200, {"TaskState": "Completed", "TaskStatus": "Critical"})}, Progress.FAILED),
    "queued": ({"Tasks/7": Reply(202, {"TaskState": "Pending"})}, Progress.QUEUED),
    "queued for a boot": ({"Tasks/7": Reply(202, SCHEDULED | {"TaskState": "Pending"})}, Progress.ENDED),
    "handed to a job": (HANDED | {JOB: Reply(200, {"JobState": "Running"})}, Progress.RUNNING),
    "handed to a job that went badly": (
        HANDED | {JOB: Reply(200, {"JobState": "Completed", "JobStatus": "Critical"})},
        Progress.FAILED,
    ),
    "handed to a job that is gone": (HANDED, Progress.UNKNOWN),
    "gone": ({}, Progress.UNKNOWN),
    "gone, with its job still running": ({"Managers/1/Jobs/7": Reply(200, {"JobState": "Running"})}, Progress.RUNNING),
    "gone, with its job failed": ({"JobService/Jobs/7": Reply(200, {"JobState": "Failed"})}, Progress.FAILED),
}


@pytest.mark.parametrize(("replies", "progress"), TASKS.values(), ids=TASKS)
async def test_tasks(fleet, reach, replies, progress):
    sim = fleet.add()
    sim.interceptors.append(lambda request: next((r for end, r in replies.items() if request.path.endswith(end)), None))
    assert (await read_task(reach(sim), "/redfish/v1/TaskService/Tasks/7")).progress is progress


@pytest.fixture
def emulated(tmp_path, monkeypatch, pool):
    """sushy-tools' Redfish service. Only its libvirt driver stores a BIOS, so the fake one is lent a place for it."""
    bios, versions = {"BootMode": "Uefi", "ProcTurboMode": "Enabled", "NumCores": "10"}, {"BiosVersion": "1.0.0"}
    for name, store in (("bios", bios), ("versions", versions)):
        monkeypatch.setattr(FakeDriver, f"get_{name}", lambda *_, store=store: store)
        monkeypatch.setattr(FakeDriver, f"set_{name}", lambda _self, _id, new, store=store: store.update(new))
    system = {"uuid": str(uuid.uuid4()), "name": "fake", "power_state": "Off", "nics": []}
    config = {"FAKE_DRIVER": True, "FAKE_SYSTEMS": [system], "STATE_DIR": str(tmp_path)}
    for name, value in config.items():
        monkeypatch.setitem(emulator.app.config, f"SUSHY_EMULATOR_{name}", value)
    server = make_server("127.0.0.1", 0, emulator.app)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    address = parse_address(f"redfish+http://127.0.0.1:{server.port}/redfish/v1/Systems/{system['uuid']}")
    yield pool.machine(Access(address, "admin", "password"))
    server.shutdown()
    server.server_close()


async def test_sushy_tools(emulated):
    await stage_settings(emulated, {"ProcTurboMode": "Disabled"})
    bios = await read_bios(emulated, Registries(), "a")
    assert bios.values["ProcTurboMode"] == "Disabled"
    assert set(bios.registry.schema["ProcTurboMode"].allowable_values) == {"Enabled", "Disabled"}

    assert (await read_installed(emulated)).versions["bios"] == "1.0.0"
    task = await update(emulated, "bios", "http://images.example/bios.bin")
    assert (await read_task(emulated, task)).progress is Progress.ENDED
    assert await read_version(emulated, "bios") == "1.1.0"
