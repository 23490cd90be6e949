"""What holds in every install form, and what kustomize users can override."""

import os
import shutil

import pytest
import yaml

from metalshard import __version__
from metalshard.bench.binaries import binary
from metalshard.deploy.documents import write
from metalshard.deploy.image import Image
from metalshard.deploy.release import checkout_files
from tests.deploy.tools import DIGEST, IMAGE, ROOT, container, kustomize, load, of_kind, one, overlay, run, template

NAME, VERSION, MANAGED_BY = (f"app.kubernetes.io/{key}" for key in ("name", "version", "managed-by"))
FORMS = "yaml", "helm", "kustomize", "olm"


@pytest.fixture(scope="module")
def forms(release, chart):
    return {
        "yaml": load(*release.glob("*.yaml")),
        "helm": template(chart, crds={"install": True}),
        "kustomize": kustomize(ROOT),
        "olm": load(*release.glob("olm/bundle/manifests/*")),
    }


def workload(objects):
    if csvs := of_kind(objects, "ClusterServiceVersion"):
        return csvs[0]["spec"]["install"]["spec"]["deployments"][0]["spec"]
    return one(objects, "StatefulSet")["spec"]


@pytest.mark.parametrize(
    ("form", "manager", "version"),
    [("yaml", None, __version__), ("helm", "Helm", __version__), ("kustomize", None, None), ("olm", "olm", None)],
)
def test_labels(forms, form, manager, version):
    for each in [*forms[form], workload(forms[form])["template"]]:
        labels = each["metadata"]["labels"]
        assert labels[NAME] == "metalshard"
        assert labels.get(MANAGED_BY) == manager
        assert labels.get(VERSION) in (version, None)
        assert "control-plane" not in labels


@pytest.mark.parametrize("form", FORMS)
def test_selectors_never_change(forms, form):
    objects = forms[form]
    selectors = [
        workload(objects)["selector"]["matchLabels"],
        one(objects, "Service")["spec"]["selector"],
        one(objects, "PodDisruptionBudget")["spec"]["selector"]["matchLabels"],
        one(objects, "NetworkPolicy")["spec"]["podSelector"]["matchLabels"],
    ]
    assert selectors == [{NAME: "metalshard"}] * 4


@pytest.mark.parametrize("form", FORMS)
def test_the_pod_is_the_same_and_pinned(forms, form):
    pods = [yaml.safe_load(yaml.safe_dump(workload(forms[each])["template"]["spec"])) for each in (form, "yaml")]
    image = pods[0]["containers"][0]["image"]
    assert f":{__version__}" in image if form == "kustomize" else image == IMAGE
    for (each,) in (pod["containers"] for pod in pods):
        each["env"] = [variable for variable in each["env"] if variable["name"] != "METALSHARD_NAMESPACES"]
        del each["image"]
    assert pods[0] == pods[1]


@pytest.mark.parametrize("flags", [["apply"], ["apply", "--server-side"], ["create"]], ids=" ".join)
def test_the_api_server_accepts_the_release(start_cluster, release, flags):
    cluster = start_cluster([])
    for name in "crds", "namespace", "metalshard":
        cluster.kubectl(*flags, "--warnings-as-errors", "-f", release / f"{name}.yaml")
        if name == "namespace":
            cluster.kubectl("label", "namespace", "metalshard-system", "pod-security.kubernetes.io/warn=restricted")
    if flags != ["create"]:  # A default that the server fills into a list would make this conflict.
        cluster.kubectl("apply", "--server-side", "-f", release / "crds.yaml", "-f", release / "metalshard.yaml")
    spec = cluster.api.get("/apis/apps/v1/namespaces/metalshard-system/statefulsets/metalshard")["spec"]
    assert (spec["replicas"], spec["podManagementPolicy"]) == (2, "Parallel")


def test_gitops_never_prunes_what_holds_hosts(forms):
    kept = of_kind(forms["kustomize"], "CustomResourceDefinition") + of_kind(forms["kustomize"], "Namespace")
    assert len(kept) == 10
    for annotations in (each["metadata"]["annotations"] for each in kept):
        assert annotations["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false"
        assert annotations["kustomize.toolkit.fluxcd.io/prune"] == "disabled"
    assert kustomize(ROOT / "deploy/kustomize/operator") == [each for each in forms["kustomize"] if each not in kept]


@pytest.mark.parametrize("base", [".", "deploy/kustomize/operator"])
def test_an_overlay_moves_the_namespace_and_the_image(base, tmp_path):
    name = container(kustomize(ROOT / base))["image"].partition(":")[0]
    images = [{"name": name, "newName": "registry.test/mine", "digest": DIGEST}]
    objects = kustomize(overlay(tmp_path, ROOT / base, namespace="metal", images=images))
    assert container(objects)["image"] == f"registry.test/mine@{DIGEST}"
    assert "metalshard-system" not in yaml.safe_dump(objects)
    assert one(objects, "FlowSchema")["spec"]["rules"][0]["subjects"][0]["serviceAccount"]["namespace"] == "metal"


def test_a_tag_installs_its_own_release(tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    git = "git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@example.test"
    run(*git, "init", env=env)
    for tag in "v1", "v2":
        write(checkout_files(binary("helm"), Image("registry.test/metalshard", tag, DIGEST)), tmp_path)
        for arguments in ("add", "."), ("commit", "-m", tag), ("tag", tag):
            run(*git, *arguments, env=env)
    assert container(kustomize(f"file://{tmp_path}?ref=v1"))["image"] == f"registry.test/metalshard:v1@{DIGEST}"
