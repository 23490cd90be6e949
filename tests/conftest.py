"""Fixtures for every folder: real control planes, simulated machines and operator processes."""

import contextlib
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, settings

from metalshard.bench.api import path
from metalshard.bench.controlplane import ControlPlane
from metalshard.bench.operator import Operator
from metalshard.bench.sim.fleet import Fleet
from metalshard.bench.sim.model import recorded
from metalshard.bench.sim.thread import fleet_in_thread

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder of other projects' data that lies beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip(f"needs other projects' recorded data in {folder}")
    return folder


@pytest.fixture(scope="session")
def metal3_crds(shared):
    return [yaml.safe_load(file.read_text()) for file in sorted((shared / "metal3-crds").glob("*.yaml"))]


@pytest.fixture(scope="session")
def cluster():
    """A control plane with our CRDs that all tests share. To stop or reconfigure one, use `start_cluster`."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def start_cluster():
    """Start control planes of this test's own; takes ControlPlane's arguments."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(ControlPlane(*args, **options))


@pytest.fixture
def api(cluster):
    return cluster.api


@pytest.fixture
def namespace(api):
    return api.create(path("namespaces"), {"metadata": {"generateName": "test-"}})["metadata"]["name"]


@pytest.fixture
def kubeconfig(cluster, namespace, tmp_path):
    """The administrator's kubeconfig, with this test's namespace as its default."""
    return cluster.write_kubeconfig(tmp_path / "kubeconfig", namespace=namespace)


@pytest.fixture
def kubectl(cluster, namespace):
    return lambda *args, **options: cluster.kubectl("--namespace", namespace, *args, **options)


@pytest.fixture
async def fleet():
    """An empty simulated fleet on this test's event loop, whose BMCs answer without delay."""
    async with Fleet(delay=0) as fleet:
        yield fleet


@pytest.fixture
def threaded_fleet():
    """The same on a loop of its own, for tests that block or start an operator process."""
    with fleet_in_thread(delay=0) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def dump(shared):
    """Load a recorded machine by name, as a model for `fleet.add`."""
    return lambda name: recorded(shared / "redfish-dumps" / f"{name.removesuffix('.json.gz')}.json.gz")


@pytest.fixture
def start_operator(request, tmp_path):
    """Start `shardctl run` processes. Unless given a kubeconfig, they keep to this test's namespace."""
    started = []

    def start(*flags, workers=1, kubeconfig=None, env=None, wait=True):
        if kubeconfig is None:
            kubeconfig = request.getfixturevalue("kubeconfig")
            env = {"METALSHARD_NAMESPACES": request.getfixturevalue("namespace")} | (env or {})
        operator = Operator(kubeconfig, tmp_path / f"operator-{len(started)}.log", ["--workers", workers, *flags], env)
        started.append(operator)
        if wait:
            operator.wait_until(operator.ready)
        return operator

    yield start
    for operator in started:
        operator.kill()
        print(f"--- {operator.log}\n{operator.log.read_text()[-20_000:]}")  # pytest shows it if the test failed.
