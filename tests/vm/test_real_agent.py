"""The stock agent in QEMU. A boot costs most of a minute, so each test covers several things."""

import json
import os
import signal
import subprocess

import pytest

from metalshard.crds import names
from tests.operator.agents import worker_pid
from tests.support import enrol, eventually_sync, path
from tests.vm.guest import LEASED_ADDRESS
from tests.vm.images import BOOTED, READ
from tests.worker.agent.contract import check_agent, serve_image
from tests.worker.gateway.rig import agent_settings, gateway

pytestmark = [pytest.mark.vm, pytest.mark.timeout(1500)]
PATIENCE = 600
WRITE_BEGUN = "Asynchronous command prepare_image started execution"


def convert(site, images, format):
    file = site.folder / f"os.{format}"
    subprocess.run(["qemu-img", "convert", "-O", format, images.raw, file], check=True)
    return site.image(file.name, file.read_bytes())


async def test_the_real_agent_keeps_the_contract_when_booted_by_bios_with_a_static_address(
    api, namespace, kubeconfig, site, flags, images, start_guest
):
    guest = start_guest()
    guest.fill(0)
    guest.fill(1)
    network = {"networks": [{"type": "ipv4", "ip_address": "192.0.2.77"}]}
    secret = {"metadata": {"name": "network"}, "stringData": {"networkData": json.dumps(network)}}
    api.create(path("secrets", namespace), secret)
    settings = agent_settings([*flags[:-1], f"{flags[-1]} ipa-image-download-connection-retries=0"])
    async with gateway(api, kubeconfig, settings) as rig:
        ticket = rig.boot(spec={"preprovisioningNetworkDataName": "network"})
        agent = await rig.start(guest.machine, ticket, uefi=False, timeout=PATIENCE)
        assert agent.url == "https://192.0.2.77:9999"

        def has_data(serial):
            return b"USERDATA" in guest.head(int(serial[-1]))

        image = serve_image(site, images.raw.read_bytes())
        await check_agent(agent, guest.machine.mac, image, has_data, timeout=PATIENCE, vdi=convert(site, images, "vdi"))


def deploy(api, namespace, guest, image, **spec):
    spec = {"online": True, "automatedCleaningMode": "metadata", "image": image} | spec
    return enrol(api, namespace, guest.machine, **spec)


def await_deployment(api, host, check):
    """Wait for `check`, but not beyond the first error."""

    def done():
        status = api.get(host).get("status", {})
        if status.get("errorType") and "attempt" in status["errorMessage"]:
            pytest.fail(status["errorMessage"])
        return check(status)

    eventually_sync(done, PATIENCE, interval=0.2)


def test_virtual_media_under_secure_boot_with_a_spared_disk_and_a_worker_killed_in_mid_write(
    api, namespace, site, flags, images, start_guest, start_operator
):
    guest = start_guest(disks=3, keys_enrolled=True)
    for number in range(3):
        guest.fill(number)
    spared = guest.head(2)
    user_data = {"metadata": {"name": "user-data"}, "stringData": {"userData": "canary-user-data"}}
    api.create(path("secrets", namespace), user_data)
    operator = start_operator(*flags)
    host = deploy(
        api,
        namespace,
        guest,
        site.image("os.qcow2", images.qcow2.read_bytes()),
        bootMode="UEFISecureBoot",
        rootDeviceHints={"serialNumber": "DISK1"},
        userData={"name": "user-data"},
        metadata={"annotations": {names.SPARE_DISKS: '[{"serialNumber": "DISK2"}]'}},
    )

    await_deployment(api, host, lambda _: WRITE_BEGUN in guest.console)
    os.kill(worker_pid(operator), signal.SIGKILL)
    assert "written to device" not in guest.console
    await_deployment(api, host, lambda _: f"{READ} canary-user-data" in guest.console)
    await_deployment(api, host, lambda status: status["provisioning"]["state"] == "provisioned")

    assert guest.console.count(WRITE_BEGUN) == 1
    assert [boot.medium for boot in guest.machine.boots] == ["cd", "disk"]
    assert (b"USERDATA" in guest.head(0), guest.head(2) == spared, guest.machine.media) == (False, True, {})
    hardware = api.get(host)["status"]["hardware"]
    assert [(nic["name"], nic["ip"]) for nic in hardware["nics"]][:1] == [("eth0", LEASED_ADDRESS)]
    assert sorted(disk["serialNumber"] for disk in hardware["storage"]) == ["DISK0", "DISK1", "DISK2"]
    assert "canary" not in operator.log.read_text() + str(api.get(host)) + str(api.items(path("events", namespace)))


def test_network_boot_and_software_raid(api, namespace, site, flags, images, start_guest, start_operator):
    guest = start_guest()
    guest.fill(0)
    start_operator(*flags, "--network-boot")
    raid = {"softwareRAIDVolumes": [{"level": "1", "sizeGibibytes": 1}]}
    image = convert(site, images, "vmdk")
    host = deploy(api, namespace, guest, image, driver="redfish", raid=raid, inspectionMode="disabled")

    await_deployment(api, host, lambda _: BOOTED in guest.console)

    assert "written to device /dev/md0" in guest.console
    assert [boot.medium for boot in guest.machine.boots] == ["network", "disk"]
    await_deployment(api, host, lambda status: status["provisioning"]["state"] == "provisioned")
    assert api.get(host)["status"]["provisioning"]["raid"] == raid
