"""The protocol on real processes and a real API server."""

import json
import os
import signal
import ssl
import sys
import time
from pathlib import Path

import psutil
import pytest
import trustme
import urllib3
from prometheus_client.parser import text_string_to_metric_families

from metalshard.bench.process import Child, free_port
from metalshard.crds.generate import crd_documents
from metalshard.kube import freeze, leases
from metalshard.kube.config import connect
from tests.support import eventually, path

EVERY_BUCKET = (1 << 256) - 1


class Pod(Child):
    def __init__(self, folder, kubeconfig, flags):
        self.port = free_port()
        program = [sys.executable, "-P", Path(__file__).with_name("ledger_pod.py"), "--kubeconfig", kubeconfig]
        flags = ["--http-address", f"127.0.0.1:{self.port}", "--lease-seconds", 3, "--workers", 1, *flags]
        super().__init__("a pod", program + flags, folder / f"{self.port}.log", {"LEDGER": str(folder / "ledger")})

    def get(self, path):
        return urllib3.request(
            "GET", f"http://127.0.0.1:{self.port}{path}", timeout=30, retries=urllib3.Retry(10, backoff_factor=0.1)
        )

    def events(self, event):
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return [line for line in lines if line["event"] == event]

    def pid_of(self, process):
        return [line["pid"] for line in self.events("process started") if line["process"] == process][-1]

    def samples(self, name):
        families = text_string_to_metric_families(self.get("/metrics").data.decode())
        return {s.labels["process"]: s.value for family in families for s in family.samples if s.name == name}


class Site:
    def __init__(self, folder):
        self.folder, self.pods = folder, []
        (folder / "ledger").touch()

    def start(self, kubeconfig, *flags):
        self.pods.append(Pod(self.folder, kubeconfig, flags))
        return self.pods[-1]

    def entries(self, event=None, since=0):
        entries = sorted(map(json.loads, (self.folder / "ledger").read_text().split("\n")[:-1]))
        return [entry for entry in entries if entry[0] > since and event in (None, entry[2])]

    async def settled(self, workers):
        """Wait until this many workers write to equal shares of all the buckets."""
        since = time.monotonic()

        def check():
            recent = self.entries("write", max(since, time.monotonic() - 1))
            shares = {pid: mask for _, pid, _, mask in recent if mask}
            assert len(shares) == workers
            assert {mask.bit_count() for mask in shares.values()} <= {256 // workers, 256 // workers + 1}
            return sum(shares.values()) == EVERY_BUCKET and shares

        return await eventually(check)


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    yield site
    for pod in site.pods:
        pod.kill()
        print(pod.log.read_text())
    owned = {}
    for at, pid, event, mask in site.entries():
        if event == "acquire":
            owned = {other: held & ~mask for other, held in owned.items()} | {pid: owned.get(pid, 0) | mask}
        assert not mask & ~owned.get(pid, 0), f"{pid} wrote at {at} to a bucket that another had taken"


async def test_scaling_and_stopping_hand_buckets_over_without_waiting_for_a_lease(site, kubeconfig, api, namespace):
    first = site.start(kubeconfig, "--workers", 2, "--lease-seconds", 600)
    await site.settled(2)
    second = site.start(kubeconfig, "--lease-seconds", 600)
    await site.settled(3)
    os.kill(first.pid_of("worker-1"), signal.SIGKILL)
    await eventually(lambda: len(first.events("process started")) == 4)
    assert first.pid_of("worker-1") in await site.settled(3)
    first.stop()
    assert first.process.returncode == 0
    assert [line["code"] for line in first.events("process ended")] == [-9, 0, 0, 0]
    await site.settled(1)
    await eventually(lambda: len(api.items(path("leases", namespace))) == 2)
    await eventually(lambda: second.samples("metalshard_hosts") == {"worker-0": 256})
    assert second.samples("metalshard_leader")["leader"] == 1


async def test_a_paused_leading_pod_is_replaced_and_rejoins(site, kubeconfig):
    first = site.start(kubeconfig)
    await site.settled(1)
    second = site.start(kubeconfig)
    await site.settled(2)
    first.signal_all(signal.SIGSTOP)
    assert list(await site.settled(1)) == [second.pid_of("worker-0")]
    first.signal_all(signal.SIGCONT)
    await site.settled(2)
    assert first.events("lost the Lease")

    orphans = psutil.Process(second.pid).children()
    second.process.kill()
    await eventually(lambda: all(not each.is_running() or each.status() == "zombie" for each in orphans))
    await site.settled(1)


async def test_a_stuck_worker_is_reported_and_replaced(site, kubeconfig):
    pod = site.start(kubeconfig, "--workers", 2)
    await site.settled(2)
    stuck = pod.pid_of("worker-0")
    os.kill(stuck, signal.SIGSTOP)
    await eventually(lambda: b"worker-0 is stuck" in pod.get("/readyz").data)
    await eventually(lambda: pod.pid_of("worker-0") != stuck and pod.get("/readyz").status == 200)
    await site.settled(2)


async def test_deleting_our_own_objects_never_yields_two_owners(site, kubeconfig, api, namespace, kubectl):
    site.start(kubeconfig, "--workers", 2)
    before = await site.settled(2)
    kubectl("delete", "configmap", "metalshard-assignment", "--wait=false")
    kubectl("delete", "leases", "--all", "--wait=false")
    since = time.monotonic()
    await eventually(lambda: site.entries("acquire", since))
    assert (await site.settled(2)).keys() == before.keys()


async def test_a_freeze_is_confirmed_and_outlives_restarts(site, kubeconfig, namespace):
    pod = site.start(kubeconfig)
    await site.settled(1)
    async with connect(kubeconfig) as client:
        brake = await freeze.freeze(client, namespace, "a drill")

        async def confirmed():
            return not await leases.unconfirmed(client, namespace, brake.id)

        await eventually(confirmed)
        since = time.monotonic()
        os.kill(pod.pid_of("worker-0"), signal.SIGKILL)
        await eventually(lambda: site.entries("acquire", since))
        await eventually(confirmed)
        assert not site.entries("write", since)
        thawed = await freeze.thaw(client, namespace)
    await site.settled(1)
    assert site.entries("wake", since)
    assert thawed.seconds(0) == thawed.seconds(time.time()) > 0


async def test_it_waits_for_crds_and_bmo_and_rides_out_an_outage(site, start_cluster):
    cluster = start_cluster(crds=[])
    pod = site.start(cluster.kubeconfig, "--workers", 2)
    await eventually(lambda: b"baremetalhosts.metal3.io is not installed" in pod.get("/readyz").data)
    assert (pod.get("/readyz").status, pod.get("/healthz").status) == (503, 200)

    spec = {"holderIdentity": "bmo", "leaseDurationSeconds": 600, "renewTime": leases.renew_time()}
    cluster.api.create(path("leases", "kube-public"), {"metadata": {"name": "baremetal-operator"}, "spec": spec})
    await eventually(lambda: b"kube-public/baremetal-operator is being renewed" in pod.get("/readyz").data)
    cluster.api.install_crds(crd_documents())
    assert not site.entries()
    cluster.api.patch(path("leases", "kube-public", "baremetal-operator"), {"spec": {"leaseDurationSeconds": 1}})
    before = await site.settled(2)

    since = time.monotonic()
    cluster.stop_apiserver()
    await eventually(lambda: not site.entries("write", time.monotonic() - 2))
    cluster.start_apiserver()
    assert await site.settled(2) == before
    assert not site.entries("acquire", since)


async def test_metrics_over_tls_need_a_token_that_may_read_them(site, kubeconfig, cluster, kubectl, tmp_path):
    pem, authority = tmp_path / "tls.pem", trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    pod = site.start(kubeconfig, "--http-tls-cert-file", pem, "--http-tls-key-file", pem, "--metrics-auth")
    await site.settled(1)

    def status(token, path="/metrics"):
        context = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
        url, headers = f"https://127.0.0.1:{pod.port}{path}", {"Authorization": f"Bearer {token}"}
        return urllib3.PoolManager(ssl_context=context).request("GET", url, headers=headers).status

    kubectl("create", "serviceaccount", "nobody")
    nobody = kubectl("create", "token", "nobody").stdout.strip()
    assert [status(token) for token in ("", "wrong", nobody, cluster.token)] == [401, 401, 403, 200]
    authority = trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    assert status("", "/healthz") == 200
