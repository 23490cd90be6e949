import subprocess
import sys

import psutil
import pytest

from metalshard.bench import guest
from metalshard.bench.api import CRDS, Api, Refused
from metalshard.bench.errors import LabError
from metalshard.bench.process import Child
from tests.support import eventually_sync, host, path


def test_an_account_without_roles_is_refused(cluster, kubectl, namespace, tmp_path):
    kubectl("create", "serviceaccount", "nobody")
    token = kubectl("create", "token", "nobody").stdout
    with pytest.raises(Refused, match="403"):
        Api(cluster.write_kubeconfig(tmp_path / "config", token=token)).get(path("baremetalhosts", namespace))


def test_compaction_keeps_objects_and_expires_versions(start_cluster):
    plane = start_cluster([])
    secrets = path("secrets", "default")
    old = plane.api.create(secrets, {"metadata": {"name": "kept"}})["metadata"]["resourceVersion"]
    plane.api.create(secrets, {"metadata": {"name": "later"}})
    plane.compact()
    assert len(plane.api.items(secrets)) == 2
    assert next(plane.api.watch(secrets, old))["object"]["code"] == 410


def test_a_borrowed_cluster_is_left_as_it_was_found(start_cluster):
    [theirs] = [crd for crd in guest.crd_documents() if crd["spec"]["names"]["kind"] == "BareMetalHost"]
    api = start_cluster([theirs]).api
    api.create(path("baremetalhosts", "default"), host("theirs"))

    def crds():
        return [(crd["metadata"]["uid"], crd["metadata"]["generation"]) for crd in api.items(CRDS)]

    before = crds()
    with guest.borrowed_namespace(api) as namespace:
        api.create(path("baremetalhosts", namespace), host("ours", metadata={"finalizers": ["example.com/held"]}))
    eventually_sync(lambda: crds() == before)
    assert [each["metadata"]["name"] for each in api.items(path("baremetalhosts"))] == ["theirs"]
    assert api.get(path("namespaces", name=namespace))["status"]["phase"] == "Terminating"


def test_a_dead_child_is_reported_with_its_last_words(tmp_path):
    child = Child("the child", [sys.executable, "-c", "raise SystemExit('out of luck')"], tmp_path / "log")
    with pytest.raises(LabError, match=r"the child exited with status 1.*\nout of luck"):
        child.wait_until(lambda: False)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux signals a child when its parent dies")
def test_a_child_dies_with_its_parent(tmp_path):
    script = (
        "import os, pathlib, sys; from metalshard.bench.process import Child;"
        "print(Child('sleep', ['sleep', 200], pathlib.Path(sys.argv[1])).pid, flush=True); os._exit(0)"
    )
    pid = int(subprocess.check_output([sys.executable, "-c", script, tmp_path / "log"]))

    def ended():
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert eventually_sync(ended)
