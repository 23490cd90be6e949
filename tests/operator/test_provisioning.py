"""Inspection, cleaning and writing disks, with the simulated agent."""

import json

import pytest

from metalshard.bench.agent.storage import GIB, Disk
from metalshard.crds import names
from tests.operator.agents import AgentSite
from tests.operator.site import ISO
from tests.support import path
from tests.worker.agent.test_inventory import FRAME

RAID = {"softwareRAIDVolumes": [{"level": "1"}]}


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    with AgentSite.open(cluster, tmp_path_factory.mktemp("site"), "--network-boot") as site:
        yield site


def test_one_boot_inspects_cleans_and_writes_and_nothing_secret_is_shown(site):
    server = site.server(lldp={"eth0": FRAME})
    user_data = site.secret(userData="canary-user-data")
    host = site.deploy(server, inspectionMode=None, userData=user_data, bootMode="UEFISecureBoot")
    host.reaches("provisioned", poweredOn=True).told("ProvisioningComplete")

    assert [(boot.medium, boot.secure_boot) for boot in server.machine.boots] == [("cd", False), ("disk", True)]
    assert server.storage.history == ["erase /dev/sda", "erase /dev/sdb", "write /dev/sda"]
    disk = server.storage["/dev/sda"]
    assert (disk.content, disk.config_file("user_data")) == (site.image["url"], b"canary-user-data")
    assert json.loads(disk.config_file("meta_data.json"))["uuid"] == host.get()["metadata"]["uid"]
    (nic,) = host.status["hardware"]["nics"]
    assert (nic["name"], nic["vlanId"], nic["lldp"]["switchSystemName"]) == ("eth0", 100, "leaf-3")
    assert site.installer_is_gone(server)

    iso_url = server.machine.boots[0].url
    shown = site.logs() + str(host.get()) + str(host.events()) + site.operators[0].metrics()
    for secret in ("canary", *server.tokens, iso_url.split("/")[-2]):
        assert secret not in shown


def test_an_idrac_boots_the_agent_without_secure_boot_and_each_image_with_it(site):
    server = site.server()
    server.machine.quirks.bios_jobs = True
    server.machine.edit(server.machine.model.system)["Manufacturer"] = "Dell Inc."
    host, other = site.deploy(server, bootMode="UEFISecureBoot").reaches("provisioned"), site.web.image("next.img")
    host.edit(image=other).until(lambda: host.status["provisioning"]["image"]["url"] == other["url"])
    assert [(boot.medium, boot.secure_boot) for boot in server.machine.boots] == [("cd", False), ("disk", True)] * 2


def test_deprovisioning_cleans_and_the_same_agent_writes_the_next_image(site):
    server = site.server()
    host = site.deploy(server).reaches("provisioned")
    server.storage["/dev/sdb"].content = "data"
    server.storage.history.clear()
    other = site.web.image("other.img")
    host.edit(image=other).until(lambda: host.status["provisioning"]["image"]["url"] == other["url"])
    assert server.storage.history == ["erase /dev/sda", "erase /dev/sdb", "write /dev/sda"]
    assert [boot.medium for boot in server.machine.boots] == ["cd", "disk", "cd", "disk"]

    host.delete().gone()
    assert [disk.content for disk in server.storage.disks] == ["", ""]
    assert server.machine.power == "Off"
    assert site.installer_is_gone(server)


def test_a_mistake_in_the_next_image_leaves_a_deployed_host_running_and_tended(site):
    server = site.server()
    host = site.deploy(server).reaches("provisioned")
    host.edit(image=site.image | {"url": site.image["url"] + ".typo"}).fails("provisioning error", "HTTP 404")
    host.annotate({names.REBOOT: '{"mode": "hard"}'}).until(lambda: len(server.machine.boots) == 3)
    host.shows("provisioned").edit(image=site.image).reaches("provisioned")
    assert server.begun == ["erase_devices_metadata", "write_image"]


def test_a_data_image_is_gone_before_the_next_deployment(site):
    server = site.server()
    host = site.deploy(server).reaches("provisioned")
    body = {"apiVersion": "metal3.io/v1alpha1", "kind": "DataImage", "metadata": {"name": host.name}}
    site.api.create(path("dataimages", site.namespace), body | {"spec": {"url": f"{site.web.url}/data.iso"}})
    host.until(lambda: site.api.get(host.companion("dataimages"))["metadata"]["finalizers"])
    host.annotate({names.REBOOT: '{"mode": "hard"}'}).until(lambda: server.machine.media)
    server.held.add("erase_devices_metadata")
    host.edit(image=site.web.image("next.img")).until(lambda: len(server.begun) == 3)
    assert list(server.machine.media.values()) == [server.machine.booted.url]
    server.held.clear()


def test_an_array_on_a_disk_that_is_spared_later_is_kept(site):
    server = site.server()
    host = site.deploy(server, raid=RAID).reaches("provisioned")
    host.annotate({names.SPARE_DISKS: '[{"deviceName": "/dev/sdb"}]'})
    host.edit(image=None, raid={"softwareRAIDVolumes": []}).fails("preparation error", "deletes every array")
    assert server.storage["/dev/md0"].content == site.image["url"]


def test_a_spared_disk_outlives_both_cleanings(site):
    server = site.server(data=True)
    spare = json.dumps([{"serialNumber": server.storage["/dev/sdb"].serial}])
    host = site.deploy(server, metadata={"annotations": {names.SPARE_DISKS: spare}}).reaches("provisioned")
    host.edit(image=None, online=False).reaches("available", poweredOn=False)
    assert [disk.content for disk in server.storage.disks] == ["", "data"]


def test_with_cleaning_disabled_only_the_root_disk_changes(site):
    server = site.server(data=True)
    hints = {"minSizeGigabytes": 600}
    host = site.deploy(server, automatedCleaningMode="disabled", rootDeviceHints=hints).reaches("provisioned")
    host.delete().gone()
    assert server.storage.history == ["write /dev/sdb"]


@pytest.mark.parametrize(
    ("driver", "spec", "medium", "uefi"),
    [
        ("redfish", {}, "network", True),
        ("redfish-uefihttp", {}, "http", True),
        ("redfish-virtualmedia", {"bootMode": "legacy"}, "cd", False),
        ("redfish-virtualmedia", {"disablePowerOff": True}, "cd", True),
    ],
)
def test_boot_methods(site, driver, spec, medium, uefi):
    server = site.server(ipxe_url=f"{site.web.gateway_http_url}/boot.ipxe")
    site.deploy(server, driver=driver, **spec).reaches("provisioned")
    assert [(boot.medium, boot.uefi) for boot in server.machine.boots] == [(medium, uefi), ("disk", uefi)]
    assert server.storage["/dev/sda"].content == site.image["url"]
    assert ("ForceOff" in server.machine.resets) != ("disablePowerOff" in spec)


def test_each_architecture_gets_its_own_agent(site):
    arm = site.server(architecture="aarch64")
    arm.held.add("write_image")
    host = site.deploy(arm, architecture="aarch64").until(lambda: "write_image" in arm.begun)
    assert b"kernel for arm" in site.fetch(arm.machine.boots[0].url)
    arm.held.clear()
    host.reaches("provisioned")
    site.deploy(site.server(), architecture="riscv64").fails("provisioning error", "no agent image for riscv64")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"image": {"url": "/gone.img"}}, "HTTP 404"),
        ({"image": {"format": "qcow2"}}, "is raw"),
        ({"image": {"checksum": "abc"}}, "digest in hex"),
        ({"userData": {"name": "absent"}}, "Secret absent does not exist"),
        ({"preprovisioningNetworkDataName": "absent"}, "Secret absent does not exist"),
        ({"metadata": {"annotations": {names.SPARE_DISKS: "sdb"}}}, "must be a JSON list"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_can_be_checked_beforehand_leaves_the_machine_untouched(site, spec, cause):
    image = site.image | spec.get("image", {})
    image["url"] = site.web.url + image["url"].removeprefix(site.web.url)
    server = site.server(data=True)
    host = site.deploy(server, **spec | {"image": image}).fails("provisioning error", cause)
    host.delete().gone()
    assert (server.machine.writes, server.storage.history) == ([], [])


def test_a_secret_that_comes_late_lets_the_deployment_go_on(site):
    host = site.deploy(site.server(), userData={"name": "late"}).fails("provisioning error", "late")
    site.secret("late", value="")
    host.reaches("provisioned")


def test_a_wrong_hint_wipes_nothing_and_its_correction_is_tried(site):
    server = site.server(data=True)
    host = site.deploy(server, rootDeviceHints={"serialNumber": "typo"})
    host.fails("provisioning error", "No disk matches", "/dev/sdb", "attempt 5 of 5").shows("available")
    assert server.storage.history == []
    assert site.installer_is_gone(server)
    host.edit(rootDeviceHints={"serialNumber": server.storage["/dev/sdb"].serial}).reaches("provisioned")


def test_a_wrong_hint_for_the_next_image_leaves_the_last_on_its_disk(site):
    server = site.server()
    host = site.deploy(server).reaches("provisioned")
    host.edit(image=site.web.image("hinted.img"), rootDeviceHints={"serialNumber": "typo"})
    host.fails("provisioning error", "No disk matches")
    assert server.storage["/dev/sda"].content == site.image["url"]
    host.edit(rootDeviceHints=None).reaches("provisioned")


def test_a_failing_write_stops_after_five_attempts_with_the_installer_gone(site):
    server = site.server(failing={"write_image"})
    host = site.deploy(server).fails("provisioning error", "write_image", "Input/output error", "attempt 5 of 5")
    host.shows("available", poweredOn=False).until(lambda: site.installer_is_gone(server)).polled()
    assert server.begun.count("write_image") == 5
    assert "disk" not in [boot.medium for boot in server.machine.boots]


@pytest.mark.parametrize("mishap", ["the agent restarts", "the power fails"])
def test_a_write_that_is_cut_short_is_never_taken_for_done(site, mishap):
    server = site.server(held={"write_image"})
    host = site.deploy(server).until(lambda: "write_image" in server.begun)
    if mishap == "the agent restarts":
        site.call(server.restart_agent)
    else:
        site.call(server.machine.set_power, False)
    server.held.clear()
    host.reaches("provisioned").told("ProvisioningError", "Warning")
    assert server.storage["/dev/sda"].content == site.image["url"]


def test_an_image_that_changes_in_mid_write_is_written_anew(site):
    server = site.server(held={"write_image"})
    host = site.deploy(server).until(lambda: "write_image" in server.begun)
    other = site.web.image("second.img")
    host.edit(image=other).until(lambda: server.begun.count("write_image") == 2)
    server.held.clear()
    host.reaches("provisioned")
    assert server.storage["/dev/sda"].content == host.status["provisioning"]["image"]["url"] == other["url"]


def test_custom_deploy_runs_among_the_agents_own_steps(site):
    server = site.server(custom_steps={"tune": 60, "install": 0, "attest": 90, "unused": 0})
    user_data = site.secret(userData="ignition")
    site.deploy(server, image=None, customDeploy={"method": "install"}, userData=user_data).reaches("provisioned")
    assert server.begun == ["erase_devices_metadata", "attest", "install", "tune"]
    assert server.custom_runs[1][1]["instance_info"]["configdrive"]["user_data"] == "ignition"

    careful = site.server(custom_steps={"install": 0})
    spare = {"annotations": {names.SPARE_DISKS: '[{"deviceName": "/dev/sdb"}]'}}
    site.deploy(careful, customDeploy={"method": "install"}, metadata=spare).reaches("provisioned")
    ((_, node),) = careful.custom_runs
    assert (node["automated_clean"], node["properties"]["skip_block_devices"][0]) == (False, {"name": "s== /dev/sdb"})

    lacking = site.server(data=True)
    site.deploy(lacking, customDeploy={"method": "install"}).fails("provisioning error", "no deploy step named")
    assert lacking.storage.history == []


def test_software_raid_holds_the_image_and_is_built_again_after_use(site):
    server = site.server(data=True)
    host = site.deploy(server, raid=RAID, automatedCleaningMode="disabled").reaches("provisioned")
    build = ["erase /dev/sda", "erase /dev/sdb", "create /dev/md0"]
    assert server.storage.history == [*build, "write /dev/md0"]
    assert host.status["provisioning"]["raid"] == RAID
    server.storage.history.clear()
    host.edit(image=None).until(lambda: server.storage.history == ["delete /dev/md0", *build]).reaches("available")
    host.edit(raid={"softwareRAIDVolumes": []}).until(lambda: len(server.storage.disks) == 2).reaches("available")


@pytest.mark.parametrize("live", [False, True])
def test_cleaning_before_first_use_wipes_a_new_array_and_not_its_members(site, live):
    server = site.server()
    server.storage.udev_lags = True
    site.deploy(server, raid=RAID, image=ISO if live else site.image).reaches("provisioned")
    assert server.storage.history[2:] == ["create /dev/md0", "erase /dev/md0", *["write /dev/md0"] * (not live)]


def test_the_image_goes_to_the_mirror_though_it_is_built_last(site):
    server = site.server()
    volumes = [{"level": "1"}, {"level": "0", "sizeGibibytes": 200}]
    site.deploy(server, raid={"softwareRAIDVolumes": volumes}).reaches("provisioned")
    assert [disk.size for disk in server.storage.disks if disk.content] == [server.storage["/dev/sda"].size]


def test_beside_a_spared_disk_our_array_is_cleaned_and_one_that_did_not_start_is_kept(site):
    server = site.server()
    stopped = Disk("/dev/md127", GIB, content="data", members=("/dev/sdc",), running=False)
    server.storage.disks += [Disk("/dev/sdc", GIB, "C"), stopped]
    spare = {"annotations": {names.SPARE_DISKS: '[{"serialNumber": "C"}]'}}
    site.deploy(server, raid=RAID, metadata=spare).reaches("provisioned").delete().gone()
    assert (server.storage["/dev/md0"].content, server.storage["/dev/md127"].content) == ("", "data")


def test_an_array_that_the_spec_has_dropped_is_cleaned_away_before_its_disk_is_written(site):
    server = site.server()
    host = site.deploy(server, raid=RAID).reaches("provisioned")
    server.storage.history.clear()
    host.edit(raid=None, image=site.web.image("plain.img")).until(lambda: server.storage["/dev/sda"].content)
    assert server.storage.history == ["erase /dev/md0", "delete /dev/md0", "write /dev/sda"]


def test_without_cleaning_such_an_array_stays_until_it_is_deleted(site):
    server = site.server()
    host = site.deploy(server, raid=RAID, automatedCleaningMode="disabled").reaches("provisioned")
    server.storage.history.clear()
    host.edit(raid=None, image=site.web.image("kept.img")).fails("provisioning error", "outside software RAID")
    assert server.storage.history == []
    host.edit(raid={"softwareRAIDVolumes": []}, image=site.image).reaches("provisioned")
    assert server.storage.history == ["delete /dev/md0", "write /dev/sda"]


def test_a_layout_that_cannot_be_built_deletes_nothing(site):
    server = site.server(data=True)
    volume = {"level": "1", "physicalDisks": [{"deviceName": "/dev/sda"}, {"deviceName": "/dev/sdz"}]}
    host = site.deploy(server, raid={"softwareRAIDVolumes": [volume]}).fails("preparation error", "/dev/sdz")
    assert server.begun == []
    host.edit(raid=None).reaches("provisioned")


def test_a_live_iso_is_booted_on_clean_disks(site):
    server = site.server(data=True)
    site.deploy(server, image=ISO).reaches("provisioned")
    assert server.storage.history == ["erase /dev/sda", "erase /dev/sdb"]
    assert server.machine.booted.url == ISO["url"]


def test_an_inspected_host_is_switched_off_and_can_be_inspected_again(site):
    server = site.server()
    host = site.deploy(server, image=None, online=False, inspectionMode="agent").reaches("available", poweredOn=False)
    host.until(lambda: site.installer_is_gone(server))
    server.lldp = {"eth0": FRAME}
    host.annotate({names.INSPECT: ""}).until(lambda: host.status["hardware"]["nics"][0]["lldp"])
    host.reaches("available", poweredOn=False)
    assert (len(server.machine.boots), server.begun) == (2, [])


def test_an_idle_agent_that_has_gone_is_booted_again(site):
    server = site.server()
    host = site.deploy(server, image=None, inspectionMode="agent").reaches("available")
    site.call(server.machine.restart)
    host.edit(image=site.image).reaches("provisioned")
    assert [boot.medium for boot in server.machine.boots] == ["cd", "disk", "cd", "disk"]
    assert not [event for event in host.events() if event[1] == "Warning"]


def test_a_machine_installed_by_other_means_is_not_stopped_as_an_idle_agent(site):
    server = site.server()
    host = site.deploy(server, image=None, inspectionMode="agent").reaches("available")
    site.call(server.machine.restart)
    host.edit(externallyProvisioned=True).reaches("externally provisioned")
    assert server.machine.resets == ["On"]
    assert site.installer_is_gone(server)


def test_an_idle_agent_that_does_not_answer_is_shut_down_before_it_loses_its_medium(site):
    server = site.server()
    host = site.deploy(server, image=None, inspectionMode="agent").reaches("available")
    site.call(server.stop_agent)
    server.machine.quirks.power_seconds = 1
    host.edit(online=False).until(lambda: site.installer_is_gone(server))
    assert server.machine.resets == ["On", "GracefulShutdown"]
    assert not [write for write in server.machine.writes if "while running" in write.effect]


def test_a_shutdown_of_what_may_not_be_the_agent_is_not_forced_by_a_hand_over(site):
    server = site.server()
    host = site.deploy(server, image=None, inspectionMode="agent").reaches("available")
    site.call(server.machine.restart)
    server.machine.quirks.ignored_resets = ("GracefulShutdown",)
    host.edit(online=False).until(lambda: "GracefulShutdown" in server.machine.resets)
    host.edit(externallyProvisioned=True).reaches("externally provisioned").polled()
    assert "ForceOff" not in server.machine.resets


def test_a_cleaning_that_fails_is_retried_and_given_up_only_by_a_deletion(site):
    server = site.server()
    host = site.deploy(server).reaches("provisioned")
    server.failing.add("erase_devices_metadata")
    host.edit(image=None).fails("provisioning error", "erase_devices_metadata")
    host.until(lambda: server.begun.count("erase_devices_metadata") > 2).shows("deprovisioning")
    host.delete().gone().told("DeprovisioningAbandoned", "Warning")
    assert site.installer_is_gone(server)


def test_a_host_deleted_while_its_agent_is_awaited_goes_at_once(site):
    server = site.server(boot_seconds=3600)
    host = site.deploy(server, inspectionMode="agent").until(lambda: server.machine.boots)
    host.delete().gone()
    assert server.machine.power == "Off"
    assert site.installer_is_gone(server)
    assert site.api.find(path("hardwaredata", site.namespace, host.name)) is None
