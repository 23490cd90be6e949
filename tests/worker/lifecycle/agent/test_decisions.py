"""The agent's decisions as tables. Each row is a host, what is known of its agent, and the one step that follows."""

import dataclasses
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.deployment import BootMode, Image, Raid, RootDeviceHints, SoftwareRaidVolume
from metalshard.crds.host import BareMetalHost, Bmc, CleaningMode, HostSpec
from metalshard.crds.meta import ObjectMeta
from metalshard.crds.status import HostStatus, Provisioning
from metalshard.settings.agent import AgentSettings
from metalshard.settings.operator import Settings
from metalshard.worker.agent.inventory import BlockDevice, BootInfo, Inventory
from metalshard.worker.agent.orders import AddBootEntry, DeleteArrays, EraseMetadata, Flush, WriteImage
from metalshard.worker.agent.values import (
    AgentRecord,
    CheckedImage,
    ConfigDrive,
    Contact,
    DeployStep,
    Endpoint,
    Job,
    Outcome,
    Progress,
)
from metalshard.worker.faults import Passing, Standing
from metalshard.worker.lifecycle import agent, deployment
from metalshard.worker.lifecycle.agent import arrays
from metalshard.worker.lifecycle.agent import operations as op
from metalshard.worker.lifecycle.operations import InsertMedia, ReadSlots, ReadSystem, SetBoot, SetPower
from metalshard.worker.lifecycle.record import Deployment, Record
from metalshard.worker.lifecycle.steps import Act, Remember, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import Boot, BootTarget, Power, Reset, Slot, System

NOW = datetime(2026, 1, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
GIB = 1 << 30
SETTINGS = AgentSettings(agent_kernel=("k",), agent_initramfs=("i",), agent_esp=("e",), gateway_url="https://gateway")
IMAGE, CHECKED = (
    Image(url="http://images/os", checksum="0" * 64),
    CheckedImage("http://images/os", "raw", "sha256", "0"),
)
DRIVE = ConfigDrive(b"", {}, None)
ENDPOINT = Endpoint("https://agent", "f1", "token")
CALLED = Contact(boot="b", url=ENDPOINT.url, fingerprint="f1")
BOOT = AgentRecord(boot="b", at=NOW, expires=NOW + HOUR, occasion="provisioning", architecture="x86_64", started=True)
STEPS = (EraseMetadata.step, WriteImage.step, AddBootEntry.step, Flush.step)
JOB = Job(purpose="deploy", at=NOW, agent="f1", base=0, steps=STEPS, root="/dev/sda")
AT_WORK = replace(BOOT, job=JOB)
DISKS = (BlockDevice("/dev/sda", 9 * GIB, serial="A"), BlockDevice("/dev/sdb", 9 * GIB, serial="B"))
INVENTORY, OFFERED = Inventory(disks=DISKS), (DeployStep("write_image"),)
RUNNING, FAILED = Outcome(Progress.RUNNING), Outcome(Progress.FAILED, error="it broke")
SPARE_B = {names.SPARE_DISKS: '[{"serialNumber": "B"}]'}
ATTEMPT = Deployment(request="r")
MIRROR = Raid(software_raid_volumes=(SoftwareRaidVolume(level="1"),))
MD0, MD1 = BlockDevice("/dev/md0", 8 * GIB), BlockDevice("/dev/md1", 5 * GIB)
SDC = BlockDevice("/dev/sdc", 9 * GIB, serial="C")
OURS = (*DISKS, MD0)
ARRAYED = Inventory(disks=(*DISKS, SDC, MD0))
SPARE_C = {names.SPARE_DISKS: '[{"serialNumber": "C"}]'}


def did(*steps):
    return tuple(Outcome(Progress.SUCCEEDED, step) for step in steps)


def view(
    boot=AT_WORK,
    outcomes=(),
    *,
    state="provisioning",
    power=Power.ON,
    contact=CALLED,
    later=timedelta(),
    frozen=timedelta(),
    failing_for=0,
    annotations=None,
    inventory=INVENTORY,
    offered=OFFERED,
    clean=False,
    built=None,
    known=(),
    settings=SETTINGS,
    address="redfish-virtualmedia://bmc",
    **spec,
):
    hints = spec.get("root_device_hints", RootDeviceHints(device_name="/dev/sda"))
    host = BareMetalHost(
        metadata=ObjectMeta(uid="u", annotations=annotations or {}),
        spec=HostSpec(online=True, bmc=Bmc(address=address), image=IMAGE, **spec),
        status=HostStatus(provisioning=Provisioning(state=state, root_device_hints=hints, raid=built)),
    )
    facts = {
        ReadSystem(): System(power),
        ReadSlots(): (Slot("/cd"),),
        op.Derive("b", ""): op.Derived("https://gateway/iso", ENDPOINT.token, contact),
        op.ReadOutcomes(ENDPOINT): outcomes,
        op.ReadAgentInventory(ENDPOINT): inventory,
        op.ReadDeploySteps(ENDPOINT): offered,
        op.CheckImage(IMAGE): CHECKED,
        op.ReadConfigDrive(): DRIVE,
    }
    record = Record(
        v=1, uid="u", agent=boot, deployment=ATTEMPT, clean=clean, array_disks=tuple(map(arrays.identity, known))
    )
    times = {"now": NOW + later + frozen, "clock": NOW + later, "failing_for": failing_for}
    return View(host=host, record=record, settings=Settings(agent=settings), facts=facts, **times)


def gives(order):
    return Act(op.Give(ENDPOINT, order))


def remembers(**changes):
    return Remember(replace(view().record, **changes))


def plans(steps=STEPS, **job):
    planned = replace(BOOT, job=replace(JOB, steps=steps, **job))
    return remembers(agent=planned, deployment=replace(ATTEMPT, writing=True))


SILENT = Contact(boot="b")
WRITE = WriteImage("b-0", CHECKED, "/dev/sda", DRIVE)
STEPS_OF_A_DEPLOYMENT = {
    "inserts the media while off": (
        view(BOOT, contact=SILENT, power=Power.OFF),
        Act(InsertMedia("/cd", "https://gateway/iso")),
    ),
    "waits for the call": (view(BOOT, contact=SILENT), Wait("the agent to call", 30)),
    "takes new media when a freeze outlasted the old": (
        view(BOOT, contact=SILENT, frozen=2 * HOUR),
        remembers(agent=None),
    ),
    "records the job before any order": (view(BOOT), plans()),
    "counts from the agent's earlier commands": (view(BOOT, did(EraseMetadata.step)), plans(base=1)),
    "does not clean clean disks": (view(BOOT, clean=True), plans(STEPS[1:])),
    "adds no boot entry under BIOS": (
        view(BOOT, inventory=Inventory(disks=DISKS, boot=BootInfo("bios"))),
        plans((*STEPS[:2], Flush.step)),
    ),
    "lets abandoned work end first": (view(BOOT, (RUNNING,)), Wait("the agent to finish its earlier work", 0.5)),
    "gives no order in a freeze": (dataclasses.replace(view(), frozen=True), Wait("the fleet to be thawed")),
    "times a silence from its start, not from an outage of the BMC": (
        view(outcomes=Passing("silent"), failing_for=9999),
        remembers(agent=replace(AT_WORK, silent_since=NOW)),
    ),
    "forgets a silence that has ended": (view(replace(AT_WORK, silent_since=NOW)), remembers(agent=AT_WORK)),
    "cleans first": (view(), gives(EraseMetadata(()))),
    "spares a disk named at the last moment": (view(annotations=SPARE_B), gives(EraseMetadata(("/dev/sdb",)))),
    "wipes our array beside a spared disk, and no other": (
        view(inventory=Inventory(disks=(*ARRAYED.disks, MD1)), known=OURS, built=MIRROR, annotations=SPARE_C),
        gives(EraseMetadata((), ("/dev/sdc", "/dev/md1", "/dev/sda", "/dev/sdb"))),
    ),
    "wipes no array that only looks like one that we have given up": (
        view(inventory=ARRAYED, known=OURS, annotations=SPARE_C),
        gives(EraseMetadata(("/dev/sdc",))),
    ),
    "wipes no array that has taken the place of ours": (
        view(inventory=Inventory(disks=(*DISKS, SDC, replace(MD0, size=GIB))), known=OURS, annotations=SPARE_C),
        gives(EraseMetadata(("/dev/sdc",))),
    ),
    "skips a cleaning that was switched off": (view(automated_cleaning_mode=CleaningMode.DISABLED), gives(WRITE)),
    "then writes": (view(outcomes=did("get_hardware_info", STEPS[0])), gives(WRITE)),
    "never cleans after the write": (view(outcomes=did(WriteImage.step)), gives(AddBootEntry())),
    "gives no order twice": (view(outcomes=(*did(STEPS[0]), RUNNING)), Wait("the agent to finish write_image", 2)),
    "ends the boot when all is done": (
        view(outcomes=did(*STEPS)),
        remembers(agent=None, deployment=replace(ATTEMPT, written=True)),
    ),
    "boots again if an idle agent is off": (view(BOOT, power=Power.OFF), remembers(agent=None)),
    "boots again if an inherited agent stays silent": (
        view(replace(BOOT, occasion="inspecting", silent_since=NOW), Passing("silent"), failing_for=30),
        remembers(agent=None),
    ),
    "boots again in another boot mode": (
        view(replace(BOOT, occasion="inspecting", legacy=True)),
        remembers(agent=None),
    ),
}
FAILURES = {
    "has not called within 1800 s": view(BOOT, contact=SILENT, later=2 * HOUR),
    "failed in write_image: it broke": view(outcomes=(*did(STEPS[0]), FAILED)),
    "restarted in the middle": view(replace(BOOT, job=replace(JOB, agent="f0"))),
    "switched off while": view(power=Power.OFF),
    "silent for good": view(replace(AT_WORK, silent_since=NOW), Passing("silent for good"), later=HOUR),
    "not finished erase_devices_metadata within 4800 s": view(outcomes=(RUNNING,), later=2 * HOUR),
    "No disk matches": view(BOOT, root_device_hints=RootDeviceHints(serial_number="C")),
    "has been spared meanwhile": view(
        outcomes=did(STEPS[0]), annotations={names.SPARE_DISKS: '[{"serialNumber": "A"}]'}
    ),
    "cannot spare one multipath device": view(
        BOOT,
        inventory=Inventory(disks=(DISKS[0], replace(SDC, name="/dev/dm-0"), BlockDevice("/dev/dm-1"))),
        annotations=SPARE_C,
    ),
    "cannot tell which of /dev/md0, /dev/md1 lies": view(
        inventory=Inventory(disks=(*OURS, MD1)), known=(*OURS, MD1), annotations=SPARE_B
    ),
    "cannot tell which of /dev/md0, /dev/md127 lies": view(
        inventory=Inventory(disks=(*ARRAYED.disks, replace(MD0, name="/dev/md127"))), known=OURS, annotations=SPARE_C
    ),
    "No disk outside software RAID": view(BOOT, inventory=ARRAYED, known=OURS, annotations=SPARE_C),
    "no longer to be cleaned away": view(
        replace(BOOT, job=replace(JOB, steps=(DeleteArrays.step, *STEPS[1:]))), annotations=SPARE_B
    ),
    "Legacy BIOS cannot boot": view(BOOT, inventory=Inventory(disks=OURS, boot=BootInfo("bios")), built=MIRROR),
    "asks for a reboot": view(BOOT, offered=(DeployStep("write_image"), DeployStep("flash", 50, reboots=True))),
    "needs --network-boot": view(None, address="redfish://bmc"),
    "needs --agent-esp": view(None, settings=replace(SETTINGS, agent_esp=())),
    "has no agent image": view(None, settings=AgentSettings()),
}


@pytest.mark.parametrize(("seen", "step"), STEPS_OF_A_DEPLOYMENT.values(), ids=STEPS_OF_A_DEPLOYMENT)
def test_deployment(seen, step):
    assert agent.deploy(seen, ATTEMPT) == step


@pytest.mark.parametrize(("cause", "seen"), FAILURES.items(), ids=FAILURES)
def test_what_fails_an_attempt(cause, seen):
    with pytest.raises(Standing, match=cause):
        agent.deploy(seen, ATTEMPT)


OFF_THE_ARRAY = {"root_device_hints": RootDeviceHints(serial_number="C")}
ROOTS_AMONG_ARRAYS = {
    "passes over members": (
        {"built": MIRROR, "known": OURS, "root_device_hints": RootDeviceHints(min_size_gigabytes=1)},
        ("/dev/sdc", False),
    ),
    "cleans away our old array under the root": ({"known": OURS}, ("/dev/sda", True)),
    "keeps our old array beside the root": ({"known": OURS, **OFF_THE_ARRAY}, ("/dev/sdc", False)),
    "cleans away an unknown array": ({}, ("/dev/sda", True)),
    "keeps one that is the root": ({"root_device_hints": RootDeviceHints(device_name="/dev/md0")}, ("/dev/md0", False)),
    "keeps one that may be spared": ({"annotations": SPARE_B}, ("/dev/sda", False)),
    "keeps one without cleaning": ({"automated_cleaning_mode": CleaningMode.DISABLED}, ("/dev/sda", False)),
}


@pytest.mark.parametrize(("given", "planned"), ROOTS_AMONG_ARRAYS.values(), ids=ROOTS_AMONG_ARRAYS)
def test_the_root_disk_and_whether_arrays_are_deleted(given, planned):
    job = agent.deploy(view(BOOT, inventory=ARRAYED, **given), ATTEMPT).record.agent.job
    assert (job.root, DeleteArrays.step in job.steps) == planned


def test_a_root_array_under_bios_is_refused_before_a_takedown():
    given = {"state": "provisioned", "raid": MIRROR, "boot_mode": BootMode.LEGACY}
    agent.check_deployment(view(None, **given, **OFF_THE_ARRAY))
    with pytest.raises(Standing, match="Legacy BIOS cannot boot"):
        agent.check_deployment(view(None, **given))


def test_a_short_silence_fails_nothing():
    with pytest.raises(Passing):
        agent.deploy(view(replace(AT_WORK, silent_since=NOW), Passing("silent"), failing_for=9999), ATTEMPT)


def test_a_machine_that_is_on_is_stopped_before_its_agent_is_awaited():
    step = agent.deploy(view(replace(BOOT, started=False), contact=SILENT), ATTEMPT)
    assert step.action == SetPower(Reset.HARD_OFF)


def test_a_restart_into_the_agent_is_recorded_only_once_it_is_sent():
    seen = view(replace(BOOT, started=False), contact=SILENT, disable_power_off=True)
    while (step := agent.deploy(seen, ATTEMPT)).action != SetPower(Reset.HARD_RESTART):
        seen.facts[step.action] = None
    assert (step.intent, step.after.agent.started) == (None, True)


def test_a_bmc_that_quotes_the_media_url_does_not_publish_it():
    seen = view(BOOT, contact=SILENT, power=Power.OFF)
    seen.facts[agent.deploy(seen, ATTEMPT).action] = Passing("Cannot mount https://gateway/media/a/b/secret/agent.iso")
    with pytest.raises(Passing, match=r"^Cannot mount https://gateway/media/\.\.\.$"):
        agent.deploy(seen, ATTEMPT)


def test_a_deployment_is_recorded_as_untouched_before_its_state_is_entered():
    available = dataclasses.replace(view(None, state="available"), record=Record(v=1, uid="u"))
    marked = dataclasses.replace(available, record=deployment.begin(available).record)
    assert deployment.forget_last(marked) is None
    assert deployment.begin(marked).status.provisioning.state == "provisioning"
    assert deployment.deprovisioning_host(marked).status.provisioning.state == "available"


def test_an_externally_provisioned_host_is_neither_given_raid_nor_stopped():
    seen = view(outcomes=Passing("silent"), state="preparing", raid=MIRROR, externally_provisioned=True)
    assert agent.prepare(seen) == Act(SetBoot(Boot(BootTarget.NONE, uefi=True)))


def test_mending_the_spared_disks_ends_the_pause_after_a_failure():
    wrong = view(replace(BOOT, job=replace(JOB, purpose="clean")), (FAILED,), state="deprovisioning")
    record = replace(agent.clean(wrong, to_write=False).then.record, agent=None)
    assert isinstance(agent.clean(dataclasses.replace(wrong, record=record), to_write=False), Wait)
    mended = dataclasses.replace(view(state="deprovisioning", annotations=SPARE_B), record=record)
    assert agent.clean(mended, to_write=False).record.agent


def test_raid_is_not_rebuilt_over_an_unknown_array_while_disks_are_spared():
    disks = (*DISKS, BlockDevice("/dev/sdc", 9 * GIB))

    def first_order(disks):
        given = {"state": "preparing", "raid": MIRROR, "annotations": SPARE_B, "inventory": Inventory(disks=disks)}
        planned = agent.prepare(view(BOOT, **given)).record.agent
        return agent.prepare(view(planned, **given))

    assert first_order(disks) == gives(EraseMetadata(("/dev/sdb",)))
    assert "deletes every array" in first_order((*disks, BlockDevice("/dev/md127", 9 * GIB))).status.error_message
