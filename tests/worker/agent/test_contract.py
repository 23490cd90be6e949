from metalshard.bench.agent.server import Server
from metalshard.bench.agent.site import RAW_DISK, Site
from tests.worker.agent.contract import check_agent, serve_image
from tests.worker.gateway.rig import agent_settings, gateway


async def test_the_simulated_agent_keeps_the_contract(api, kubeconfig, fleet, tmp_path):
    server = Server(fleet.add())
    for disk in server.storage.disks:
        disk.content = "data"

    def has_data(serial):
        return any(disk.serial == serial and disk.content == "data" for disk in server.storage.disks)

    with Site(tmp_path) as site:
        async with gateway(api, kubeconfig, agent_settings(site.flags())) as rig:
            agent = await rig.start(server.machine, rig.boot())
            server.held.add("erase_devices_metadata")
            await check_agent(agent, server.machine.mac, serve_image(site, RAW_DISK), has_data, server.held.clear)
    assert server.storage["/dev/sda"].config_file("user_data") == b"canary-user-data"
