"""HostFirmwareSettings, FirmwareSchema and spec.firmware on hosts that are not deployed."""

import asyncio
import json
import threading

import pytest

from metalshard.bench.sim.routes.bios import attributes
from tests.operator.firmware_site import (
    COMPONENTS,
    QUICK_FIRMWARE,
    SETTINGS,
    ask_settings,
    create,
    filled,
    judged,
    media,
    status,
)
from tests.operator.site import ISO, Site
from tests.support import path


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    with Site.open(cluster, tmp_path_factory.mktemp("bios"), *QUICK_FIRMWARE) as site:
        yield site


def schema_of(host):
    return host.api.get(path("firmwareschemas", host.site.namespace, status(host, SETTINGS)["schema"]["name"]))


def test_like_machines_share_one_schema_and_one_download_and_no_password_is_published(site):
    hosts = [site.add() for _ in range(3)]
    schemas = [schema_of(filled(host)) for host in hosts]

    assert len({(each["metadata"]["uid"], each["metadata"]["resourceVersion"]) for each in schemas}) == 1
    assert schemas[0]["spec"]["schema"]["BootDelay"] == {
        "attribute_type": "Integer",
        "lower_bound": 0,
        "upper_bound": 60,
        "read_only": False,
    }
    assert sum("RegistryStore" in each.path for host in hosts for each in host.machine.requests) <= 1
    shown = status(hosts[0], SETTINGS)["settings"]
    assert (len(shown), shown["QuietBoot"], shown["BootDelay"]) == (198, "true", "5")
    assert not any(word in json.dumps([shown, schemas[0]]) for word in ("sesame", "DriveKey", "AdminPassword"))
    assert not any(host.machine.writes for host in hosts)


def test_an_edit_is_applied_by_a_boot_to_setup_even_if_the_bios_restarts_itself(site):
    host = site.available(site.fleet.add(restarts_to_apply=True))
    ask_settings(host, BootDelay="10", QuietBoot="false", Sriov="Disabled")

    judged(host, SETTINGS, changed=False)
    host.reaches("available", poweredOn=False)
    (staged,) = [write.body for write in host.machine.writes if write.operation == "PATCH Bios"]
    assert staged["Attributes"] == {"BootDelay": 10, "QuietBoot": False}
    assert media(host.machine) == ["setup", "setup"]
    assert host.machine.boot["BootSourceOverrideEnabled"] == "Disabled"
    assert "metalshard.io/record" not in host.annotations


def test_provisioning_does_not_overtake_settings_made_before_the_host(site):
    machine = site.fleet.add()
    create(site, SETTINGS, machine.name, settings={"Sriov": "Enabled"})
    host = site.provisioned(machine)

    assert media(machine) == ["setup", "cd"]
    assert status(host, SETTINGS)["settings"]["Sriov"] == "Enabled"


def test_provisioning_does_not_overtake_an_edit(site):
    host = ask_settings(site.available(), Sriov="Enabled").edit(online=True, image=ISO).reaches("provisioned")
    assert media(host.machine) == ["setup", "cd"]


def test_one_bad_key_blocks_the_others_but_not_provisioning(site):
    host = ask_settings(site.available(), Sriov="Enabled", BootDelay=61, DriveKey="hunter2")

    message = judged(host, SETTINGS, changed=True, valid=False)
    assert all(word in message for word in ("BootDelay", "maximum of 60", "DriveKey"))
    host.told("ValidationFailed", "Warning").polled()
    assert not host.machine.writes
    host.edit(online=True, image=ISO).reaches("provisioned")
    assert attributes(host.machine)["Sriov"] == "Disabled"
    assert "hunter2" not in message + site.logs()


def test_a_setting_that_does_not_take_is_reported_and_not_tried_again(site):
    machine = site.fleet.add()
    machine.on_boot.insert(0, lambda _: machine.state.pop("bios pending", None))
    host = ask_settings(site.available(machine), Sriov="Enabled")

    host.fails("preparation error", "had not applied Sriov").polled(4)
    assert (media(machine), machine.power) == (["setup"], "Off")
    ask_settings(host, Sriov=None).reaches("available")


def test_a_registry_that_does_not_arrive_holds_up_no_power_change(site):
    machine, asked, released = site.fleet.add(), threading.Event(), threading.Event()
    machine.edit(machine.model.system)["BiosVersion"] = "with a slow registry"

    async def stall(request):
        if "RegistryStore" in request.path:
            asked.set()
            await asyncio.to_thread(released.wait, 60)

    machine.interceptors.append(stall)
    host = site.available(machine).until(asked.is_set)
    host.edit(online=True).shows(poweredOn=True)
    assert not status(host, SETTINGS)
    released.set()
    filled(host)


def test_an_externally_provisioned_host_publishes_and_is_left_alone(site):
    host = ask_settings(site.add(externallyProvisioned=True), Sriov="Enabled")
    judged(host, SETTINGS, changed=True)
    assert not host.polled().reaches("externally provisioned").machine.writes


def test_deleted_objects_come_back(site):
    host = filled(site.available())
    for plural in (SETTINGS, COMPONENTS):
        site.api.delete(host.companion(plural))
    assert status(filled(host), SETTINGS)["settings"]["Sriov"] == "Disabled"


ALL_OFF = {"virtualizationEnabled": False, "simultaneousMultithreadingEnabled": False, "sriovEnabled": False}
RECORDED = {
    "dell-r750-idrac9": dict.fromkeys(("ProcVirtualization", "LogicalProc", "SriovGlobalEnable"), "Disabled"),
    "hpe-dl380a-gen11-ilo6": dict.fromkeys(("ProcVirtualization", "ProcHyperthreading", "Sriov"), "Disabled"),
    "lenovo-sr670v2-xcc": dict.fromkeys(
        ("Processors_IntelVirtualizationTechnology", "Processors_HyperThreading", "DevicesandIOPorts_SRIOV"), "Disabled"
    ),
    "supermicro-sys821ge-x13": {
        "IntelVirtualizationTechnology_3C6F": "Disable",
        "Hyper_Threading_ALL__F27F": "Disable",
        "SR_IOVSupport_0047": "Disabled",
    },
}


@pytest.mark.parametrize(("name", "expected"), RECORDED.items(), ids=RECORDED)
def test_spec_firmware_on_recorded_machines(site, dump, name, expected):
    host = site.available(site.fleet.add(dump(name)), firmware=ALL_OFF)

    assert host.status["provisioning"]["firmware"] == ALL_OFF
    assert expected.items() <= attributes(host.machine).items()
    assert expected.items() <= status(filled(host), SETTINGS)["settings"].items()
    assert all(schema_of(host)["spec"]["schema"][key]["allowable_values"] for key in expected)
    assert media(host.machine) == ["setup"]


def test_a_switch_that_the_bios_lacks_is_named_and_changes_nothing(site, dump):
    host = site.add(site.fleet.add(dump("hpe-dl385-gen10plus-ilo5")), firmware=ALL_OFF)

    host.fails("preparation error", "spec.firmware.virtualizationEnabled")
    assert not host.machine.writes
    host.edit(firmware={"virtualizationEnabled": None}).reaches("available")
    assert attributes(host.machine)["ProcSMT"] == "Disabled"


def test_a_refresh_shows_drift_and_otherwise_neither_it_nor_a_restart_writes(cluster, tmp_path):
    flags = ("--firmware-refresh-seconds", "0.3")
    with Site.open(cluster, tmp_path, *flags) as site:
        host = filled(site.available())
        host.machine.state["bios"] = {"BootDelay": 7}
        host.until(lambda: status(host, SETTINGS)["settings"]["BootDelay"] == "7")

        def seen():
            return [site.api.get(host.companion(plural)) for plural in (SETTINGS, COMPONENTS)], schema_of(host)

        def surveys():
            return sum(request.path.endswith("/NetworkAdapters") for request in host.machine.requests)

        before = seen()
        site.operators[0].stop()
        goal = surveys() + 2
        site.start(*flags)
        host.until(lambda: surveys() >= goal)
        assert seen() == before
