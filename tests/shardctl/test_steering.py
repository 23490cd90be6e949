"""`status`, `explain`, `plan`, `freeze` and `thaw` against a running operator."""

import json
import subprocess
import sys
from datetime import datetime, timedelta

import pytest
import yaml

from metalshard.bench.sim.thread import call
from metalshard.crds.names import PAUSED, RECORD
from metalshard.kube import freeze, leases
from metalshard.kube.documents import FIELD
from metalshard.shardctl import overview
from tests.operator.site import ISO, Site
from tests.support import eventually_sync, host, path


@pytest.fixture(scope="module")
def hosts(site):
    locked = [site.fleet.add(), site.fleet.add()]
    for machine in locked:
        machine.quirks.lockout_after = 100
        machine.password, right = "hunter2", machine.password
        added = site.add(machine)
        site.api.patch(added.secret_path, {"stringData": {"password": right}})
        added.fails("registration error", "refused")
    return {"idle": site.available(), "live": site.provisioned(), "locked": added}


@pytest.mark.parametrize("listed_up_to", [500, 0], ids=["listed", "from the workers' reports"])
def test_status_counts_states_causes_and_workers(ctl, hosts, site, monkeypatch, listed_up_to):
    monkeypatch.setattr(overview, "LISTED_UP_TO", listed_up_to)

    def settled():
        seen = ctl("status", "-o", "json").json
        assert (
            seen["workers"][0]["hosts"] == seen["hosts"] == len(site.api.items(path("baremetalhosts", site.namespace)))
        )
        assert [(each["errorType"], each["count"]) for each in seen["errors"]] == [("registration error", 2)]
        assert seen["states"]["provisioned"] >= 1
        return seen

    seen = eventually_sync(settled)
    assert (seen["workers"][0]["buckets"], seen["warnings"], seen["uncounted"]) == (256, [], 0)
    assert "refused the username" in ctl("status", "--check", code=3).out


def test_status_keeps_watching(hosts, site):
    flags = "--kubeconfig", site.kubeconfig, "--operator-namespace", site.namespace, "-l", "new", "-o", "yaml"
    command = [sys.executable, "-m", "metalshard.shardctl", "status", "--watch", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        try:
            assert "hosts: 0\n" in watch.stdout
            site.api.patch(hosts["live"].path, {"metadata": {"labels": {"new": "yes"}}})
            assert "hosts: 1\n" in watch.stdout
        finally:
            watch.kill()


def test_status_takes_a_selector(ctl, hosts, site):
    site.api.patch(hosts["idle"].path, {"metadata": {"labels": {"rack": "r7"}}})
    assert yaml.safe_load(ctl("status", "-l", "rack=r7", "-o", "yaml").out)["states"] == {"available": 1}


def test_explain_a_failing_host_without_trying_its_password(ctl, hosts):
    locked = hosts["locked"]
    tries = locked.machine.counters.failed_logins
    told = ctl("explain", locked.name, "-o", "json").json
    assert "refused" in told["error"]
    assert told["worker"] and told["nextRetry"] and told["advice"]
    assert told["nextStates"][-1] == "available"
    assert locked.machine.counters.failed_logins == tries


def test_explain_a_paused_host(ctl, site):
    paused = site.available().annotate({PAUSED: ""})
    text = ctl("explain", f"bmh/{paused.name}").out
    assert f"the annotation {PAUSED} to be removed" in text
    assert f"bmh {paused.name} {PAUSED}-" in text
    assert "no host nobody" in ctl("explain", "nobody", code=1).err


def test_a_freeze_holds_what_plan_foretells_until_the_thaw(ctl, site):
    subject = site.available()
    call(site.fleet, subject.machine.set_power, False)
    assert "confirmed by 1 worker" in ctl("freeze", "--reason", "drill").out
    try:
        subject.edit(online=True, image=ISO).polled()
        assert "FROZEN (drill)" in ctl("status").out
        told = ctl("explain", subject.name, "-o", "json").json
        planned = ctl("plan", "-o", "json").json
        assert not subject.machine.writes
    finally:
        ctl("thaw")
    assert told["waitingFor"] == "the fleet to be thawed"
    assert planned["basis"][0] == f"Using the settings of the operator in {site.namespace}, with no agent image"
    assert [each["actions"] for each in planned["hosts"] if each["host"] == told["host"]] == [told["actions"]]
    assert [each["action"].split()[0] for each in told["actions"]] == ["insert", "set", "power"]
    subject.reaches("provisioned")
    assert len(subject.machine.writes) == len(told["actions"])


def test_a_thaw_does_not_turn_a_soft_power_off_into_a_hard_one(shardctl, cluster, tmp_path):
    with Site.open(cluster, tmp_path, "--soft-off-seconds", 1000) as site:
        ctl = "--kubeconfig", site.kubeconfig, "--operator-namespace", site.namespace
        subject = site.provisioned(site.fleet.add(ignored_resets=("GracefulShutdown",))).edit(online=False)
        subject.until(lambda: json.loads(subject.annotations[RECORD])["power"]["reset"] == "soft off")
        shardctl("freeze", *ctl)

        # Move the request and the freeze an hour into the past, the freeze first.
        brake = path("configmaps", site.namespace, freeze.NAME)
        state = json.loads(site.api.get(brake)["data"][FIELD])
        site.api.patch(brake, {"data": {FIELD: json.dumps(state | {"since": state["since"] - 3600})}})
        record = json.loads(subject.polled().annotations[RECORD])
        record["power"]["at"] = (datetime.fromisoformat(record["power"]["at"]) - timedelta(hours=1)).isoformat()
        subject.annotate({RECORD: json.dumps(record)})

        shardctl("thaw", *ctl)
        assert subject.polled().machine.resets == ["On", "GracefulShutdown"]


def dead_worker(api, namespace):
    lease = leases.claim("metalshard-worker-dead", "worker", "pod-9/worker-0", 15)
    lease["spec"]["renewTime"] = "2020-01-01T00:00:00.000000Z"
    api.create(path("leases", namespace), lease)


def test_freeze_names_a_worker_that_does_not_confirm(shardctl, api, namespace, kubeconfig):
    dead_worker(api, namespace)
    run = shardctl("freeze", "--timeout", 0, "--kubeconfig", kubeconfig, "--operator-namespace", namespace, code=1)
    assert "The freeze stands" in run.err
    assert "pod-9/worker-0" in run.err


def test_the_installation_is_found_and_unreported_hosts_are_owned_up_to(shardctl, start_cluster, monkeypatch):
    monkeypatch.setattr(overview, "LISTED_UP_TO", 0)
    cluster = start_cluster()
    ctl = "--kubeconfig", cluster.kubeconfig
    assert "--operator-namespace" in shardctl(*ctl, "freeze", code=1).err
    assert "will be frozen" in shardctl(*ctl, "freeze", "--operator-namespace", "default").out
    cluster.api.create(path("baremetalhosts", "default"), host("a"))
    assert shardctl(*ctl, "explain", "a", "-o", "json").json["worker"] == "unknown"

    dead_worker(cluster.api, "kube-public")
    for name in "bc":
        cluster.api.create(path("baremetalhosts", "default"), host(name))
    seen = shardctl(*ctl, "status", "-o", "json").json
    assert (seen["operatorNamespace"], seen["hosts"], seen["uncounted"]) == ("kube-public", 3, 3)
    assert all(words in " ".join(seen["warnings"]) for words in ("no leader", "256 of 256", "silent", "3 hosts"))

    assert "kube-public are NOT frozen" in shardctl(*ctl, "freeze", "--operator-namespace", "default", code=1).err

    dead_worker(cluster.api, "kube-system")
    assert "kube-public, kube-system" in shardctl(*ctl, "thaw", code=2).err
