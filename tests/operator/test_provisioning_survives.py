"""Deployments through the death of their worker, a new pod, a silent agent and the takedown budget."""

import asyncio
import os
import signal

from metalshard.bench.sim import bmc
from tests.operator.agents import AgentSite, worker_pid
from tests.support import eventually_sync

ONCE = ["erase /dev/sda", "erase /dev/sdb", "write /dev/sda"]


def stall(server, nth, carried_out):
    """Leave the machine's nth write unanswered. Return a check for whether it has come."""
    seen = []

    async def intercept(request):
        if request.method != "GET" and "Sessions" not in request.path:
            seen.append(request)
            if len(seen) == nth:
                if carried_out:
                    bmc.serve(request)
                await asyncio.Future()

    server.machine.interceptors.append(intercept)
    return lambda: len(seen) >= nth


def test_the_disk_is_written_once_wherever_the_worker_dies(cluster, tmp_path):
    with AgentSite.open(cluster, tmp_path) as site:
        sample = site.server()
        site.deploy(sample, inspectionMode="agent").reaches("provisioned")
        servers, arrived = [], []
        for nth in range(1, len(sample.machine.writes) + 1):
            for carried_out in (False, True):
                servers.append(site.server())
                arrived.append(stall(servers[-1], nth, carried_out))
        for step in ("erase_devices_metadata", "write_image"):
            servers.append(server := site.server(held={step}))
            arrived.append(lambda server=server, step=step: step in server.begun)
        hosts = [site.deploy(server, inspectionMode="agent") for server in servers]
        eventually_sync(lambda: all(check() for check in arrived))

        os.kill(worker_pid(site.operators[0]), signal.SIGKILL)
        for server in servers:
            server.held.clear()

        for host, server in zip(hosts, servers, strict=True):
            host.reaches("provisioned", poweredOn=True)
            assert server.storage.history == ONCE
            assert [boot.medium for boot in server.machine.boots] == ["cd", "disk"]
            assert site.installer_is_gone(server)


def test_a_new_pod_takes_over_a_boot_and_a_write(cluster, tmp_path):
    with AgentSite.open(cluster, tmp_path) as site:
        booting, writing = site.server(boot_seconds=3600), site.server(held={"write_image"})
        hosts = [site.deploy(booting), site.deploy(writing)]
        eventually_sync(lambda: booting.machine.boots and "write_image" in writing.begun)
        site.operators[0].stop()
        booting.boot_seconds = 0
        site.call(booting.restart_agent)
        writing.held.clear()
        site.start(*site.flags)
        for host, server in zip(hosts, (booting, writing), strict=True):
            host.reaches("provisioned")
            assert (server.storage.history, len(server.machine.boots)) == (ONCE, 2)


def test_an_agent_that_never_calls_is_named_and_taken_away(cluster, tmp_path):
    with AgentSite.open(cluster, tmp_path, "--agent-boot-timeout=1", "--provisioning-attempts=2") as site:
        inspected, deployed = site.server(boot_seconds=3600), site.server(boot_seconds=3600, data=True)
        inspecting = site.deploy(inspected, inspectionMode="agent")
        host = site.deploy(deployed).fails("provisioning error", "has not called within 1 s", "attempt 2 of 2")
        host.shows("available", poweredOn=False)
        assert site.installer_is_gone(deployed)
        inspecting.fails("inspection error", "has not called")
        inspecting.until(lambda: len({boot.url for boot in inspected.machine.boots}) > 1)
        inspecting.edit(inspectionMode="fast", online=False).reaches("available", poweredOn=False)
        inspecting.until(lambda: site.installer_is_gone(inspected))


def test_one_bad_commit_erases_no_more_than_the_budget(cluster, tmp_path):
    with AgentSite.open(cluster, tmp_path, "--takedown-minimum=1", "--takedown-percent=0") as site:
        servers = [site.server() for _ in range(4)]
        first, removed, changed, deleted = [site.deploy(server) for server in servers]
        for host in (first, removed, changed, deleted):
            host.reaches("provisioned")
        first.edit(image=None).reaches("available")
        removed.edit(image=None)
        changed.edit(image=site.web.image("other.img"))
        deleted.delete()
        for host in (removed, changed, deleted):
            host.shows("provisioned", operationalStatus="delayed").polled()
        removed.edit(image=site.image).reaches("provisioned", operationalStatus="OK")
        assert [server.storage["/dev/sda"].content for server in servers] == ["", *[site.image["url"]] * 3]
        assert [len(server.machine.boots) for server in servers[1:]] == [2] * 3
