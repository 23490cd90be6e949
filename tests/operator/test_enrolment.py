"""From a new object to `available`: registration, credentials and inventory."""

import base64
import json

import pytest

from tests.operator.site import Host, Site
from tests.support import host as manifest
from tests.support import path, secret

HARDWARE = {"hostname": "supplied", "ramMebibytes": 4096, "cpu": {"arch": "aarch64", "count": 8}}


def create(site, machine, name, address=None, mac=None, **spec):
    """Create a host and no Secret."""
    body = manifest(name, address or machine.address(), mac or machine.mac, inspectionMode="disabled", **spec)
    site.api.create(path("baremetalhosts", site.namespace), body)
    return Host(site, machine, path("baremetalhosts", site.namespace, name))


def give_secret(host, password=None):
    body = secret(
        f"{host.name}-bmc", " admin\n", password or host.machine.password, **{"ca.crt": host.site.fleet.ca_pem}
    )
    host.api.create(path("secrets", host.site.namespace), body)
    return host


def set_password(host, password):
    host.api.patch(host.secret_path, {"data": {"password": base64.b64encode(password.encode()).decode()}})


def test_a_new_host_becomes_available_and_its_machine_is_not_touched(site):
    host = site.available().told("Registered")
    status, held = host.status, site.api.get(host.secret_path)["metadata"]
    assert status["operationalStatus"] == "OK"
    assert status["hardwareProfile"] == "unknown"
    assert status["provisioning"]["rootDeviceHints"] == {"deviceName": "/dev/sda"}
    assert status["provisioning"]["bootMode"] == "UEFI"
    assert status["goodCredentials"] == status["triedCredentials"]
    assert status["goodCredentials"]["credentialsVersion"] == held["resourceVersion"]
    assert status["operationHistory"].keys() == {"register"}
    assert status["operationHistory"]["register"].keys() == {"start", "end"}
    assert host.conditions == {
        "Manageable": ("True", "Manageable"),
        "AvailableForProvisioning": ("True", "Available"),
        "Provisioned": ("False", "NotProvisioned"),
        "Ready": ("False", "NotProvisioned"),
        "Progressing": ("False", "NotProgressing"),
        "Healthy": ("True", "Healthy"),
    }
    assert host.get()["metadata"]["finalizers"] == ["baremetalhost.metal3.io"]
    assert [event[0] for event in host.events()] == ["Registered"]
    assert host.machine.writes == []


def test_a_quiet_host_is_polled_and_not_written(site):
    host = site.available()
    version = host.get()["metadata"]["resourceVersion"]
    assert host.polled(3).get()["metadata"]["resourceVersion"] == version
    assert host.machine.counters.logins == 1


def test_a_host_is_unmanaged_until_it_has_a_bmc(site):
    machine, where = site.fleet.add(), path("baremetalhosts", site.namespace, "bare")
    body = manifest("bare", "", machine.mac, inspectionMode="disabled")
    site.api.create(path("baremetalhosts", site.namespace), body | {"spec": {"online": False}})
    host = Host(site, machine, where).reaches("unmanaged", operationalStatus="discovered").told("Discovered")
    assert host.conditions["Manageable"] == ("False", "NotManaged")
    give_secret(host).edit(bmc={"address": machine.address(), "credentialsName": "bare-bmc"}).reaches("available")


def test_inspection_fills_status_hardware_data_and_architecture(site):
    host = site.available(inspectionMode=None).told("InspectionComplete")
    stored, data = host.get(), site.api.get(host.companion("hardwaredata"))
    assert host.machine.mac in [nic["mac"] for nic in stored["status"]["hardware"]["nics"]]
    assert data["spec"]["hardware"] == stored["status"]["hardware"]
    assert data["metadata"]["ownerReferences"][0]["controller"] is True
    assert stored["spec"]["architecture"] == "x86_64"
    assert stored["status"]["operationHistory"]["inspect"].keys() == {"start", "end"}
    assert host.machine.writes == []


def test_the_inspect_annotation_inspects_once_more(site):
    host = site.available(inspectionMode="fast")
    host.machine.edit(host.machine.model.system)["Model"] = "Rebuilt"
    host.annotate({"inspect.metal3.io": ""})
    host.until(lambda: host.status["hardware"]["systemVendor"]["productName"] == "Rebuilt").reaches("available")
    assert site.api.get(host.companion("hardwaredata"))["spec"]["hardware"] == host.status["hardware"]
    assert "inspect.metal3.io" not in host.annotations


def test_the_inspect_annotation_is_dropped_when_inspection_is_disabled(site):
    host = site.available().annotate({"inspect.metal3.io": ""})
    host.until(lambda: "inspect.metal3.io" not in host.annotations)
    assert "inspect" not in host.status["operationHistory"]


def test_agent_inspection_with_no_agent_names_the_way_out(site):
    host = site.add(inspectionMode="agent").fails("inspection error", "no agent image", "inspectionMode")
    host.edit(inspectionMode="fast").reaches("available", errorCount=0)


def test_hardware_details_come_from_their_annotation(site):
    host = site.available(metadata={"annotations": {"inspect.metal3.io/hardwaredetails": json.dumps(HARDWARE)}})
    assert host.status["hardware"] == HARDWARE
    assert "inspect.metal3.io/hardwaredetails" not in host.annotations


def test_hardware_data_that_the_user_made_wins(site):
    machine = site.fleet.add()
    data = {"apiVersion": "metal3.io/v1alpha1", "kind": "HardwareData", "metadata": {"name": machine.name}}
    site.api.create(path("hardwaredata", site.namespace), data | {"spec": {"hardware": HARDWARE}})
    other = {"annotations": {"inspect.metal3.io/hardwaredetails": '{"hostname": "loser"}'}}
    host = site.add(machine, metadata=other).reaches("available", hardware=HARDWARE)
    assert host.get()["spec"]["architecture"] == "aarch64"


def test_malformed_hardware_details_are_reported_and_kept(site):
    host = site.available().annotate({"inspect.metal3.io/hardwaredetails": '{"hostnme": "x"}'})
    host.fails("inspection error", "hostnme").edit(online=True).shows(poweredOn=True)
    host.annotate({"inspect.metal3.io/hardwaredetails": '{"hostname": "x"}'})
    host.reaches("available", hardware={"hostname": "x"})


def test_a_missing_secret_is_counted_once_and_found_when_it_comes(site):
    host = create(site, site.fleet.add(), "secretless").fails("registration error", "secretless-bmc", "does not exist")
    assert host.told("RegistrationError", "Warning").conditions["Manageable"] == ("False", "RegistrationFailed")
    assert host.status["errorCount"] == 1
    give_secret(host).reaches("available", errorCount=0)


def test_a_wrong_password_gets_one_try_until_the_secret_changes(site):
    host = give_secret(create(site, site.fleet.add(), "mistyped"), "wrong").fails("registration error")
    site.available().polled(3)
    assert host.machine.counters.failed_logins == 1
    assert "goodCredentials" not in host.status
    set_password(host, host.machine.password)
    host.reaches("available")


def test_the_next_worker_tries_a_password_that_was_corrected_while_the_bmc_was_away(cluster, tmp_path):
    with Site.open(cluster, tmp_path, "--patience-seconds", 600) as site:
        host = give_secret(create(site, site.fleet.add(), "corrected"), "wrong").fails("registration error")
        tried = host.status["triedCredentials"]
        host.machine.quirks.dead = "refuses"
        set_password(host, host.machine.password)
        host.until(lambda: host.status["triedCredentials"] != tried)
        site.operators[0].stop()
        host.machine.quirks.dead = ""
        site.start()
        host.reaches("available")


def test_rotated_credentials_are_proved_and_the_old_login_is_closed(site):
    host = site.provisioned()
    resets = host.machine.resets
    host.machine.password = "rotated"
    set_password(host, "rotated")
    version = site.api.get(host.secret_path)["metadata"]["resourceVersion"]
    host.until(lambda: host.status["goodCredentials"]["credentialsVersion"] == version).told("BMCAccessValidated")
    assert host.reaches("provisioned").machine.resets == resets
    assert len(host.machine.sessions) == 1


def test_a_label_on_the_secret_is_no_rotation(site):
    host = site.available()
    version = host.get()["metadata"]["resourceVersion"]
    site.api.patch(host.secret_path, {"metadata": {"labels": {"team": "a"}}})
    assert host.polled(3).get()["metadata"]["resourceVersion"] == version


def test_an_address_can_be_corrected_while_registering(site):
    wrong, right = site.fleet.add(dead="refuses"), site.fleet.add()
    host = give_secret(create(site, right, "readdressed", wrong.address())).fails("registration error")
    host.edit(bmc={"address": right.address()}).reaches("available")


@pytest.mark.parametrize(
    ("name", "changes", "words"),
    [
        ("ipmi", {"address": "ipmi://127.0.0.1"}, ["ipmi", "not supported yet"]),
        ("port", {"address": "redfish://127.0.0.1:70000"}, ["70000"]),
        ("profile", {"hardwareProfile": "acme"}, ["acme", "libvirt"]),
        ("options", {"metadata": {"annotations": {"metalshard.io/bmc-options": "fast"}}}, ["legacy-tls", "fast"]),
        ("record", {"metadata": {"annotations": {"metalshard.io/record": '{"v": 2}'}}}, ["cannot be read"]),
    ],
)
def test_bad_input_is_named_on_its_host(site, name, changes, words):
    host = give_secret(create(site, site.fleet.add(), name, online=True, **changes))
    assert host.fails("registration error", *words).machine.writes == []
    host.delete().gone()


@pytest.mark.parametrize("reply", ["huge", "endless", "garbage", "html", "deep", "not-object"])
def test_a_nonsensical_bmc_disturbs_no_other_host(site, reply):
    bad = site.add(site.fleet.add(hostile=reply)).fails("registration error")
    site.add(online=True).reaches("available", poweredOn=True)
    bad.delete().gone()


def test_the_later_of_two_hosts_changes_nothing_even_when_deleted(site):
    first = site.provisioned()
    writes = len(first.machine.writes)
    pathless = f"redfish://{first.machine.endpoint}"
    second = give_secret(create(site, first.machine, "second", pathless, "02:00:00:00:00:99", online=False))
    second.fails("registration error", first.name).delete().gone()
    assert len(first.polled().machine.writes) == writes
    assert first.reaches("provisioned", poweredOn=True)


def test_the_later_host_gets_the_machine_once_the_first_is_gone(site):
    first = site.available()
    second = site.add(first.machine, "heir").fails("registration error", first.name)
    first.delete().gone()
    second.reaches("available")


def test_a_host_that_never_logged_in_blocks_nobody(site):
    machine = site.fleet.add()
    squatter = give_secret(create(site, machine, "squatter"), "guess").fails("registration error")
    site.add(machine, online=True).reaches("available", poweredOn=True)
    squatter.fails("registration error", machine.name)
