"""The stock agent in QEMU. A boot costs most of a minute, so each test covers several things."""

import json

import pytest

from tests.support import path
from tests.worker.agent.contract import check_agent, serve_image
from tests.worker.gateway.rig import agent_settings, gateway

pytestmark = [pytest.mark.vm, pytest.mark.timeout(1500)]
PATIENCE = 600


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
        await check_agent(agent, guest.machine.mac, image, has_data, timeout=PATIENCE)
