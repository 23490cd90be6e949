import json
import sys

import pytest
import yaml

from metalshard import __version__
from metalshard.bench.binaries import binary
from tests.deploy.tools import DIGEST, ROOT, Failed, container, load, of_kind, one, run, template
from tests.support import eventually_sync

SOURCE = ROOT / "deploy/chart"
AGENT = {
    "kernel": ["http://images.test/k", "aarch64=/agent/k"],
    "initramfs": ["http://images.test/i", "aarch64=/agent/i"],
}
EVERYTHING = {
    "watchNamespaces": ["default", "kube-public"],
    "crds": {"install": True},
    "image": {"pullSecrets": ["login"]},
    "bmc": {"caConfigMap": "bmc-ca"},
    "agent": AGENT
    | {
        "esp": ["/agent/esp"],
        "biosLoader": "/agent/loader",
        "kernelArguments": 'a="b: c" #d',
        "preprovisioningImages": "built-in",
        "imageCaConfigMap": "image-ca",
    },
    "gateway": {
        "url": "https://192.0.2.1:6385",
        "httpUrl": "http://192.0.2.1:6180",
        "mediaOverHttp": True,
        "networkBoot": True,
        "lookupByMac": True,
        "service": {"nodePort": 30385, "httpNodePort": 30180, "annotations": {"a": "b"}},
    },
    "networkPolicy": {"metricsFrom": [{"podSelector": {}}], "gatewayFrom": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]},
    "metrics": {"tlsSecret": "tls", "authorize": True, "serviceMonitor": {"enabled": True, "labels": {"a": "b"}}},
    "extraLabels": {"team": "1", "app.kubernetes.io/name": "other"},
    "extraEnv": [{"name": "METALSHARD_WORKERS", "value": "4"}],
    "extraVolumes": [{"name": "agent", "persistentVolumeClaim": {"claimName": "agent"}}],
    "extraVolumeMounts": [{"name": "agent", "mountPath": "/agent"}],
    "podAnnotations": {"a": "b"},
    "priorityClassName": "system-cluster-critical",
    "nodeSelector": {"a": "b"},
    "tolerations": [{"operator": "Exists"}],
}


@pytest.fixture(scope="module")
def everything(chart):
    return template(chart, "default", **EVERYTHING)


def test_lints(chart):
    assert "0 chart(s) failed" in run(binary("helm"), "lint", "--strict", chart)


def test_the_schema_is_closed_and_lists_exactly_the_values():
    def compare(schema, values, path):
        if "properties" in schema:
            assert schema["additionalProperties"] is False, path
            assert schema["properties"].keys() - {"global"} == values.keys(), path
            for key, value in values.items():
                compare(schema["properties"][key], value, f"{path}.{key}")

    compare(json.loads((SOURCE / "values.schema.json").read_text()), load(SOURCE / "values.yaml")[0], "")


REFUSED = {
    "a mistyped key": ({"replica": 3}, "replica"),
    "a mistyped inner key": ({"crds": {"instal": True}}, "instal"),
    "latest": ({"image": {"tag": "latest"}}, "image/tag"),
    "a tag in the repository": ({"image": {"repository": "registry.test/metalshard:latest"}}, "image/repository"),
    "two namespaces as one": ({"watchNamespaces": ["a,b"]}, "watchNamespaces"),
    "an empty namespace, which would mean all": ({"watchNamespaces": [""]}, "watchNamespaces"),
    "an agent that no host can reach": ({"agent": AGENT}, "needs gateway.url"),
    "tokens in the clear": ({"metrics": {"authorize": True}}, "needs metrics.tlsSecret"),
    "token reviews with Roles": ({"metrics": EVERYTHING["metrics"], "namespacedOnly": True}, "needs a ClusterRole"),
}


@pytest.mark.parametrize(("values", "message"), REFUSED.values(), ids=REFUSED)
def test_refuses(chart, values, message):
    with pytest.raises(Failed, match=message):
        template(chart, **values)


@pytest.mark.parametrize(
    ("image", "suffix"),
    [({}, f":{__version__}"), ({"digest": DIGEST}, f"@{DIGEST}"), ({"tag": "a", "digest": DIGEST}, f":a@{DIGEST}")],
)
def test_the_image_is_never_a_bare_name(image, suffix):
    assert container(template(SOURCE, image=image))["image"] == f"localhost/metalshard{suffix}"


def test_crds_are_opt_in_and_kept(chart, everything):
    assert not of_kind(template(chart), "CustomResourceDefinition")
    crds = of_kind(everything, "CustomResourceDefinition")
    assert [crd["metadata"]["annotations"]["helm.sh/resource-policy"] for crd in crds] == ["keep"] * 9


def test_extra_labels_reach_everything_and_replace_nothing(everything):
    for each in [*everything, one(everything, "StatefulSet")["spec"]["template"]]:
        assert each["metadata"]["labels"].items() >= {"team": "1", "app.kubernetes.io/name": "metalshard"}.items()


def test_the_api_server_accepts_every_option(cluster, everything):
    served = [each for each in everything if not each["apiVersion"].startswith(("monitoring", "apiextensions"))]
    done = cluster.kubectl("create", "--dry-run=server", "-o", "name", "-f", "-", input=yaml.safe_dump_all(served))
    assert len(done.stdout.splitlines()) == len(served)


def test_the_operator_understands_every_variable(everything):
    known = run(sys.executable, "-m", "metalshard.shardctl", "run", "--help")
    for variable in container(everything)["env"]:
        flag = variable["name"].replace("METALSHARD_", "--").replace("_", "-").lower()
        assert f"{flag} " in known


@pytest.mark.parametrize(("watch", "watched"), [([], ["007"]), (["a", "true"], ["a", "true"])])
def test_namespaced_only(chart, watch, watched):
    objects = template(chart, "007", namespacedOnly=True, watchNamespaces=watch)
    assert {each["metadata"].get("namespace") for each in objects} == {"007", *watched}
    assert {"name": "METALSHARD_NAMESPACES", "value": ",".join(watched)} in container(objects)["env"]


def test_installations_that_watch_different_namespaces_share_no_object(chart):
    def identities(namespace):
        objects = template(chart, namespace, watchNamespaces=[f"{namespace}-hosts"])
        for binding in of_kind(objects, "ValidatingAdmissionPolicyBinding"):
            (watched,) = binding["spec"]["matchResources"]["namespaceSelector"]["matchExpressions"]
            assert watched["values"] == [f"{namespace}-hosts"]
            assert binding["spec"]["policyName"] == binding["metadata"]["name"]
        return {(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]) for each in objects}

    assert not identities("a") & identities("b")


def test_the_account_cannot_unmake_hosts_or_leave_its_namespaces(cluster, chart, namespace):
    objects = template(chart, namespace, namespacedOnly=True)
    rbac = [each for each in objects if each["kind"] in ("Role", "RoleBinding")]
    cluster.kubectl("create", "-f", "-", input=yaml.safe_dump_all(rbac))

    def may(*request, where=namespace):
        account = f"--as=system:serviceaccount:{namespace}:metalshard"
        return cluster.kubectl("auth", "can-i", *request, account, "-n", where, check=False).returncode == 0

    eventually_sync(lambda: may("patch", "baremetalhosts"))
    assert not may("delete", "baremetalhosts")
    assert not may("create", "pods")
    assert not may("get", "secrets", where="default")
