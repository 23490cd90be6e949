"""The bundle against OLM's schemas, and for the mistakes that those let through."""

import json

import pytest
import yaml

from metalshard import __version__
from tests.deploy.tools import IMAGE, ROOT, load, of_kind, one

# What both OLM v0 and v1 accept in a bundle.
ALLOWED = {"ClusterServiceVersion", "CustomResourceDefinition", "NetworkPolicy", "PodDisruptionBudget", "Service"}


@pytest.fixture(scope="module")
def bundle(release):
    return load(*release.glob("olm/bundle/manifests/*"))


@pytest.fixture(scope="module")
def csv(bundle):
    return one(bundle, "ClusterServiceVersion")


def test_olm_schemas_accept_the_bundle_and_the_examples(start_cluster, shared, release):
    cluster = start_cluster(load(*(shared / "olm-crds").glob("*.yaml")))
    cluster.kubectl("create", "-f", release / "namespace.yaml")
    for verb in "apply", "create":
        for folder, count in ("bundle/manifests", 13), ("examples", 3):
            flags = "--dry-run=server", "--validate=strict", "-n", "metalshard-system", "-o", "name"
            assert len(cluster.kubectl(verb, *flags, "-f", release / "olm" / folder).stdout.split()) == count


def test_the_bundle_holds_only_what_olm_installs(bundle):
    assert {each["kind"] for each in bundle} == ALLOWED
    assert not [each for each in bundle if "namespace" in each["metadata"]]


def test_the_csv_describes_this_release(bundle, csv):
    spec = csv["spec"]
    assert (csv["metadata"]["name"], spec["version"]) == (f"metalshard.v{__version__}", __version__)
    assert load(ROOT / "deploy/chart/Chart.yaml")[0]["kubeVersion"] == f">={spec['minKubeVersion']}-0"
    assert spec["install"]["strategy"] == "deployment"
    assert spec["relatedImages"] == [{"name": "metalshard", "image": IMAGE}]
    supported = {mode["type"] for mode in spec["installModes"] if mode["supported"]}
    assert supported == {"OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"}
    assert {(each["name"], each["kind"], each["version"]) for each in spec["customresourcedefinitions"]["owned"]} == {
        (crd["metadata"]["name"], crd["spec"]["names"]["kind"], crd["spec"]["versions"][0]["name"])
        for crd in of_kind(bundle, "CustomResourceDefinition")
    }


def test_the_deployment_and_the_sample_host_are_valid(kubectl, namespace, csv):
    install = csv["spec"]["install"]["spec"]
    (deployment,) = install["deployments"]
    accounts = {grant["serviceAccountName"] for grant in install["permissions"] + install["clusterPermissions"]}
    assert accounts == {deployment["spec"]["template"]["spec"]["serviceAccountName"]}

    kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted")
    objects = [
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "a"}, "spec": deployment["spec"]},
        *json.loads(csv["metadata"]["annotations"]["alm-examples"]),
    ]
    kubectl("create", "--dry-run=server", "--warnings-as-errors", "-f", "-", input=yaml.safe_dump_all(objects))


def test_the_subscription_leads_to_the_bundle(release, csv):
    examples = load(*release.glob("olm/examples/*"))
    wanted, source = one(examples, "Subscription"), one(examples, "CatalogSource")
    assert (wanted["spec"]["source"], wanted["spec"]["sourceNamespace"]) == tuple(
        source["metadata"][key] for key in ("name", "namespace")
    )
    assert one(examples, "OperatorGroup")["metadata"]["namespace"] == wanted["metadata"]["namespace"]
    assert source["metadata"]["name"] != "metalshard"  # OLM names the catalog's own Service and account after it.
    assert source["spec"]["image"] == f"registry.test:5000/team/metalshard-catalog:{__version__}"

    package, channel, entry = load(release / "olm/catalog/configs/metalshard/catalog.yaml")
    assert package["name"] == channel["package"] == entry["package"] == wanted["spec"]["name"]
    assert package["defaultChannel"] == channel["name"] == wanted["spec"]["channel"]
    assert channel["entries"][0]["name"] == entry["name"] == csv["metadata"]["name"]

    annotations = load(release / "olm/bundle/metadata/annotations.yaml")[0]["annotations"]
    assert annotations["operators.operatorframework.io.bundle.package.v1"] == package["name"]
    assert annotations["operators.operatorframework.io.bundle.channels.v1"] == channel["name"]
