import json

from metalshard.crds import names
from tests.clients.cluster_api import CLUSTER_NAME, USER_DATA, Metal3Machine, can_be_chosen, move
from tests.clients.observing import ledger, states
from tests.operator.agents import AgentSite
from tests.operator.site import Host
from tests.support import eventually_sync, path


def enrol(site, server, **spec):
    return site.add(server.machine, inspectionMode=None, automatedCleaningMode="metadata", **spec)


def test_a_machine_is_claimed_provisioned_remediated_and_released(site):
    server = site.server(data=True)
    host, disk = enrol(site, server), server.storage["/dev/sda"]
    machine = Metal3Machine(host).claim().provision()

    meta_data = json.loads(disk.config_file("meta_data.json"))
    assert meta_data["uuid"] == host.get()["metadata"]["uid"]  # How the provider finds the Node.
    assert (meta_data["providerid"], meta_data["name"]) == (
        f"{site.namespace}/{host.name}/{machine.name}",
        machine.name,
    )
    assert json.loads(disk.config_file("network_data.json"))["links"][0]["ethernet_mac_address"] == server.machine.mac
    assert disk.config_file("user_data") == USER_DATA.encode()
    assert (host.status["hardware"]["hostname"], host.status["hardware"]["nics"][0]["ip"]) == (host.name, "127.0.0.1")
    assert host.get()["metadata"]["ownerReferences"][0]["uid"] == machine.uid
    assert site.api.get(host.secret_path)["metadata"]["labels"][CLUSTER_NAME] == "workload"

    host.shows(poweredOn=True)
    resets, written = len(server.machine.resets), list(server.storage.history)
    server.machine.quirks.power_seconds = 0.5
    machine.fence()
    host.shows(poweredOn=False)
    assert server.machine.power == "Off"
    assert host.polled().machine.power == "Off"
    server.machine.quirks.power_seconds = 0
    machine.unfence()
    assert (server.machine.resets[resets:], server.machine.booted.medium) == (["ForceOff", "On"], "disk")
    assert server.storage.history == written

    machine.release()
    assert (disk.content, disk.config_drive) == ("", "")
    host.reaches("available", poweredOn=False).until(lambda: site.installer_is_gone(server))
    assert can_be_chosen(host)


def test_with_fast_track_the_next_machine_needs_no_new_boot(site):
    server = site.server()
    host = enrol(site, server)
    Metal3Machine(host).claim().provision().release(fast_track=True)
    boots = len(server.machine.boots)
    Metal3Machine(host).claim().provision().host.until(lambda: len(server.machine.boots) > boots)
    assert [boot.medium for boot in server.machine.boots[boots:]] == ["disk"]


def test_a_host_whose_image_failed_can_be_chosen_again_once_released(site):
    server = site.server(failing={"write_image"})
    host = site.deploy(server).fails("provisioning error")
    host.edit(image=None, online=False).until(lambda: can_be_chosen(host))


def test_a_machine_that_is_about_to_start_is_not_reported_as_fenced(site):
    host = site.provisioned().edit(online=False).shows(poweredOn=False)
    host.machine.quirks.power_reading = "Off"  # The BMC's reading lags.
    host.edit(online=True).until(lambda: host.machine.power == "On")
    Metal3Machine(host).fence()
    assert host.polled(3).status["poweredOn"] or host.machine.power == "Off"


def test_clusterctl_move_touches_no_claimed_machine(cluster, start_cluster, tmp_path_factory):
    with (
        AgentSite.open(cluster, tmp_path_factory.mktemp("source")) as source,
        AgentSite.open(start_cluster(), tmp_path_factory.mktemp("target")) as target,
    ):
        servers = claimed, sharing, spare = source.server(), source.server(), source.server()
        hosts = [enrol(source, claimed), enrol(source, sharing), enrol(source, spare)]
        hosts[2].edit(bmc={"credentialsName": f"{hosts[1].name}-bmc"})
        machines = [Metal3Machine(host).claim().provision() for host in hosts[:2]]
        hosts[2].reaches("available", poweredOn=False).until(lambda: source.installer_is_gone(spare))
        before = [host.polled().status for host in hosts[:2]]
        ledgers = [ledger(server) for server in servers]

        for machine in machines:
            machine.pause()
        # The source operator gets all the time that it wants with each deleted, unpaused host.
        move(source, target, lambda where: eventually_sync(lambda: source.api.find(where) is None))
        moved = [Host(target, host.machine, path("baremetalhosts", target.namespace, host.name)) for host in hosts]

        for host, status in zip(moved, before, strict=False):
            paused = host.get()
            assert "status" not in paused
            host.annotate({names.PAUSED: None}).until(lambda host=host: host.status["goodCredentials"])
            host.reaches("provisioned", poweredOn=True, hardware=status["hardware"]).polled()
            assert states(host, paused) == ["provisioned"]
            assert host.status["provisioning"] == status["provisioning"]
            assert names.STATUS not in host.annotations
        assert [ledger(server) for server in servers[:2]] == ledgers[:2]
        moved[2].reaches("available")
        assert spare.storage.history == []
        eventually_sync(lambda: [len(server.machine.sessions) for server in servers] == [1, 1, 1])

        machines[0].host = moved[0]
        machines[0].release()
        assert claimed.storage["/dev/sda"].content == ""
