"""The operator as Metal3's clients meet it. Their calls are replayed here: none of their own code runs."""

import contextlib

import pytest

from metalshard.bench.binaries import binary
from metalshard.bench.controlplane import ControlPlane
from metalshard.bench.process import Child
from tests.operator.agents import AgentSite


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    with AgentSite.open(cluster, tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture(scope="session")
def collecting_cluster():
    """Start a control plane whose garbage collector runs, so that owner references have their real effect."""

    @contextlib.contextmanager
    def start(crds=None):
        with ControlPlane(crds) as plane:
            flags = ["--controllers=garbagecollector", "--leader-elect=false", "--secure-port=0"]
            command = [binary("kube-controller-manager"), f"--kubeconfig={plane.kubeconfig}", *flags]
            collector = Child("the garbage collector", command, plane.folder / "collector.log")
            try:
                yield plane
            finally:
                collector.kill()

    return start
