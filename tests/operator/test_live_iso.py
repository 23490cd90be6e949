"""Booting an ISO, and the edits that end or repeat that."""

import pytest

from metalshard.bench.sim.bmc import serve
from metalshard.bench.sim.messages import Raw
from tests.operator.site import ISO

OTHER = ISO | {"url": "http://images.example/other.iso"}


def test_an_iso_is_booted_and_then_taken_away(site):
    host = site.provisioned().told("ProvisioningComplete")
    machine = host.machine
    assert [(boot.medium, boot.url, boot.uefi) for boot in machine.boots] == [("cd", ISO["url"], True)]
    assert host.status["provisioning"]["image"] == ISO
    assert host.conditions["Ready"] == ("True", "Provisioned")
    machine.writes.clear()
    host.edit(image=None, online=False).reaches("available", poweredOn=False).told("DeprovisioningComplete")
    assert [write.operation for write in machine.writes][:2] == ["ComputerSystem.Reset", "VirtualMedia.EjectMedia"]
    assert (machine.media, machine.boot["BootSourceOverrideEnabled"]) == ({}, "Disabled")
    assert host.status["provisioning"]["image"] == {"url": ""}
    host.until(lambda: "metalshard.io/record" not in host.annotations)


def test_an_offline_host_waits_to_be_provisioned(site):
    host = site.available(image=ISO).polled()
    assert (host.state, host.machine.writes) == ("available", [])


def test_a_running_machine_is_stopped_before_it_boots_the_iso(site):
    host = site.add(online=True).reaches("available", poweredOn=True).edit(image=ISO).reaches("provisioned")
    assert (host.machine.resets, host.machine.booted.url) == (["On", "ForceOff", "On"], ISO["url"])


def test_only_a_new_url_redeploys(site):
    host = site.provisioned().edit(userData={"name": "new"}, bootMode="legacy", image={"checksum": "0" * 32})
    assert len(host.polled().machine.boots) == 1
    host.edit(image=OTHER).until(lambda: host.status["provisioning"]["image"]["url"] == OTHER["url"])
    assert (host.machine.booted.url, host.machine.booted.uefi) == (OTHER["url"], False)


def test_a_url_changed_during_provisioning_is_the_one_that_runs(site):
    host = site.add(site.fleet.add(power_seconds=1), online=True, image=ISO)
    host.until(lambda: host.machine.resets).edit(image=OTHER)
    host.until(lambda: host.status["provisioning"]["image"] == OTHER).reaches("provisioned")
    assert host.machine.booted.url == OTHER["url"]


def test_every_start_boots_the_iso_though_the_bmc_forgets(site):
    host = site.provisioned(site.fleet.add(once_only=True)).edit(online=False).shows(poweredOn=False)
    host.machine.media.clear()
    host.edit(online=True).shows(poweredOn=True)
    assert [boot.url for boot in host.machine.boots] == [ISO["url"]] * 2


def test_secure_boot_is_on_for_the_deployment_alone(site):
    host = site.provisioned(bootMode="UEFISecureBoot")
    assert host.machine.booted.secure_boot
    assert not host.edit(image=None).reaches("available").machine.secure_boot


def secure_idrac(site):
    machine = site.fleet.add(bios_jobs=True)
    machine.edit(machine.model.system)["Manufacturer"] = "Dell Inc."
    return site.provisioned(machine, bootMode="UEFISecureBoot")


@pytest.mark.parametrize("at_once", [True, False])
@pytest.mark.parametrize(("mode", "secure"), [("UEFISecureBoot", True), ("UEFI", False)])
def test_an_idrac_changes_secure_boot_between_isos_only_for_a_new_mode(site, mode, secure, at_once):
    host = secure_idrac(site)
    if not at_once:
        assert host.edit(image=None, online=False).reaches("available").machine.bios_job is None
    host.edit(image=OTHER, bootMode=mode, online=True).until(lambda: host.status["provisioning"]["image"] == OTHER)
    assert [boot.secure_boot for boot in host.machine.boots] == [True, secure]


def test_a_deleted_host_leaves_its_idrac_no_job_that_would_undo_the_next_ones_secure_boot(site):
    machine = secure_idrac(site).delete().gone().machine
    site.provisioned(machine, name=f"{machine.name}-again", bootMode="UEFISecureBoot")
    assert [boot.secure_boot for boot in machine.boots] == [True, True]


@pytest.mark.parametrize("carried_out", [False, True])
def test_the_end_of_secure_boot_is_sent_again_if_its_answer_is_lost(site, carried_out):
    host, lost = secure_idrac(site).edit(image=None, online=False).reaches("available"), []

    def lose_one(request):
        if lost or (request.method, request.path.rpartition("/")[2]) != ("PATCH", "SecureBoot"):
            return None
        lost.append(carried_out and serve(request))
        return Raw()

    host.machine.interceptors.append(lose_one)
    host.edit(image=OTHER, bootMode="UEFI", online=True).reaches("provisioned")
    assert (len(lost), [boot.secure_boot for boot in host.machine.boots]) == (1, [True, False])


def test_a_bmc_without_http_boot_is_found_out_before_the_power_is_cut(site):
    machine = site.fleet.add()
    machine.power = "On"
    del machine.boot["HttpBootUri"], machine.edit(machine.model.system)["Boot"]["HttpBootUri"]
    host = site.add(machine, driver="redfish-uefihttp", online=True, image=ISO)
    assert host.fails("provisioning error", "UEFI HTTP").machine.writes == []


def test_uefi_http_needs_no_virtual_drive(site):
    machine = site.provisioned(driver="redfish-uefihttp").machine
    assert (machine.booted.medium, machine.booted.url, machine.media) == ("http", ISO["url"], {})


def test_a_host_that_may_not_be_off_is_restarted_into_the_iso(site):
    host = site.add(online=True, disablePowerOff=True).reaches("available", poweredOn=True)
    assert host.edit(image=ISO).reaches("provisioned").machine.booted.url == ISO["url"]
    assert host.edit(image=None).reaches("available").machine.booted.medium == "disk"
    assert host.machine.resets == ["On", "ForceRestart", "ForceRestart"]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"automatedCleaningMode": "metadata", "image": ISO}, ["no agent image", "automatedCleaningMode"]),
        ({"image": {"url": "http://images.example/os.raw", "checksum": "0" * 32}}, ["no agent image", "live-iso"]),
        ({"image": {"url": "oci://images.example/os"}}, ["oci://", "not supported"]),
    ],
)
def test_what_cannot_be_deployed_is_named_before_the_machine_is_touched(site, spec, words):
    host = site.add(online=True, **spec).fails("provisioning error", *words)
    assert host.edit(image=None, online=False).reaches("available").machine.writes == []


def test_a_failing_image_is_given_five_attempts(site):
    machine = site.fleet.add()
    machine.fail("POST", "InsertMedia", 400, times=float("inf"))
    host = site.add(machine, online=True, image=ISO).fails("provisioning error", "attempt 5 of 5")
    host.shows("available", errorCount=5).polled()
    assert (host.state, machine.boots) == ("available", [])
    machine.interceptors.clear()
    host.edit(image=OTHER).reaches("provisioned", errorCount=0)


def test_a_failed_eject_is_seen_and_retried(site):
    host = site.provisioned()
    host.machine.fail("POST", "EjectMedia", 500, times=float("inf"))
    assert host.edit(image=None).fails("provisioning error").state == "deprovisioning"
    host.machine.interceptors.clear()
    assert host.reaches("available").machine.media == {}


def test_clearing_externally_provisioned_adopts_the_image(site):
    host = site.add(online=True, externallyProvisioned=True, image=ISO)
    host.reaches("externally provisioned", poweredOn=True).edit(externallyProvisioned=False).reaches("provisioned")
    assert (host.status["provisioning"]["image"], host.machine.resets) == (ISO, ["On"])


@pytest.mark.parametrize(
    "name", ["dell-r750-idrac9", "hpe-dl385-gen10plus-ilo5", "lenovo-sr670v2-xcc", "supermicro-sys821ge-x13"]
)
def test_a_recorded_machine_is_inspected_and_boots_an_iso(site, dump, name):
    host = site.provisioned(site.fleet.add(dump(name)), inspectionMode="fast")
    assert (host.machine.booted.medium, host.machine.booted.url) == ("cd", ISO["url"])
    assert host.status["hardware"]["ramMebibytes"] > 0
    host.delete().gone()
    assert (host.machine.power, host.machine.media) == ("Off", {})
