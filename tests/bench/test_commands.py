"""The demo and the benchmark, small, as users run them."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import metalshard.bench
from metalshard.bench.process import Child
from metalshard.bench.replay import writes_between
from metalshard.bench.results import Latency

SHARDCTL = [sys.executable, "-m", "metalshard.shardctl"]


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=280)


def test_the_demos_commands_work_and_stopping_it_leaves_nothing(tmp_path):
    demo = Child("the demo", [*SHARDCTL, "demo", "--hosts", 3, "--workers", 1], tmp_path / "log")
    try:
        demo.wait_until(lambda: "Ctrl-C" in demo.log.read_text(), 200)
        commands = [line for line in demo.log.read_text().splitlines() if " --kubeconfig " in line]
        outputs = [subprocess.check_output(command, shell=True, text=True) for command in commands]
        assert outputs[0].count("available") == 3
        demo.wait_until(lambda: "provisioned" in subprocess.check_output(commands[0], shell=True, text=True))
        demo.wait_until(lambda: "node-00000: VirtualMedia.InsertMedia: insert" in demo.log.read_text())
        demo.wait_until(lambda: "node-00002: agent: write_image" in demo.log.read_text())
        children = psutil.Process(demo.pid).children(recursive=True)
    finally:
        demo.stop()
    assert demo.process.returncode == 0
    left = psutil.wait_procs(children, timeout=0)[1]
    assert [child for child in left if child.status() != psutil.STATUS_ZOMBIE] == []
    folders = set(re.findall(r"/\S*metalshard-lab-\w+", demo.log.read_text()))
    assert [Path(folder).exists() for folder in folders] == [False, False]


def test_the_benchmark_reports_beside_the_floor(tmp_path):
    done = run(*SHARDCTL, "bench", "storm", "enrol", "enrol-flip", "--hosts", 4, "--workers", 1, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    enrol, beside, storm = json.loads((tmp_path / "report.json").read_text())["rows"]
    assert enrol["operator"]["latency"]["count"] == storm["operator"]["latency"]["count"] == 4
    assert storm["floor"]["api_writes"] == storm["operator"]["api_writes"] == {"baremetalhosts/status": 4, "events": 4}
    assert beside["operator"]["notes"]["flips"] > 0
    assert set(enrol["operator"]["cpu_seconds"]) == {"operator", "control plane", "simulator"}
    assert (tmp_path / "report.html").read_text().count("<polyline") == 6


def test_the_benchmark_writes_disks_and_reads_media(tmp_path):
    done = run(*SHARDCTL, "bench", "disk", "media", "--hosts", 2, "--workers", 1, "--duration", 1, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    disk, media = json.loads((tmp_path / "report.json").read_text())["rows"]
    assert disk["operator"]["latency"]["count"] == disk["floor"]["latency"]["count"] == 2
    assert disk["floor"]["api_writes"]["events"] == disk["operator"]["api_writes"]["events"] > 0
    assert 0 < disk["floor"]["api_writes"]["baremetalhosts"] <= disk["operator"]["api_writes"]["baremetalhosts"]
    assert media["operator"]["notes"]["read_mib_per_second"] > 0


def test_the_benchmark_restarts_the_operator_and_meters_each_worker(tmp_path, monkeypatch):
    monkeypatch.setenv("METALSHARD_POLL_SECONDS", "1")
    done = run(
        *SHARDCTL, "bench", "cold-restart", "workers", "--hosts", 2, "--duration", 1, "--no-floor", "--out", tmp_path
    )
    assert done.returncode == 0, done.stderr
    restart, workers = (row["operator"] for row in json.loads((tmp_path / "report.json").read_text())["rows"])
    assert restart["api_writes"]["baremetalhosts/status"] == 2
    assert workers["notes"]["own_mib_most_of_16"] >= workers["notes"]["own_mib_mean_of_16"] > 0


def test_plain_locust_enrols_hosts_in_an_existing_cluster(start_cluster, tmp_path):
    locustfile = Path(metalshard.bench.__file__).with_name("locustfile.py")
    flags = ["--headless", "--users", 2, "--spawn-rate", 2, "--operator-workers", 1, "--csv", tmp_path / "run"]
    command = [sys.executable, "-m", "locust", "-f", locustfile, "--kubeconfig", start_cluster().kubeconfig, *flags]
    locust, stats = Child("locust", command, tmp_path / "log"), tmp_path / "run_stats.csv"

    def requests():
        rows = csv.DictReader(stats.read_text().splitlines()) if stats.exists() else []
        return {row["Name"]: (row["Request Count"], row["Failure Count"]) for row in rows}

    try:
        locust.wait_until(lambda: requests().get("enrol") == ("2", "0"), 200)
    finally:
        locust.stop()
    assert locust.process.returncode == 0, locust.log.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bench", "sprint"], "sprint is not a scenario"),
        (["bench", "--running-operator"], "pass --kubeconfig or --context"),
        (["demo", "--binaries", Path(__file__).parent], "holds no executable named etcd"),
    ],
    ids=["unknown scenario", "no cluster to drive", "no binaries"],
)
def test_bad_arguments_are_named(arguments, message):
    done = run(*SHARDCTL, *arguments)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (1, True, False)


LIVE, GOING = {"metadata": {"name": "a"}}, {"metadata": {"name": "a", "deletionTimestamp": "now"}}
REPLAYS = {
    "a new object": (
        None,
        LIVE | {"status": {"a": 1}},
        [("POST", LIVE, ""), ("PATCH", {"status": {"a": 1}}, "/status")],
    ),
    "an edit": (LIVE | {"spec": {"a": 1, "b": 1}}, LIVE | {"spec": {"a": 1}}, [("PATCH", {"spec": {"b": None}}, "")]),
    "the server's own fields": (LIVE, {"metadata": {"name": "a", "resourceVersion": "2"}}, []),
    "a deletion that waits": (LIVE, GOING, [("DELETE", None, "")]),
    "the last finalizer": (GOING, None, [("PATCH", {"metadata": {"finalizers": None}}, "")]),
    "a deletion at once": (LIVE, None, [("DELETE", None, "")]),
}


@pytest.mark.parametrize(("old", "new", "writes"), REPLAYS.values(), ids=REPLAYS)
def test_a_recorded_change_is_replayed_as_the_write_that_made_it(old, new, writes):
    assert list(writes_between(old, new)) == writes


def test_percentiles_are_by_nearest_rank():
    latency = Latency.of(range(200, 0, -1))
    assert (latency.percentiles[0], latency.p50, latency.p90, latency.p99, latency.max) == (1, 100, 180, 198, 200)
