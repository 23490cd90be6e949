import pytest
import yaml

from metalshard.bench.sim.generic import generic
from metalshard.bench.sim.thread import call


@pytest.fixture
def probe(shardctl, threaded_fleet, tmp_path):
    (tmp_path / "ca.pem").write_text(threaded_fleet.ca_pem)

    def run(machine, *flags, password=None, trust=("--ca-file", tmp_path / "ca.pem"), **options):
        login = "-u", machine.username, "--password-stdin"
        return shardctl("probe", machine.origin, *login, *trust, *flags, input=password or machine.password, **options)

    return run


def test_the_manifest_is_ready_and_the_machine_untouched(probe, threaded_fleet, kubectl):
    machine = threaded_fleet.add()
    call(threaded_fleet, machine.set_power, True)
    run = probe(machine, "--with-secret")
    secret, host = yaml.safe_load_all(run.out)
    assert secret["stringData"]["password"] == machine.password
    assert host["spec"] == {
        "online": True,
        "externallyProvisioned": True,
        "bmc": {"address": machine.address(), "credentialsName": secret["metadata"]["name"]},
        "bootMACAddress": machine.mac,
    }
    kubectl("apply", "-f", "-", input=run.out)
    assert not threaded_fleet.ledger
    assert not machine.sessions


def test_the_password_is_printed_only_on_request(probe, threaded_fleet):
    machine = threaded_fleet.add()
    machine.password = "hunter2"
    for run in (probe(machine), probe(machine, "-o", "json")):
        assert "BareMetalHost" in run.out
        assert "hunter2" not in run.out + run.err


def test_an_unknown_certificate_gets_no_password(probe, threaded_fleet):
    machine = threaded_fleet.add()
    assert "SHA-256" in probe(machine, trust=(), code=1).err
    assert not machine.requests
    assert yaml.safe_load(probe(machine, trust=["--insecure"]).out)["spec"]["bmc"]["disableCertificateVerification"]


def test_a_wrong_password_gets_one_try(probe, threaded_fleet):
    machine = threaded_fleet.add()
    run = probe(machine, "-o", "json", password="hunter2", code=1)
    assert [(each["name"], each["result"]) for each in run.json["checks"]] == [("TLS", "ok"), ("Login", "failed")]
    assert machine.counters.failed_logins == 1


def test_without_virtual_media_the_driver_boots_from_the_network(probe, threaded_fleet):
    machine = threaded_fleet.add(generic(media="none"))
    assert yaml.safe_load(probe(machine).out)["spec"]["bmc"]["address"] == machine.address("redfish")


def test_a_dell_gets_its_own_driver(probe, threaded_fleet, dump):
    machine = threaded_fleet.add(dump("dell-r750-idrac9"))
    assert yaml.safe_load(probe(machine).out)["spec"]["bmc"]["address"].startswith("idrac-")


def test_a_login_in_the_address_is_refused_unquoted(shardctl):
    assert "hunter2" not in shardctl("probe", "https://root:hunter2@bmc.invalid", code=2).err
