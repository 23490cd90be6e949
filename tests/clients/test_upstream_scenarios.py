"""What Metal3's own end-to-end suite asserts, where no test of the operator already does."""

import json

import pytest

from metalshard.bench.api import METAL3
from metalshard.crds import names
from tests.clients.observing import as_go_encodes, as_new, ledger, states, versions
from tests.operator import firmware_site as firmware
from tests.operator.agents import AgentSite
from tests.operator.site import ISO
from tests.support import eventually_sync, path

FORCE = '{"force": true}'
PLANTED = {"hostname": "wrong", "ramMebibytes": 4096}


@pytest.fixture(scope="module")
def site(collecting_cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with collecting_cluster() as cluster, AgentSite.open(cluster, folder, *firmware.QUICK_FIRMWARE) as site:
        yield site


def paused(site, server, **spec):
    """Enrol a host, and return it with the version from which to watch it."""
    host = site.add(server.machine, metadata={"annotations": {names.PAUSED: ""}}, **spec)
    since = host.get()
    return host.annotate({names.PAUSED: None}), since


def test_a_forced_reboot_of_an_available_host_shows_off_and_then_on(site):
    host = site.available(online=True).shows(poweredOn=True)
    since = host.get()
    host.annotate({names.REBOOT: FORCE}).until(lambda: len(host.machine.boots) == 2).shows(poweredOn=True)
    assert False in [each["status"]["poweredOn"] for each in versions(host, since)]
    assert host.annotate({f"{names.REBOOT}/test": FORCE}).shows(poweredOn=False).polled().machine.power == "Off"
    host.annotate({f"{names.REBOOT}/test": None}).shows(poweredOn=True)


def test_a_new_host_is_seen_inspecting_and_survives_a_detachment(site):
    host, since = paused(site, site.server(), inspectionMode=None)
    assert states(host.reaches("available"), since)[-2:] in (["inspecting", "available"], ["preparing", "available"])
    assert "inspecting" in states(host, since)
    host.annotate({names.DETACHED: ""}).shows("available", operationalStatus="detached")
    host.annotate({names.DETACHED: None}).reaches("available", operationalStatus="OK")


def test_a_supplied_inventory_is_corrected_by_inspection(site):
    annotations = {names.INSPECT: "disabled", names.HARDWARE_DETAILS: json.dumps(PLANTED)}
    host = site.available(site.server().machine, inspectionMode=None, metadata={"annotations": annotations})
    assert PLANTED.items() <= host.status["hardware"].items()
    assert not host.status["operationHistory"].get("inspect", {}).get("start")
    since = host.get()
    host.annotate({names.INSPECT: ""}).until(lambda: host.status["hardware"]["hostname"] == host.name)
    assert "inspecting" in states(host.reaches("available"), since)


def test_a_host_is_provisioned_detached_deleted_restored_and_deprovisioned(site):
    server = site.server()
    host = site.deploy(server).reaches("provisioned", poweredOn=True)
    assert server.machine.booted.medium == "disk"
    saved, secret, before = host.get(), site.api.get(host.secret_path), ledger(server)
    host.annotate({names.DETACHED: ""}).shows(operationalStatus="detached").delete().gone()
    host.until(lambda: site.api.find(host.secret_path) is None)

    site.api.create(path("secrets", site.namespace), as_new(secret) | {"metadata": {"name": f"{host.name}-bmc"}})
    metadata = {"name": host.name, "annotations": {names.STATUS: as_go_encodes(saved["status"])}}
    since = site.api.create(path("baremetalhosts", site.namespace), as_new(saved) | {"metadata": metadata})
    host.until(lambda: host.status["goodCredentials"]).reaches("provisioned").polled()
    assert (states(host, since), ledger(server)) == (["provisioned"], before)
    host.edit(image=None).reaches("available")
    assert server.storage["/dev/sda"].content == ""


def test_a_live_iso_host_is_seen_in_each_state(site):
    host = site.available()
    since = host.get()
    host.edit(image=ISO, online=True).reaches("provisioned").edit(image=None).reaches("available")
    assert states(host, since) == ["available", "provisioning", "provisioned", "deprovisioning", "available"]


def test_an_externally_provisioned_host_has_no_history_and_goes_with_all_that_it_owns(site):
    server = site.server(data=True)
    host = site.add(server.machine, inspectionMode=None, externallyProvisioned=True, online=True)
    history = host.reaches("externally provisioned").status["operationHistory"]
    assert not any(history.get(name, {}).get("start") for name in ("inspect", "provision"))
    host.until(lambda: site.api.find(host.companion("hostfirmwaresettings"))).delete().gone()
    owned = [host.secret_path, *map(host.companion, ("hostfirmwaresettings", "hostfirmwarecomponents"))]
    host.until(lambda: not any(map(site.api.find, owned)))
    assert server.storage.history == []


def test_an_inspected_host_becomes_externally_provisioned(site):
    server = site.server(data=True)
    host = site.available(server.machine, inspectionMode=None)
    since = host.get()
    host.edit(externallyProvisioned=True, image=site.image, online=True).reaches("externally provisioned")
    assert ("provisioning" in states(host, since), server.storage.history) == (False, [])
    host.delete().gone().until(lambda: site.api.find(host.companion("hardwaredata")) is None)


@pytest.mark.parametrize("state", ["inspecting", "provisioning"])
def test_a_host_that_is_detached_by_force_keeps_its_state_and_is_deleted_untouched(site, state):
    server = site.server(boot_seconds=3600)
    host = site.deploy(server, inspectionMode=None if state == "inspecting" else "disabled")
    host.until(lambda: server.machine.boots).annotate({names.DETACHED: FORCE})
    host.shows(state, operationalStatus="detached")
    before = ledger(server)
    host.delete().gone()
    assert (ledger(server), server.machine.power) == (before, "On")


def test_a_deployment_that_was_detached_by_force_is_finished_once_attached(site):
    server = site.server(held={"write_image"})
    host = site.deploy(server).until(lambda: "write_image" in server.begun)
    host.annotate({names.DETACHED: FORCE}).shows("provisioning", operationalStatus="detached")
    server.held.clear()
    host.annotate({names.DETACHED: None}).reaches("provisioned", poweredOn=True)
    assert (server.storage["/dev/sda"].content, server.machine.booted.medium) == (site.image["url"], "disk")


def test_fast_inspection_boots_nothing_and_knows_no_hostname_or_ip(site):
    host = site.available(inspectionMode="fast")
    hardware = host.status["hardware"]
    assert site.api.get(host.companion("hardwaredata"))["spec"]["hardware"] == hardware
    assert all((hardware["ramMebibytes"], hardware["cpu"]["count"], hardware["nics"]))
    assert not any([hardware.get("hostname"), *(nic.get("ip") for nic in hardware["nics"]), *host.machine.writes])


def test_firmware_objects_go_with_their_host_and_the_setting_outlives_it(site):
    machine = site.fleet.add()
    firmware.create(site, firmware.SETTINGS, machine.name, settings={"Sriov": "Enabled"})
    firmware.create(site, firmware.POLICIES, machine.name, firmwareSettings="onReboot")
    host = firmware.filled(site.available(machine)).delete().gone()
    host.until(lambda: not any(map(site.api.find, [host.secret_path, *map(host.companion, firmware.KINDS)])))
    host = firmware.filled(site.available(machine))
    assert firmware.status(host, firmware.SETTINGS)["settings"]["Sriov"] == "Enabled"


def test_an_externally_provisioned_host_is_serviced(site):
    host = site.add(externallyProvisioned=True, online=True).reaches("externally provisioned", poweredOn=True)
    firmware.create(site, firmware.POLICIES, host.name, firmwareSettings="onReboot", firmwareUpdates="onReboot")
    updates = firmware.ask_updates(firmware.ask_settings(host, Sriov="Enabled"), {"bios": "bios-9.9"})
    for plural in (firmware.SETTINGS, firmware.COMPONENTS):
        firmware.judged(host, plural, changed=True)
    since = host.get()
    host.annotate({names.REBOOT: ""}).until(lambda: firmware.status(host, firmware.COMPONENTS)["updates"] == updates)
    host.until(lambda: firmware.status(host, firmware.SETTINGS)["settings"]["Sriov"] == "Enabled")
    host.reaches("externally provisioned", operationalStatus="OK", poweredOn=True)
    assert "servicing" in [each["status"]["operationalStatus"] for each in versions(host, since)]
    assert host.machine.booted.medium == "disk"


@pytest.mark.parametrize("has_host", [True, False])
def test_a_data_image_that_is_not_attached_is_deleted_at_once(site, has_host):
    name = site.provisioned().name if has_host else "nobodys"
    metadata = {"name": name, "finalizers": [names.DATA_IMAGE_FINALIZER]}
    body = {"apiVersion": METAL3, "kind": "DataImage", "metadata": metadata, "spec": {"url": ISO["url"]}}
    site.api.create(path("dataimages", site.namespace), body)
    site.api.delete(where := path("dataimages", site.namespace, name))
    eventually_sync(lambda: site.api.find(where) is None)


def test_network_data_wins_over_the_agents_own_in_the_config_drive(site):
    server = site.server()
    agents, own = (site.secret(networkData=f"links: [{name}]") for name in ("agent", "own"))
    site.deploy(server, preprovisioningNetworkDataName=agents["name"], networkData=own).reaches("provisioned")
    assert json.loads(server.storage["/dev/sda"].config_file("network_data.json")) == {"links": ["own"]}
