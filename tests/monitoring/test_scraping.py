"""A real Prometheus scrapes a real operator, and is asked all that the dashboard and the alerts ask."""

import json
import re
from pathlib import Path

import pytest
import urllib3
import yaml

from metalshard.bench.binaries import binary
from metalshard.bench.process import Child, free_port
from tests.operator.site import Site
from tests.support import eventually_sync

FILES = Path(__file__).resolve().parents[2] / "deploy" / "chart" / "files"


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    """A fleet with a host that runs and one that fails."""
    with Site.open(cluster, tmp_path_factory.mktemp("site")) as site:
        site.provisioned()
        locked = site.available()
        site.api.patch(locked.secret_path, {"stringData": {"password": "wrong"}})
        locked.fails("registration error")
        yield site


@pytest.fixture(scope="module")
def ask(site):
    address, target = f"127.0.0.1:{free_port()}", site.operators[0].url.removeprefix("http://")
    job = {"job_name": "metalshard", "static_configs": [{"targets": [target], "labels": {"namespace": "lab"}}]}
    config = site.folder / "prometheus.yaml"
    config.write_text(yaml.safe_dump({"global": {"scrape_interval": "2s"}, "scrape_configs": [job]}))
    flags = f"--config.file={config}", f"--web.listen-address={address}", f"--storage.tsdb.path={site.folder / 'tsdb'}"
    prometheus = Child("prometheus", [binary("prometheus"), *flags], site.folder / "prometheus.log")

    def ask(expression):
        try:
            reply = urllib3.request(
                "GET", f"http://{address}/api/v1/query", fields={"query": expression}, retries=False
            )
        except urllib3.exceptions.HTTPError:
            return []
        return [] if reply.status == 503 else reply.json()["data"]["result"]

    try:
        prometheus.wait_until(lambda: ask("count_over_time(metalshard_leader[1m]) > 1"))
        yield ask
    finally:
        prometheus.kill()


def test_every_dashboard_query_has_an_answer(ask):
    panels = json.loads((FILES / "dashboard.json").read_text())["panels"]
    # Without its fallback, so that a misspelt name cannot hide behind it.
    queries = [target["expr"].replace(" or vector(0)", "") for panel in panels for target in panel["targets"]]

    def answered():
        filled = (each.replace("$namespace", "lab").replace("$__rate_interval", "5m") for each in queries)
        assert [each for each in filled if not ask(each)] == []
        return True

    eventually_sync(answered, interval=1)
    assert ask("sum(metalshard_hosts)")[0]["value"][1] == "2"


def test_every_series_that_an_alert_reads_exists(ask):
    rules = yaml.safe_load((FILES / "alerts.yaml").read_text())["groups"][0]["rules"]
    # A healthy lab has no failed writes, so selectors by pattern are taken by name alone.
    selectors = {each for rule in rules for each in re.findall(r"metalshard_\w+(?:\{[^}~]*\})?", rule["expr"])}
    assert len(selectors) >= len(rules)
    assert [each for each in selectors if not ask(each)] == []


def test_no_series_names_a_host_or_its_bmc(site):
    text = site.operators[0].metrics()
    for machine in site.fleet.machines:
        assert machine.name not in text
        assert machine.origin.partition("://")[2] not in text
