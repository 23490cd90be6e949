"""Each alert fires on the trouble that it names and is silent on a near miss, as promtool judges."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from metalshard.bench.binaries import binary

ROOT = Path(__file__).resolve().parents[2]
CHART = ROOT / "deploy" / "chart"
PROMTOOL = shutil.which("promtool", path=Path(sys.executable).parent) or shutil.which("promtool")
RULES_FILE = CHART / "files" / "alerts.yaml"
RULES = {rule["alert"]: rule for rule in yaml.safe_load(RULES_FILE.read_text())["groups"][0]["rules"]}


def histogram(name, quick, bounds):
    low, high = bounds
    return {f'{name}_bucket{{le="{le}"}}': f"0+{rate}" for le, rate in ((low, quick), (high, 100), ("+Inf", 100))}


def writes(result):
    return {
        'metalshard_api_writes_total{result="ok"}': "0+30",
        f'metalshard_api_writes_total{{result="{result}"}}': "0+10",
    }


def hosts(failing):
    return {
        'metalshard_hosts{error_type=""}': 100 - failing,
        'metalshard_hosts{error_type="inspection error"}': failing,
    }


# Alert: (series in trouble, the value in its summary, series that are fine). "0+N" grows by N a minute.
CASES = {
    "MetalshardDown": ({}, None, {"metalshard_leader": 1}),
    "MetalshardNoLeader": (
        {"metalshard_leader": 0},
        None,
        {'metalshard_leader{pod="a"}': 0, 'metalshard_leader{pod="b"}': 1},
    ),
    "MetalshardBucketsUnowned": (
        {"metalshard_worker_buckets": 200},
        "56",
        {'metalshard_worker_buckets{worker="a"}': 128, 'metalshard_worker_buckets{worker="b"}': 128},
    ),
    "MetalshardStandingBack": ({"metalshard_standing_back": 1}, None, {"metalshard_standing_back": 0}),
    "MetalshardWorkerFenced": (
        {"metalshard_worker_fenced": 1, "metalshard_frozen": 0},
        "1",
        {"metalshard_worker_fenced": 1, "metalshard_frozen": 1},
    ),
    "MetalshardFrozen": ({"metalshard_frozen": 1}, None, {"metalshard_frozen": "0x30 1+0"}),
    "MetalshardHostsFailing": (hosts(10), "10%", hosts(4)),
    "MetalshardTakedownsHeld": (
        {'metalshard_permits_withheld{permit="takedown"}': 7},
        "7",
        {'metalshard_permits_withheld{permit="flash"}': 7},
    ),
    "MetalshardLoginsRefused": (
        {'metalshard_bmc_logins_total{outcome="refused"}': "0+2"},
        None,
        {'metalshard_bmc_logins_total{outcome="refused"}': "0+1"},
    ),
    "MetalshardApiWritesFailing": (writes("forbidden"), "25%", writes("conflict")),
    "MetalshardOverloaded": (
        histogram("metalshard_event_loop_lag_seconds", 90, (1.0, 2.5)),
        None,
        histogram("metalshard_queue_wait_seconds", 95, (30.0, 90.0)),
    ),
    "MetalshardBucketsChurning": (
        {'metalshard_bucket_handovers_total{direction="acquired"}': "0+50"},
        None,
        {'metalshard_bucket_handovers_total{direction="acquired"}': "0+20"},
    ),
}


def promtool_test(alert, series, expected):
    inputs = [
        {"series": name, "values": f"{values}x80" if isinstance(values, str) else f"{values}+0x80"}
        for name, values in series.items()
    ]
    checks = [{"eval_time": "70m", "alertname": alert, "exp_alerts": expected}]
    return {"interval": "1m", "input_series": inputs, "alert_rule_test": checks}


@pytest.mark.skipif(not PROMTOOL, reason="needs promtool, which .ci/promtool-setup fetches")
def test_every_alert_fires_and_rests(tmp_path):
    assert CASES.keys() == RULES.keys()
    tests = []
    for alert, (trouble, value, fine) in CASES.items():
        summary = re.sub(r"\{\{.*\}\}", value or "", RULES[alert]["annotations"]["summary"])
        firing = {"exp_labels": RULES[alert]["labels"], "exp_annotations": {"summary": summary}}
        tests += [promtool_test(alert, trouble, [firing]), promtool_test(alert, fine, [])]
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump({"rule_files": [str(RULES_FILE)], "tests": tests}))
    done = subprocess.run([PROMTOOL, "test", "rules", tmp_path / "tests.yaml"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_every_alert_has_its_runbook():
    assert re.findall(r"^### (Metalshard\w+)", (ROOT / "docs" / "monitoring.md").read_text(), re.M) == list(RULES)


def test_the_chart_ships_the_rules_and_the_dashboard_unchanged():
    enable = "--set=metrics.prometheusRule.enabled=true,metrics.dashboard.enabled=true"
    command = [binary("helm"), "template", CHART, enable, "--show-only=templates/monitoring.yaml"]
    rendered = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    objects = {each["kind"]: each for each in yaml.safe_load_all(rendered) if each}
    assert objects["PrometheusRule"]["spec"] == yaml.safe_load(RULES_FILE.read_text())
    assert objects["ConfigMap"]["data"]["metalshard.json"] == (CHART / "files" / "dashboard.json").read_text().strip()
    assert objects["ConfigMap"]["metadata"]["labels"]["grafana_dashboard"] == "1"
