import json
from datetime import UTC, datetime

import msgspec
import pytest

from metalshard.crds.annotations import parse_hardware, parse_status
from metalshard.crds.deployment import Raid
from metalshard.crds.hardware import Hardware, Nic
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Condition, ConditionStatus
from metalshard.crds.status import HostStatus, Interval, State

GO_STATUS = {
    "operationalStatus": "servicing",
    "errorType": "servicing error",
    "lastUpdated": None,
    "provisioning": {
        "state": "provisioned",
        "ID": "1",
        "image": {"url": ""},
        "rootDeviceHints": {},
        "raid": {"hardwareRAIDVolumes": None, "softwareRAIDVolumes": []},
    },
    "goodCredentials": {},
    "triedCredentials": {"credentials": {}},
    "errorMessage": "",
    "poweredOn": True,
    "operationHistory": {"register": {"start": "2026-01-02T03:04:05Z", "end": None}, "inspect": {"start": None}},
    "errorCount": 0,
    "provisioningFailCount": 2,
}


def test_gos_encoding_reads_the_same_from_an_object_and_an_annotation():
    status = parse_status(json.dumps(GO_STATUS))
    host = {"metadata": {"creationTimestamp": None}, "status": GO_STATUS}
    assert msgspec.json.decode(json.dumps(host), type=BareMetalHost).status == status
    assert status.provisioning.state == State.PROVISIONED
    assert status.provisioning.raid == Raid(hardware_raid_volumes=None, software_raid_volumes=())
    assert status.operation_history.register == Interval(start=datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC))


def test_nulls_and_empty_strings_in_an_annotation_are_unset():
    text = '{"conditions": null, "errorType": "", "hardware": {"nics": [{"mac": "", "vlans": null}], "cpu": null}}'
    assert parse_status(text) == HostStatus(hardware=Hardware(nics=(Nic(),)))


def test_an_unknown_state_decodes():
    assert parse_status('{"provisioning": {"state": "levitating"}}').provisioning.state == "levitating"


def test_a_condition_always_has_a_message():
    condition = Condition(type="Ready", status=ConditionStatus.TRUE, reason="A", last_transition_time=datetime.now(UTC))
    assert msgspec.to_builtins(condition)["message"] == ""


def test_hardware_details():
    text = '{"ramMebibytes": 1024, "hostname": "", "nics": [{"name": "eth0", "lldp": null}]}'
    assert parse_hardware(text) == Hardware(ram_mebibytes=1024, nics=(Nic(name="eth0"),))


BAD = {
    "not JSON": (parse_status, "{", "error decoding status annotation"),
    "not an object": (parse_status, "[]", "Expected `object`"),
    "endless nesting": (parse_status, "[" * 200_000, "error decoding status annotation"),
    "an unlisted status": (parse_status, '{"operationalStatus": "fine"}', "operationalStatus"),
    "a time of no zone": (parse_status, '{"lastUpdated": "2026-01-01T00:00:00"}', "lastUpdated"),
    "a bad MAC": (parse_hardware, '{"nics": [{"mac": "none"}]}', r"nics\[0\].mac"),
    "a misspelt field": (parse_hardware, '{"nics": [{"speedGpbs": 1}]}', "unknown field 'speedGpbs'"),
}


@pytest.mark.parametrize(("parse", "text", "message"), BAD.values(), ids=BAD)
def test_bad_annotations_name_their_fault(parse, text, message):
    with pytest.raises(ValueError, match=message):
        parse(text)
