"""Single decisions that are hard to arrange on a real machine: timeouts, races and the brake."""

import dataclasses
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.buckets import bucket_of
from metalshard.crds.grant import claim_of
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key
from metalshard.settings.operator import Settings
from metalshard.worker.faults import Busy, Passing, Standing, Unsupported
from metalshard.worker.lifecycle.decide import decide
from metalshard.worker.lifecycle.operations import IsCrdBeingDeleted, ReadCredentials, ReadSystem, SetPower
from metalshard.worker.lifecycle.record import PowerRequest, Record
from metalshard.worker.lifecycle.steps import Act, Remember, Update, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import Power, Reset, System

NOW = datetime(2030, 1, 1, tzinfo=UTC)
ADDRESS = "redfish-virtualmedia://192.0.2.1/redfish/v1/Systems/1"
ISO = {"url": "http://images.example/live.iso", "format": "live-iso"}
FENCE = {"reboot.metal3.io/fence": '{"mode": "hard"}'}


def view(power, *, online=True, on=True, asked=None, annotations=None, facts=None, verdict="granted", **more):
    """A provisioned host whose BMC reads `power`."""
    grant = {"v": 1, "uid": "u", "claim": claim_of(ADDRESS, ""), "verdict": verdict}
    login = {"credentials": {"name": "bmc", "namespace": "n"}, "credentialsVersion": "1"}
    metadata = {
        "name": "h",
        "namespace": "n",
        "uid": "u",
        "labels": {names.BUCKET_LABEL: str(bucket_of(Key("n", "h"), ADDRESS))},
        "finalizers": [names.HOST_FINALIZER],
        "annotations": {names.GRANT: msgspec.json.encode(grant).decode(), **(annotations or {})},
        "deletionTimestamp": more.pop("deleted", None),
    }
    status = {
        "operationalStatus": "OK",
        "poweredOn": on,
        "errorCount": more.pop("errors", 0),
        "hardwareProfile": "empty",
        "goodCredentials": login,
        "triedCredentials": login,
        "lastUpdated": NOW - timedelta(days=1),
        "provisioning": {"state": "provisioned", "image": ISO, "rootDeviceHints": {}},
    }
    spec = {"online": online, "image": more.pop("image", ISO), "bmc": {"address": ADDRESS, "credentialsName": "bmc"}}
    return View(
        host=msgspec.convert({"metadata": metadata, "spec": spec, "status": status}, BareMetalHost),
        record=Record(v=1, uid="u", in_use=True, power=asked),
        settings=Settings(),
        now=NOW,
        clock=NOW,
        facts={ReadCredentials(): ("1",), ReadSystem(): System(power), IsCrdBeingDeleted(): False} | (facts or {}),
        **more,
    )


def ago(reset, seconds, **fields):
    return PowerRequest(reset=reset, at=NOW - timedelta(seconds=seconds), **fields)


def gist(before):
    match step := decide(before):
        case Act(action):
            return str(action)
        case Wait():
            return "wait"
        case Remember(record):
            return f"remember {record.power.reset.value if record.power else record.request and 'request'}"
        case Update(status) if status.provisioning.state != before.state:
            return status.provisioning.state
        case Update(status):
            return status.error_type or f"poweredOn {status.powered_on}"
    return step


ON, OFF = Power.ON, Power.OFF
CASES = {
    "records drift before fixing it": (view(OFF), "poweredOn False"),
    "shuts down softly": (view(ON, online=False), "shut down"),
    "an old error does not make that hard": (view(ON, online=False, errors=7), "shut down"),
    "forces off a BMC with no shutdown": (
        view(ON, online=False, facts={SetPower(Reset.SOFT_OFF): Unsupported("no")}),
        "force the power off",
    ),
    "gives a shutdown its time": (view(ON, online=False, asked=ago(Reset.SOFT_OFF, 179)), "wait"),
    "reports an overdue shutdown": (view(ON, online=False, asked=ago(Reset.SOFT_OFF, 181)), "power management error"),
    "and then forces it": (
        view(ON, online=False, asked=ago(Reset.SOFT_OFF, 181, reported=True)),
        "force the power off",
    ),
    "a hard request overtakes a shutdown": (
        view(ON, asked=ago(Reset.SOFT_OFF, 1), annotations=FENCE),
        "force the power off",
    ),
    "an overdue shutdown that is no longer wanted is dropped": (
        view(ON, asked=ago(Reset.SOFT_OFF, 181)),
        "remember None",
    ),
    "powering off is not off": (view(Power.POWERING_OFF, on=False, online=False), "poweredOn True"),
    "a transition that we did not start is timed": (view(Power.POWERING_OFF), "remember hard off"),
    "a start that has not shown yet is not fenced": (
        view(OFF, on=False, asked=ago(Reset.ON, 1), annotations=FENCE),
        "poweredOn True",
    ),
    "an unanswered request is not resent at once": (
        view(ON, online=False, asked=ago(Reset.SOFT_OFF, 1, unanswered=1)),
        "wait",
    ),
    "but is once readings show no effect": (
        view(ON, online=False, asked=ago(Reset.SOFT_OFF, 6, unanswered=1)),
        "shut down",
    ),
    "a passing fault is not shown": (view(ON, facts={ReadSystem(): Passing("x")}, failing_for=24), "wait"),
    "until it stands": (view(ON, facts={ReadSystem(): Passing("x")}, failing_for=26), "power management error"),
    "a self-test is given minutes": (
        view(ON, online=False, facts={SetPower(Reset.SOFT_OFF): Busy("x")}, failing_for=300),
        "wait",
    ),
    "a contested machine is not changed": (view(ON, online=False, verdict="contested"), "wait"),
    "a takedown is asked for": (view(ON, image=None), "remember request"),
    "a frozen fleet keeps a host provisioned": (view(ON, image=None, online=False, frozen=True), "wait"),
    "a refused host is deleted untouched": (view(ON, deleted=NOW, verdict="refused"), "deleting"),
    "so is one whose CRD is going": (view(ON, deleted=NOW, facts={IsCrdBeingDeleted(): True}), "deleting"),
    "errors from before a deletion do not use up its tries": (
        view(ON, deleted=NOW, errors=10**12, facts={ReadSystem(): Standing("x")}),
        "registration error",
    ),
}


@pytest.mark.parametrize(("before", "step"), CASES.values(), ids=CASES)
def test_decision(before, step):
    assert gist(before) == step


def test_a_grant_for_another_claim_allows_nothing():
    before = view(ON, online=False)
    spec = replace(before.spec, boot_mac_address="02:00:00:00:00:01")
    moved = dataclasses.replace(before, host=replace(before.host, spec=spec))
    assert gist(moved) == "wait"
