import base64

import pytest
import yaml

from metalshard.bench.sim.generic import generic
from metalshard.shardctl.enrolment import sheet
from tests.support import path

HEADER = "name,address,username,password,mac"
ROW = "n1,bmc1.example/redfish/v1/Systems/1,root,hunter2,52:54:00:00:00:01"
CLEAN = f"{HEADER}\n{ROW}\n"

AS_SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces after commas": CLEAN.replace(",", ", "),
    "a byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "a title and empty rows": f"Rack 7, new,,,\n,,,,\n{HEADER}\n\n,,,,\n{ROW}\n,,,,\n",
    "other titles": f"Name,BMC Address,User,PASSWORD,MAC address\n{ROW}\n",
    "further columns": f",{HEADER},notes,\n1,{ROW},by the door,\n",
    "the header again, and a comment": f"{CLEAN}{HEADER}\n# the end\n",
    "other spellings": f"{HEADER}\nN1,https://BMC1.example/redfish/v1/Systems/1,root,hunter2,52-54-00-00-00-01\n",
}

BAD = {
    "no header": (ROW, "row 1: there is no header with name"),
    "a column missing": ("name,address,username\n", "no header with password"),
    "a misspelt column": (f"{HEADER},externaly provisioned\n", "Did you mean externallyProvisioned"),
    "a column twice": (f"{HEADER},MAC\n", "row 1, column mac: appears twice"),
    "an empty cell": (f"Title\n{HEADER}\n\nn1,bmc,root,,\n", "row 4, column password: is empty"),
    "an unquoted comma": (f"{HEADER}\nn1,bmc,root,a,hunter2,52:54:00:00:00:01\n", "row 2: has more cells"),
    "a shifted password": (f"{HEADER}\nn1,bmc,root,a,hunter2\n", "row 2, column mac: is not a MAC"),
    "swapped cells": (f"{HEADER}\nn1,hunter2!,root,bmc,\n", "row 2, column address: is not of the form"),
    "a password in the address": (f"{HEADER}\nn1,https://a:hunter2@bmc,a,b,\n", "column address: must not hold"),
    "an open quotation": (f'{CLEAN}n2,bmc,root,"hunter2,\n', "row 3: is not valid CSV"),
    "IPMI": (f"{HEADER}\nn1,ipmi://bmc,root,hunter2,\n", "not supported yet"),
    "a bad label": (f"{HEADER},labels\n{ROW},rack\n", "row 2, column labels"),
    "a name twice": (f"{CLEAN}n1,bmc2,root,hunter2,\n", "row 3, column name: is the same as in row 2"),
    "a machine twice": (f"{CLEAN}n2,bmc1.example,root,hunter2,\n", "column address: names the same machine as row 2"),
    "a MAC twice": (f"{CLEAN}n2,bmc2,root,hunter2,5254.0000.0001\n", "column mac: is the same as that of row 2"),
    "a driver that needs a MAC": (f"{HEADER}\nn1,redfish://bmc,root,hunter2,\n", "row 2, column mac: is empty"),
    "no rows": (HEADER, "no machines"),
    "another encoding": (CLEAN.encode("utf-16"), "--encoding"),
}


@pytest.fixture
def dry(shardctl):
    return lambda text, *flags, **options: shardctl("import", "--dry-run", "-", *flags, input=text, **options)


@pytest.mark.parametrize("text", AS_SAVED.values(), ids=AS_SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(dry, text):
    assert dry(text, "--offline").out == dry(CLEAN, "--offline").out


@pytest.mark.parametrize(("text", "message"), BAD.values(), ids=BAD)
def test_a_bad_file_is_refused_without_quoting_it(dry, text, message):
    run = dry(text, "--offline", code=1)
    assert message in run.err
    assert "hunter2" not in run.err
    assert not run.out


@pytest.mark.parametrize("password", [" padded ", "007", "true", 'a"b,c;d', "=1+1", "pässwörd: #"])
def test_passwords_are_kept_as_written(dry, password):
    quoted = password.replace('"', '""')
    secret, _ = yaml.safe_load_all(dry(CLEAN.replace("hunter2", f'"{quoted}"'), "--offline").out)
    assert secret["stringData"] == {"username": "root", "password": password}


def test_optional_columns_reach_the_host(dry):
    text = f"{HEADER},labels,Online,boot mode,root device,namespace\n{ROW},rack=r7; a.io/b=c,YES,uefi,/dev/vda,lab\n"
    _, host = dry(text.encode("utf-16"), "--offline", "--encoding", "utf-16", "-o", "json").json["items"]
    assert host["metadata"] == {"name": "n1", "namespace": "lab", "labels": {"rack": "r7", "a.io/b": "c"}}
    assert host["spec"] == {
        "online": True,
        "bmc": {"address": "redfish-virtualmedia://bmc1.example/redfish/v1/Systems/1", "credentialsName": "n1-bmc"},
        "bootMACAddress": "52:54:00:00:00:01",
        "bootMode": "UEFI",
        "rootDeviceHints": {"deviceName": "/dev/vda"},
    }


def test_limits(dry, monkeypatch):
    monkeypatch.setattr(sheet, "MAX_ROWS", 1)
    assert "row 3: is past the limit" in dry(f"{CLEAN}n2,bmc2,root,x,\n", "--offline", code=1).err
    assert "larger than 32 MiB" in dry(b"x" * (sheet.MAX_BYTES + 1), "--offline", code=1).err


@pytest.fixture
def enrol(shardctl, kubeconfig, threaded_fleet, tmp_path):
    (tmp_path / "ca.pem").write_text(threaded_fleet.ca_pem)
    flags = "--kubeconfig", kubeconfig, "--ca-file", tmp_path / "ca.pem"
    return lambda *rows, more=(), **options: shardctl(
        "import", "-", *flags, *more, input="\n".join([f"{HEADER},labels", *rows]), **options
    )


def row(machine, name, password=None, labels=""):
    return f"{name},{machine.origin},{machine.username},{password or machine.password},,{labels}"


def stored(api, namespace):
    return [item for kind in ("baremetalhosts", "secrets") for item in api.items(path(kind, namespace))]


def test_the_bmc_fills_in_and_a_second_run_changes_nothing(enrol, api, namespace, threaded_fleet):
    machine = threaded_fleet.add()
    assert "1 created" in enrol(row(machine, "a")).out
    host, secret = before = stored(api, namespace)
    assert (host["spec"]["bmc"]["address"], host["spec"]["bootMACAddress"]) == (machine.address(), machine.mac)
    assert base64.b64decode(secret["data"]["password"]).decode() == machine.password
    assert not threaded_fleet.ledger
    assert not machine.sessions

    requests = len(machine.requests)
    assert "0 created, 0 updated, 1 unchanged" in enrol(row(machine, "a")).out
    assert stored(api, namespace) == before
    assert len(machine.requests) == requests


def test_one_bad_row_keeps_all_out(enrol, api, namespace, threaded_fleet):
    good, locked = threaded_fleet.add(), threaded_fleet.add()
    run = enrol(row(good, "a"), row(locked, "b", "hunter2"), code=1)
    assert "row 3, column password: the BMC refused" in run.err
    assert locked.counters.failed_logins == 1
    assert stored(api, namespace) == []


def test_an_existing_host_keeps_its_machine_and_login(enrol, api, namespace, threaded_fleet):
    machine, other = threaded_fleet.add(), threaded_fleet.add(generic())
    enrol(row(machine, "a"))
    before = stored(api, namespace)
    assert "exists with another address" in enrol(row(other, "a"), code=1).err
    assert f"same machine as the host {namespace}/a" in enrol(row(machine, "b"), code=1).err
    assert "--update-logins" in enrol(row(machine, "a", "rotated"), code=1).err
    assert stored(api, namespace) == before

    assert "1 updated" in enrol(row(machine, "a", "rotated", "rack=r7"), more=["--update-logins"]).out
    host, secret = stored(api, namespace)
    assert host["metadata"]["labels"] == {"rack": "r7"}
    assert base64.b64decode(secret["data"]["password"]) == b"rotated"


def test_a_missing_namespace_is_found_before_any_write(shardctl, kubeconfig, api, namespace):
    text = f"{HEADER},namespace\n{ROW},\nn2,bmc2,root,x,,absent\n"
    assert "absent" in shardctl("import", "-", "--offline", "--kubeconfig", kubeconfig, input=text, code=1).err
    assert stored(api, namespace) == []
