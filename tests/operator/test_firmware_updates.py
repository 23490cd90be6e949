"""HostFirmwareComponents, and the servicing of deployed hosts."""

import pytest

from metalshard.bench.sim.bmc import serve
from metalshard.bench.sim.messages import Raw, Refusal
from metalshard.bench.sim.routes.bios import attributes
from metalshard.crds import names
from tests.operator.firmware_site import (
    COMPONENTS,
    POLICIES,
    QUICK_FIRMWARE,
    SETTINGS,
    ask_settings,
    ask_updates,
    create,
    filled,
    flashes,
    image,
    judged,
    media,
    status,
    versions,
)
from tests.operator.site import Site

REBOOT = {"reboot.metal3.io": ""}


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    flags = (*QUICK_FIRMWARE, "--bmc-relogin-seconds", "0.5")
    with Site.open(cluster, tmp_path_factory.mktemp("updates"), *flags) as site:
        yield site


def serviceable(site, machine=None, **spec):
    host = site.provisioned(machine, **spec)
    create(site, POLICIES, host.name, firmwareSettings="onReboot", firmwareUpdates="onReboot")
    return host


def at_rest(host):
    host.until(lambda: "firmware" not in host.annotations.get("metalshard.io/record", ""))
    return host.shows(operationalStatus="OK", poweredOn=True)


def test_all_that_is_pending_shares_one_boot_after_the_bmc(site):
    machine = site.fleet.add()
    images = {"bios": "bios-2.0", "nic:NIC1": "nic-NIC1-3.0", "bmc": "bmc-4.0"}
    updates = [{"component": component, "url": image(name)} for component, name in images.items()]
    create(site, COMPONENTS, machine.name, updates=updates)
    create(site, SETTINGS, machine.name, settings={"Sriov": "Enabled"})
    host = site.provisioned(machine)

    assert flashes(machine) == [image("bmc-4.0"), image("bios-2.0"), image("nic-NIC1-3.0")]
    assert media(machine) == ["setup", "cd"]
    assert versions(host) == {"bios": "2.0", "bmc": "4.0", "nic:NIC1": "3.0"}
    shown = status(host, COMPONENTS)
    assert shown["updates"] == updates
    assert all(each["initialVersion"] == "1.0.0" and each["updatedAt"] for each in shown["components"])
    assert attributes(machine)["Sriov"] == "Enabled"


def test_a_bmc_that_updates_itself_gets_no_power_command_and_marks_no_error(site):
    host = site.available(site.fleet.add(bmc_restart_seconds=2))
    ask_updates(host, {"bmc": "bmc-2.0"})
    host.until(lambda: host.machine.quirks.dead).edit(online=True)
    host.machine.fail("POST", "Sessions", 401)

    host.until(lambda: host.machine.resets)
    assert versions(host)["bmc"] == "2.0"
    assert not [event for event in host.events() if event[1] == "Warning"]
    assert len(flashes(host.machine)) == 1


def test_a_vanished_task_is_judged_by_the_version(site):
    good, bad = (site.available(site.fleet.add(tasks_vanish=True)) for _ in range(2))
    ask_updates(good, {"bios": "bios-2.0"})
    ask_updates(bad, {"bios": "corrupt"})

    judged(good, COMPONENTS, changed=False)
    bad.fails("preparation error", "version was still 1.0.0")
    assert "updates" not in status(bad, COMPONENTS)


def test_a_failed_flash_is_not_sent_again_until_its_url_changes(site):
    host = site.available()
    ask_updates(host, {"bios": "corrupt"})
    host.fails("preparation error", "bios", "VerificationFailed").polled(4)
    assert (flashes(host.machine), media(host.machine)) == ([image("corrupt")], [])

    ask_updates(host, {"bios": "bios-2.0"})
    judged(host, COMPONENTS, changed=False)
    host.reaches("available")


def test_a_flash_whose_answer_is_lost_is_neither_sent_again_nor_cut_short_by_a_boot(site):
    host = site.available(site.fleet.add(holds_flashes=True))

    def cut(request):
        return serve(request) and Raw() if request.path.endswith("SimpleUpdate") else None

    host.machine.interceptors.append(cut)
    ask_updates(host, {"bios": "bios-2.0"})
    host.until(lambda: host.machine.boots or sum("/Tasks/" in each.path for each in host.machine.requests) > 5)
    assert not host.machine.boots
    host.machine.quirks.holds_flashes = False
    judged(host, COMPONENTS, changed=False)
    assert len(flashes(host.machine)) == 1


def test_an_unknown_component_is_named_and_nothing_is_flashed(site):
    host = site.available()
    ask_updates(host, {"bios": "bios-2.0", "nic:absent": "nic-absent-1"})
    assert "nic:absent" in judged(host, COMPONENTS, changed=True, valid=False)
    assert not host.polled().machine.writes


def test_a_nic_that_is_listed_only_while_the_machine_is_on_is_flashed_in_setup(site):
    def hide(request):
        if request.path.rstrip("/").endswith("NetworkAdapters") and request.machine.power != "On":
            raise Refusal(404, "ResourceMissingAtURI")

    host = site.available(online=True).shows(poweredOn=True)
    machine = filled(host).machine
    machine.interceptors.append(hide)
    ask_updates(host, {"bios": "bios-2.0", "nic:NIC1": "nic-NIC1-3.0"})
    judged(host, COMPONENTS, changed=False)
    host.reaches("available", poweredOn=True).until(lambda: len(machine.boots) >= 5)

    assert flashes(machine) == [image("nic-NIC1-3.0"), image("bios-2.0")]
    assert (versions(host)["nic:NIC1"], media(host.polled().machine)[1:-1]) == ("3.0", ["setup"] * 3)


def test_an_image_is_not_flashed_again_for_an_object_or_a_host_that_is_made_anew(site):
    host = site.available()
    updates = ask_updates(host, {"bios": "bios-2.0"})
    judged(host, COMPONENTS, changed=False)
    host.reaches("available")

    def renew_components():
        site.api.delete(host.companion(COMPONENTS))
        ask_updates(host, {"bios": "bios-2.0"})
        judged(host, COMPONENTS, changed=False)
        host.reaches("available").polled()
        assert (status(host, COMPONENTS)["updates"], len(flashes(host.machine))) == (updates, 1)

    renew_components()
    old = host.get()
    host.annotate({names.DELETE_FOR_MOVE: ""}).delete().gone()
    metadata = {"name": host.name, "annotations": old["metadata"]["annotations"]}
    site.api.create(host.path.rpartition("/")[0], old | {"metadata": metadata, "status": {}})
    renew_components()


def test_a_deletion_waits_for_the_flash(site):
    host = site.available(site.fleet.add(holds_flashes=True))
    ask_updates(host, {"bios": "bios-2.0"})
    host.until(lambda: flashes(host.machine)).delete().polled(3)
    assert (host.state, host.machine.resets) == ("preparing", [])

    host.machine.quirks.holds_flashes = False
    host.gone()
    assert (host.machine.power, host.machine.boot["BootSourceOverrideEnabled"]) == ("Off", "Disabled")


@pytest.mark.parametrize("name", ["dell-r750-idrac9", "hpe-dl385-gen10plus-ilo5", "supermicro-sys821ge-x13"])
def test_recorded_machines_are_flashed(site, dump, name):
    host = site.available(site.fleet.add(dump(name)))
    ask_updates(host, {"bios": "bios-9.9"})
    judged(host, COMPONENTS, changed=False)
    assert (versions(host)["bios"], media(host.machine)) == ("9.9", ["setup"])
    assert any(component.startswith("nic:") for component in versions(host))


@pytest.mark.parametrize("stays_on", [False, True], ids=["off and on", "disablePowerOff"])
def test_an_edit_reboots_nothing_and_a_reboot_services_the_host(site, stays_on):
    host = serviceable(site, site.fleet.add(holds_flashes=True), disablePowerOff=stays_on)
    machine, before = host.machine, len(host.machine.writes)
    ask_updates(ask_settings(host, Sriov="Enabled"), {"bios": "bios-2.0"})
    judged(host, SETTINGS, changed=True)
    judged(host, COMPONENTS, changed=True)
    assert len(host.polled().machine.writes) == before

    host.annotate(REBOOT).shows("provisioned", operationalStatus="servicing")
    machine.quirks.holds_flashes = False
    judged(host, SETTINGS, changed=False)
    judged(host, COMPONENTS, changed=False)
    at_rest(host)
    assert media(machine) == ["cd", "cd"]
    assert not stays_on or not any(write.effect == "power off" for write in machine.writes)


def test_a_reboot_applies_only_what_the_policy_allows(site):
    host = site.provisioned()
    ask_updates(ask_settings(host, Sriov="Enabled"), {"bios": "bios-2.0"})
    host.annotate(REBOOT).until(lambda: len(host.machine.boots) == 2)
    assert attributes(host.machine)["Sriov"] == "Disabled"

    create(site, POLICIES, host.name, firmwareSettings="onReboot")
    host.edit(firmware={"virtualizationEnabled": False}).annotate(REBOOT)
    judged(host, SETTINGS, changed=False)
    assert at_rest(host).status["provisioning"]["firmware"] == {"virtualizationEnabled": False}
    assert (flashes(host.machine), len(host.machine.boots)) == ([], 3)


def test_failed_servicing_leaves_the_host_running_until_the_spec_is_emptied(site):
    host = serviceable(site)
    ask_updates(host, {"bios": "corrupt"})
    host.annotate(REBOOT).fails("servicing error", "bios").shows(poweredOn=True)

    host.annotate(REBOOT).until(lambda: len(host.machine.boots) == 3)
    assert len(flashes(host.machine)) == 1
    ask_updates(host, {})
    at_rest(host)


def test_a_switch_that_the_bios_lacks_does_not_keep_a_deployed_host_off(site):
    machine = site.fleet.add()
    del machine.edit(f"{machine.model.system}/Bios")["Attributes"]["Sriov"]
    host = serviceable(site, machine).edit(firmware={"sriovEnabled": True})

    host.annotate(REBOOT).fails("servicing error", "sriovEnabled").shows(poweredOn=True)
    at_rest(host.edit(firmware=None))
    assert media(machine) == ["cd", "cd"]


def test_a_host_can_be_fenced_while_its_settings_are_awaited(site):
    host = ask_settings(serviceable(site, site.fleet.add()), Sriov="Enabled")
    host.machine.on_boot.insert(0, lambda machine: machine.state.pop("bios pending", None))
    host.annotate(REBOOT).until(lambda: len(host.machine.boots) == 2).shows(poweredOn=True)
    host.annotate({"reboot.metal3.io/fence": ""}).shows(poweredOn=False)

    del host.machine.on_boot[0]
    host.annotate({"reboot.metal3.io/fence": None})
    judged(host, SETTINGS, changed=False)
    at_rest(host)


def test_the_limit_holds_a_bad_image_back_and_a_dead_worker_repeats_no_flash(cluster, tmp_path):
    flags = (*QUICK_FIRMWARE, "--flash-limit", "1", "--lease-seconds", "3")
    with Site.open(cluster, tmp_path, *flags) as site:
        first, second = site.available(site.fleet.add(holds_flashes=True)), site.available()
        ask_updates(first, {"bios": "corrupt"})
        first.until(lambda: flashes(first.machine))
        site.operators[0].kill()
        site.start(*flags)
        ask_updates(second, {"bios": "bios-2.0"})
        second.shows(operationalStatus="delayed")

        deployed = serviceable(site)
        ask_updates(deployed, {"bios": "bios-2.0"})
        deployed.annotate(REBOOT).told("FirmwareUpdateDeferred", "Warning")
        at_rest(deployed.until(lambda: len(deployed.machine.boots) == 2))
        assert not flashes(deployed.machine)

        first.machine.quirks.holds_flashes = False
        first.fails("preparation error", "bios").polled(3)
        assert (len(flashes(first.machine)), second.machine.writes) == (1, [])
        ask_updates(first, {})
        judged(second, COMPONENTS, changed=False)
        second.reaches("available", operationalStatus="OK")
        judged(deployed.annotate(REBOOT), COMPONENTS, changed=False)
