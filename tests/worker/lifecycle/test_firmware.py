"""Decisions about BIOS settings and firmware, as tables."""

from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.deployment import FirmwareConfig
from metalshard.crds.firmware import (
    AttributeType,
    ComponentStatus,
    FirmwareComponentsSpec,
    FirmwareComponentsStatus,
    FirmwareSettingsSpec,
    FirmwareUpdate,
    HostFirmwareComponents,
    HostFirmwareSettings,
    SettingSchema,
)
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import ObjectMeta
from metalshard.settings.operator import Settings
from metalshard.worker.faults import Denied, Passing
from metalshard.worker.firmware.values import Bios, Installed, Progress, Registry, Task
from metalshard.worker.lifecycle import firmware
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.firmware import components, flashing, plan, settings, verdicts
from metalshard.worker.lifecycle.firmware.operations import (
    PublishComponents,
    ReadComponents,
    ReadInstalled,
    ReadSettings,
    ReadTask,
    ReadVersion,
)
from metalshard.worker.lifecycle.firmware_record import FirmwareRecord, Flash, Receipt
from metalshard.worker.lifecycle.record import Record, read_record, write_record
from metalshard.worker.lifecycle.steps import Act, Remember, Update, Wait
from metalshard.worker.lifecycle.view import View

NOW = datetime(2030, 1, 1, tzinfo=UTC)
META = ObjectMeta(name="host", namespace="site", uid="1", generation=1)
BIOS = Bios(
    values={"Mode": "A", "Delay": 5, "Quiet": True, "Tag": "", "Cores": 8, "Unlisted": 1},
    registry=Registry(
        schema={
            "Mode": SettingSchema(attribute_type=AttributeType.ENUMERATION, allowable_values=("A", "1")),
            "Delay": SettingSchema(attribute_type=AttributeType.INTEGER, lower_bound=0, upper_bound=60),
            "Quiet": SettingSchema(attribute_type=AttributeType.BOOLEAN),
            "Tag": SettingSchema(attribute_type=AttributeType.STRING, max_length=3),
            "Cores": SettingSchema(attribute_type=AttributeType.INTEGER, read_only=True),
        },
        passwords=frozenset({"Key"}),
    ),
    writable=True,
)


def view_of(work=None, facts=(), flashed=(), **more):
    record = Record(v=1, uid="1", firmware=work, flashed=flashed)
    host = BareMetalHost(metadata=META)
    return View(host=host, record=record, settings=Settings(), now=NOW, clock=NOW, facts=dict(facts), **more)


def ago(seconds):
    return NOW - timedelta(seconds=seconds)


VALID = {
    "only what differs": ({"Mode": "A", "Delay": 6}, {"Delay": 6}),
    "an integer given as text": ({"Delay": "10"}, {"Delay": 10}),
    "the same integer spelt otherwise": ({"Delay": "05"}, {}),
    "a choice given as a number": ({"Mode": 1}, {"Mode": "1"}),
    "a boolean": ({"Quiet": "false"}, {"Quiet": False}),
    "read-only, and as it is": ({"Cores": 8}, {}),
    "not in the registry, so typed as it is now": ({"Unlisted": "2"}, {"Unlisted": 2}),
}
INVALID = {
    "no such attribute": {"Other": "x"},
    "not one of A, 1": {"Mode": "a"},
    "below the minimum": {"Delay": -1},
    "above the maximum of 60": {"Delay": "61"},
    "not an integer": {"Delay": "1_0"},
    "neither true nor false": {"Quiet": "True"},
    "a length of 4": {"Tag": "long"},
    "read-only": {"Cores": 4},
    "passwords cannot be set": {"Key": "x"},
}


@pytest.mark.parametrize(("wanted", "sent"), VALID.values(), ids=VALID)
def test_settings_are_converted(wanted, sent):
    differing, problems = settings.changes(wanted, BIOS)
    assert (msgspec.json.encode(differing), problems) == (msgspec.json.encode(sent), [])


@pytest.mark.parametrize(("words", "wanted"), INVALID.items(), ids=INVALID)
def test_an_invalid_setting_is_named(words, wanted):
    differing, (problem,) = settings.changes(wanted, BIOS)
    assert not differing
    assert words in problem
    assert next(iter(wanted)) in problem


def test_a_switch_is_found_by_its_title_and_takes_the_word_that_the_bios_has():
    registry = Registry(
        {"Rome0059": SettingSchema(allowable_values=("Disable", "Auto"))}, "", {"Rome0059": "SMT Control"}
    )
    bios = Bios({"Rome0059": "Disable"}, registry)
    assert settings.switches(FirmwareConfig(simultaneous_multithreading_enabled=True), bios) == {"Rome0059": "Auto"}


def asking(wanted, *, judged, generation=1):
    item = HostFirmwareSettings(metadata=META, spec=FirmwareSettingsSpec(settings=wanted))
    if judged:
        item = replace(item, status=settings.judge(item, BIOS, None, NOW)[0])
    return replace(item, metadata=replace(META, generation=generation))


# Whether an idle host prepares, and whether one that is about to be provisioned does.
TRIGGERS = {
    "nothing asked": (asking({}, judged=False), False, False),
    "not judged": (asking({"Delay": 6}, judged=False), False, True),
    "edited since it was judged": (asking({"Delay": 5}, judged=True, generation=2), False, True),
    "pending": (asking({"Delay": 6}, judged=True), True, True),
    "met": (asking({"Delay": 5}, judged=True), False, False),
    "invalid": (asking({"Delay": 99}, judged=True), False, False),
}


@pytest.mark.parametrize(("item", "idle", "provisioning"), TRIGGERS.values(), ids=TRIGGERS)
def test_what_leads_to_preparing(item, idle, provisioning):
    cached = view_of(companions={HostFirmwareSettings: verdicts.summarise(item)})
    unlabelled = view_of(facts={ReadSettings(): item, ReadComponents(): None})
    assert firmware.needs_preparing(cached, live=False) is idle
    assert firmware.needs_preparing(unlabelled, live=True) is provisioning


def test_a_cache_holds_no_settings():
    summary = verdicts.summarise(asking({"Delay": 6}, judged=True))
    assert not summary.spec.settings
    assert not summary.status.settings


UPDATES = {
    "a known component": ([("bios", "https://a/b")], ("https",), ""),
    "an unknown one": ([("nic:9", "https://a/b")], (), "no such component"),
    "twice": ([("bios", "https://a/b"), ("bios", "https://a/c")], (), "more than once"),
    "a BMC that takes none": ([("bios", "https://a/b")], None, "takes no updates"),
    "a scheme that it lacks": ([("bios", "http://me:hunter2@a/b")], ("https",), "start with one of https"),
    "a local file": ([("bios", "file:///etc/passwd")], (), "must name a server"),
    "no URL at all": ([("bios", "http://[")], (), "cannot be read"),
}


@pytest.mark.parametrize(("updates", "protocols", "words"), UPDATES.values(), ids=UPDATES)
def test_updates_are_checked(updates, protocols, words):
    spec = FirmwareComponentsSpec(updates=tuple(FirmwareUpdate(component=name, url=url) for name, url in updates))
    said = "".join(
        components.problems(HostFirmwareComponents(metadata=META, spec=spec), Installed({"bios": "1"}, protocols))
    )
    assert words in said if words else not said
    assert "hunter2" not in said


def test_dropping_an_entry_is_no_change():
    status = FirmwareComponentsStatus(updates=(FirmwareUpdate(component="bios", url="http://a/b"),))
    assert not components.outstanding(HostFirmwareComponents(metadata=META, status=status))


RECEIPT = Receipt(component="bios", image=digest("http://a/b"), version="2")
# The URL asked for by an object with no status, the version installed, and whether it is flashed.
RECALLED = {
    "the image that is installed": ("http://a/b", "2", False),
    "another image": ("http://a/c", "2", True),
    "the same image, on a board that was replaced": ("http://a/b", "1", True),
}


@pytest.mark.parametrize(("url", "version", "sent"), RECALLED.values(), ids=RECALLED)
def test_an_update_is_remembered_without_its_status(url, version, sent):
    updates, installed = (FirmwareUpdate(component="bios", url=url),), Installed({"bios": version}, ())
    item = HostFirmwareComponents(metadata=META, spec=FirmwareComponentsSpec(updates=updates))
    view = view_of(facts={ReadInstalled(): installed}, flashed=(RECEIPT,))
    assert bool(plan.updates_to_send(view, item)) is sent
    assert components.judge(item, installed, None, NOW, (RECEIPT,))[0].updates == (() if sent else updates)


def test_what_another_operator_flashed_is_remembered():
    status = FirmwareComponentsStatus(
        updates=(FirmwareUpdate(component="bios", url="http://a/b"),),
        components=(ComponentStatus(component="bios", current_version="2"),),
    )
    cached = {HostFirmwareComponents: HostFirmwareComponents(metadata=META, status=status)}
    assert flashing.keep_receipts(view_of(companions=cached)).record.flashed == (RECEIPT,)
    assert flashing.keep_receipts(view_of(companions=cached, flashed=(RECEIPT,))) is None


@pytest.mark.parametrize("failure", ["", "It failed"], ids=["under way", "failed"])
def test_a_moved_host_keeps_what_bars_a_second_flash(failure):
    flash = Flash(component="bmc", image="i", before="1", at=NOW, failure=failure)
    old = Record(v=1, uid="old", firmware=FirmwareRecord(flashes=(flash,), setup=True), flashed=(RECEIPT,))
    copy = read_record(replace(META, annotations={names.RECORD: write_record(old)}))
    assert copy.flashed == (RECEIPT,)
    assert (failure or "under way") in copy.firmware.flashes[0].failure
    assert not copy.firmware.in_hand


def outcome(step):
    match step:
        case Update() | Wait():  # The status is brought up to date before a wait.
            return "wait"
        case Act(action=PublishComponents()):
            return "success"
        case Remember(record):
            (flash,) = record.firmware.flashes
            return "failure" if flash.failure else "staged" if flash.staged else "seen" if flash.seen else "unseen"
    return step


RUNNING, QUEUED, ENDED, FAILED, UNKNOWN = Progress
# Seconds since it was sent, seconds since the boot, the task, the version, and what follows.
FLASHES = {
    "is left to run": (600, None, RUNNING, "1", "wait"),
    "is not believed while it runs": (600, None, RUNNING, "2", "wait"),
    "does not run for ever": (3000, None, RUNNING, "1", "failure"),
    "is given time to leave the queue": (600, None, QUEUED, "1", "wait"),
    "that stays queued is waiting for the boot": (2000, None, QUEUED, "1", "staged"),
    "needs a boot once its task ends": (5, None, ENDED, "1", "staged"),
    "needs none if the version shows": (5, None, ENDED, "2", "success"),
    "fails with its task": (5, None, FAILED, "1", "failure"),
    "succeeds by its version, whatever the task says": (99, 9, FAILED, "2", "success"),
    "with no task is given time to show one": (5, None, UNKNOWN, "1", "wait"),
    "with no task may be staged": (60, None, UNKNOWN, "1", "staged"),
    "is awaited after the boot": (5000, 100, ENDED, "1", "wait"),
    "is not proved by a missing version": (200, 100, ENDED, "", "wait"),
    "fails by its version, whatever the task says": (2000, 1000, ENDED, "1", "failure"),
}


@pytest.mark.parametrize(("sent", "booted", "progress", "version", "expected"), FLASHES.values(), ids=FLASHES)
def test_a_flash(sent, booted, progress, version, expected):
    flash = Flash(component="bios", image="i", before="1", at=ago(sent))
    work = FirmwareRecord(flashes=(flash,), started=booted and ago(booted))
    facts = {ReadTask(""): Task(progress), ReadVersion("bios"): version}
    assert outcome(flashing.follow(view_of(work, facts))) == expected


def test_a_task_that_cannot_be_read_holds_a_flash_only_until_its_deadline():
    def follow(sent, started=None):
        work = FirmwareRecord(flashes=(Flash(component="bios", image="i", before="1", at=ago(sent)),), started=started)
        return flashing.follow(view_of(work, {ReadTask(""): Passing("HTTP 500"), ReadVersion("bios"): "1"}))

    with pytest.raises(Passing):
        follow(600)
    with pytest.raises(Passing):
        follow(3000, started=ago(1000))
    assert outcome(follow(3000)) == "staged"


# Seconds since it was sent, seconds since the new version was first seen, the reading, and what follows.
BMCS = {
    "may be silent": (600, None, Passing("no answer"), "wait"),
    "may refuse its password": (600, None, Denied("401"), "wait"),
    "may not stay away": (3000, None, Passing("no answer"), "failure"),
    "may not have restarted yet": (600, None, "1", "wait"),
    "is not trusted at first sight": (600, None, "2", "seen"),
    "nor soon after": (600, 10, "2", "wait"),
    "starts again after a relapse": (600, 20, Passing("no answer"), "unseen"),
    "is done once it keeps answering": (600, 31, "2", "success"),
}


@pytest.mark.parametrize(("sent", "seen", "reading", "expected"), BMCS.values(), ids=BMCS)
def test_a_bmc_that_updates_itself(sent, seen, reading, expected):
    flash = Flash(component="bmc", image="i", before="1", at=ago(sent), seen=seen and ago(seen))
    facts = {ReadTask(""): Task(UNKNOWN), ReadVersion("bmc"): reading}
    assert outcome(firmware.await_bmc(view_of(FirmwareRecord(flashes=(flash,)), facts))) == expected
