"""Deployed hosts that wait for a permit, and hosts that are handed to someone else."""

import dataclasses
from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.firmware import (
    ComponentStatus,
    FirmwareComponentsSpec,
    FirmwareComponentsStatus,
    FirmwareUpdate,
    HostFirmwareComponents,
    HostUpdatePolicy,
    UpdatePolicy,
    UpdatePolicySpec,
)
from metalshard.crds.grant import Permit, Request
from metalshard.worker.faults import Busy, Passing
from metalshard.worker.firmware.values import Installed, Progress, Route, Task
from metalshard.worker.lifecycle.decide import decide
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.firmware import operations as op
from metalshard.worker.lifecycle.firmware_record import FirmwareRecord, Flash
from metalshard.worker.lifecycle.operations import ReadSlots, ReadSystem, SetPower
from metalshard.worker.lifecycle.record import Deployment
from metalshard.worker.lifecycle.status import provisioning
from metalshard.worker.lifecycle.steps import Act, Edit, Impact, Read, Remember, Update, Wait
from metalshard.worker.machine import Power, Reset, Slot, System
from tests.worker.lifecycle.test_decide import FENCE, ISO, NOW, view

ON, OFF = Power.ON, Power.OFF
START, STOP, RESTART, FLASH = (
    *(str(SetPower(reset)) for reset in (Reset.ON, Reset.SOFT_OFF, Reset.HARD_RESTART)),
    "flash the firmware of bios",
)
REBOOT = {names.REBOOT: ""}
URL = "http://images.example/firmware.bin"
STAGED = Flash(component="bios", image=digest(URL), before="1", at=NOW, staged=True)
FLASHING, TAKING_DOWN = Request(Permit.FLASH, "7"), Request(Permit.TAKEDOWN, "7")


def host(power, *, state="provisioned", spec=(), record=(), grant=(), update="", version="1", facts=(), **more):
    """`update` names a component that is to be flashed on reboot. The BMC lists only the BIOS."""
    parts = HostFirmwareComponents(
        spec=FirmwareComponentsSpec(updates=(FirmwareUpdate(component=update, url=URL),) if update else ()),
        status=FirmwareComponentsStatus(components=(ComponentStatus(component="nic:1", current_version="1"),)),
    )
    policy = HostUpdatePolicy(spec=UpdatePolicySpec(firmware_updates=UpdatePolicy.ON_REBOOT))
    answers = {
        op.ReadPolicy(): policy,
        op.ReadInstalled(): Installed({"bios": version}, ()),
        op.ReadRoute("bios"): Route(),
        op.ReadVersion("bios"): version,
        op.ReadTask(""): Task(Progress.ENDED),
        ReadSlots(): (Slot("/cd", ISO["url"]),),
    }
    for writes in range(3):
        answers |= {op.ReadSettings(writes): None, op.ReadComponents(writes): parts}
    base = view(power, on=power is ON, facts=answers | dict(facts), companions={HostFirmwareComponents: parts}, **more)
    notes = base.annotations | {names.GRANT: msgspec.json.encode(replace(base.grant, **dict(grant))).decode()}
    changed = replace(
        base.host,
        metadata=replace(base.host.metadata, annotations=notes),
        spec=replace(base.spec, **dict(spec)),
        status=provisioning(base.status, state=state),
    )
    return dataclasses.replace(base, host=changed, record=replace(base.record, **dict(record)))


def run(now, *, until=None):
    """Carry out one pass on a machine that obeys at once. Return the view after it, what it did, and the Events."""
    done, events, step = [], [], None
    for _ in range(50):
        step = step or decide(now)
        events += [step.event.reason] if getattr(step, "event", None) else []
        record, changed, facts, then = now.record, now.host, dict(now.facts), None
        match step:
            case Wait():
                return now, done, events
            case Read(query):
                pytest.fail(f"no answer to {query}")
            case Remember():
                record = step.record
            case Update():
                changed, then = replace(changed, status=step.status), step.then
            case Edit():
                left = {key: value for key, value in now.annotations.items() if key not in step.remove_annotations}
                record, changed = (
                    step.record or record,
                    replace(changed, metadata=replace(changed.metadata, annotations=left)),
                )
            case Act(action):
                record, facts[action] = step.after or step.intent or record, None
                done += [str(action)] if action.impact >= Impact.START else []
                if isinstance(action, SetPower):
                    facts[ReadSystem()] = System(OFF if action.reset in (Reset.SOFT_OFF, Reset.HARD_OFF) else ON)
        later = now.clock + timedelta(milliseconds=1)
        now, step = dataclasses.replace(now, host=changed, record=record, facts=facts, now=later, clock=later), then
        if now.state == until:
            return now, done, events
    pytest.fail("the pass does not end")


def asking(seconds, request=FLASHING):
    return {"request": request, "firmware": FirmwareRecord(asked=NOW - timedelta(seconds=seconds))}


FULL, PERMITTED = {"withheld": "no room"}, {"permitted": "7"}
# What is done to a host that is off and has an update pending, and whether the update is put off.
STARTS = {
    "asks first": ({}, {}, [], False),
    "gives the leader a moment": (asking(5), {}, [], False),
    "flashes when permitted": (asking(5), PERMITTED, [FLASH, START], False),
    "does not wait for a turn": (asking(0), FULL, [START], True),
    "nor for a leader that is gone": (asking(26), {}, [START], True),
}


@pytest.mark.parametrize(("record", "grant", "expected", "deferred"), STARTS.values(), ids=STARTS)
def test_a_start_with_an_update_pending(record, grant, expected, deferred):
    after, done, events = run(host(OFF, update="bios", record=record, grant=grant))
    assert done == expected
    assert events.count("FirmwareUpdateDeferred") == deferred
    if deferred:  # It has left the queue, and the next reboot tries again.
        assert (after.record.request, after.record.firmware) == (None, None)


@pytest.mark.parametrize(
    ("fault", "seconds", "expected"), [(Passing, 24, []), (Passing, 26, [START]), (Busy, 300, []), (Busy, 601, [START])]
)
def test_a_fault_in_servicing_holds_a_start_up_only_while_it_may_pass(fault, seconds, expected):
    before = host(OFF, update="bios", facts={op.ReadInstalled(): fault("x")}, failing_for=seconds)
    assert run(before)[1] == expected


def test_a_nic_that_is_not_listed_while_off_is_reported_and_the_host_starts():
    after, done, _ = run(host(OFF, update="nic:1"))
    assert (done, after.status.error_type) == ([START], "servicing error")
    assert "nic:1" in after.status.error_message


@pytest.mark.parametrize(("seconds", "failed"), [(100, False), (1000, True)])
def test_a_nic_that_never_shows_in_setup_fails_once(seconds, failed):
    work = FirmwareRecord(setup=True, awake=NOW - timedelta(seconds=seconds))
    record = {"in_use": False, "request": FLASHING, "firmware": work}
    after, done, _ = run(host(ON, state="preparing", update="nic:1", record=record, grant=PERMITTED))
    assert done == ([str(SetPower(Reset.HARD_OFF))] if failed else [])
    assert ("did not list it" in after.status.error_message, after.record.request is None) == (failed, failed)
    assert run(after)[1] == []


# A staged image, on a host that was then told to stay off or was fenced.
@pytest.mark.parametrize("why", [{"online": False}, {"annotations": FENCE}], ids=["offline", "fenced"])
def test_the_permit_is_held_until_a_staged_image_is_judged(why):
    record = {"request": FLASHING, "firmware": FirmwareRecord(flashes=(STAGED,), ready=True)}
    after, done, _ = run(host(OFF, update="bios", record=record, grant=PERMITTED, **why))
    assert (done, after.record.request) == ([], FLASHING)


def test_an_image_that_another_boot_applied_is_judged_and_frees_its_permit():
    record = {"request": FLASHING, "firmware": FirmwareRecord(flashes=(STAGED,))}
    after, done, events = run(host(ON, update="bios", version="2", record=record, grant=PERMITTED))
    assert (done, events, after.record.request) == ([], ["FirmwareUpdated"], None)


@pytest.mark.parametrize(
    ("progress", "kept"), [(Progress.ENDED, None), (Progress.UNKNOWN, FLASHING), (Progress.FAILED, FLASHING)]
)
def test_an_unchanged_version_keeps_the_permit_unless_the_task_ended_well(progress, kept):
    work = FirmwareRecord(flashes=(STAGED,), ready=True, started=NOW - timedelta(hours=1))
    record, facts = {"request": FLASHING, "firmware": work}, {op.ReadTask(""): Task(progress)}
    after, _, _ = run(host(ON, update="bios", record=record, grant=PERMITTED, facts=facts))
    assert (after.status.error_type, after.record.request) == ("servicing error", kept)


STAYS_ON = {"disable_power_off": True}
WITHHELD = {
    "keeps running": (ON, {}, []),
    "even with online false": (ON, {"online": False}, []),
    "a reboot ends with the machine on": (ON, {"annotations": REBOOT}, [STOP, START]),
    "unless online is false": (ON, {"annotations": REBOOT, "online": False}, [STOP]),
    "fencing holds it off": (OFF, {"annotations": FENCE}, []),
    "and so does an annotation that cannot be read": (OFF, {"annotations": {"reboot.metal3.io/x": "{"}}, []),
    "it starts once the fence is gone": (OFF, {}, [START]),
    "a host that may not be off is restarted": (ON, {"annotations": FENCE, "spec": STAYS_ON}, [RESTART]),
}


@pytest.mark.parametrize(("power", "more", "expected"), WITHHELD.values(), ids=WITHHELD)
def test_a_host_whose_takedown_is_withheld(power, more, expected):
    after, done, _ = run(host(power, image=None, record={"request": TAKING_DOWN}, grant=FULL, **more))
    assert (done, after.state, after.status.operational_status) == (expected, "provisioned", "delayed")


def test_a_served_reboot_is_forgotten_while_a_takedown_is_withheld():
    record = {"request": TAKING_DOWN, "restarted_for": tuple(FENCE)}
    assert run(host(ON, image=None, spec=STAYS_ON, record=record, grant=FULL))[0].record.restarted_for == ()


EXTERNAL = {"externally_provisioned": True}
PREPARING = {
    "nothing begun": None,
    "staged": FirmwareRecord(flashes=(STAGED,), settings={"Mode": "A"}, setup=True),
    "booted": FirmwareRecord(settings={"Mode": "A"}, setup=True, started=NOW),
}


@pytest.mark.parametrize("work", PREPARING.values(), ids=PREPARING)
def test_a_host_that_is_handed_over_in_preparing_is_not_stopped_or_flashed(work):
    record = {"in_use": False, "request": FLASHING, "firmware": work}
    after, done, _ = run(host(ON, state="preparing", spec=EXTERNAL, update="bios", record=record, grant=PERMITTED))
    assert (done, after.state, after.status.error_message) == ([], "externally provisioned", "")


def test_a_host_that_is_handed_over_forgets_its_last_deployment():
    record = {"torn_down": True, "deployment": Deployment(request="old")}
    after, _, _ = run(host(ON, state="available", spec=EXTERNAL, record=record))
    assert (after.state, after.record.torn_down, after.record.deployment) == ("externally provisioned", False, None)
    assert after.record.in_use


def test_a_host_that_is_handed_over_and_deleted_at_once_is_not_deprovisioned():
    before = host(ON, spec=EXTERNAL, deleted=NOW, record={"request": TAKING_DOWN}, grant=PERMITTED)
    assert run(before, until="powering off before delete")[1:] == ([], [])
