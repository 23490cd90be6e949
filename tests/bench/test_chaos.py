"""A short chaos run, as users start it: every kind of fault once, on real processes."""

import json
import subprocess
import sys

import pytest

from metalshard.bench.chaos.faults import LANES


def bench(*arguments):
    command = [sys.executable, "-m", "metalshard.shardctl", "bench", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=850)


@pytest.mark.timeout(900)
def test_no_fault_breaks_an_invariant(tmp_path):
    done = bench("chaos", "--hosts", 30, "--workers", 1, "--duration", 20, "--lease-seconds", 3, "--out", tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    found = json.loads((tmp_path / "chaos.json").read_text())
    assert set(found["faults"]) == {fault.__name__ for lane in LANES.values() for fault in lane.faults + lane.once}
    assert found["orders"]["provision"] and found["changes"] and found["generations"] > 10


@pytest.mark.parametrize("arguments", [["chaos", "storm"], ["recovery", "--context", "production"]])
def test_faults_are_injected_only_into_a_cluster_of_their_own(arguments):
    done = bench(*arguments)
    assert (done.returncode, "each run alone" in done.stderr) == (1, True)
