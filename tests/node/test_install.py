"""Each install form on a real kubelet, with the real image and the shipped RBAC, managing simulated machines."""

import contextlib
import shutil
import ssl

import pytest
import trustme
import yaml
from cryptography import x509

from metalshard.bench.api import CRDS
from metalshard.bench.binaries import binary
from metalshard.deploy.documents import write
from metalshard.deploy.image import LOCAL, Image
from metalshard.deploy.release import checkout_files
from tests.deploy.tools import ROOT, load, one, overlay, run
from tests.node.site import OURS, until
from tests.support import host, path, secret

pytestmark = [pytest.mark.node, pytest.mark.timeout(900)]


def only_asked_outside_namespaces(site):
    """With Roles alone, the operator learns from a refusal that it cannot see the whole cluster."""
    return not [request for request in site.forbidden() if "/namespaces/" in request[1]]


def uninstall(site, remove):
    before = site.snapshot()
    remove()
    until(lambda: not site.pods())
    assert site.snapshot() == before


def test_two_builds_give_one_digest_without_the_lab(builder, releases):
    builder.build(f"{LOCAL}-again")
    assert Image.parse(builder.export(f"{LOCAL}-again")).digest == Image.parse(releases["first"].image).digest
    assert builder.run_in(LOCAL, "id", "-u") == "65532\n"
    names = "bench", "locust", "rattler", "trustme", "pip", "worker"
    found = builder.run_in(LOCAL, "find", "/opt/metalshard", "-maxdepth", "5", "-type", "d", "-printf", "%f\n").split()
    assert set(names) & set(found) == {"worker"}


def test_kubectl_from_skew_through_upgrades_to_uninstall(site, releases):
    first, following, broken = releases.values()
    operator = "--namespace=metalshard-system", "statefulset/metalshard"

    def waits_for(words):
        answers = [site.ask(pod, "/readyz") for pod in site.pods()]
        said = [answer.data.decode() for answer in answers if answer and answer.status == 503]
        return [words in text and "kubectl apply" in text for text in said] == [True, True]

    site.kubectl("apply", "-f", first.folder / "namespace.yaml", "-f", first.folder / "metalshard.yaml")
    until(lambda: waits_for("baremetalhosts"))

    old = load(first.folder / "crds.yaml")
    del old[0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"]["poweredOn"]
    site.kubectl("apply", "-f", "-", input=yaml.safe_dump_all(old))
    site.manage(site.namespace("rack"), 30)
    untouched = site.hosts()
    check = "get", f"{CRDS}/baremetalhosts.metal3.io", 200
    checks = site.requests().count(check)
    until(lambda: waits_for("poweredOn") and site.requests().count(check) >= checks + 4)
    assert site.ready() == [None, None]
    assert (site.hosts(), site.fleet.counters().connections) == (untouched, 0)

    site.kubectl("apply", "-f", first.folder / "crds.yaml")
    site.converge()
    until(lambda: site.ready() == [first.image] * 2)
    assert [pod["status"]["containerStatuses"][0]["restartCount"] for pod in site.pods()] == [0, 0]

    for replicas in 3, 1, 2:
        site.kubectl("scale", *operator, f"--replicas={replicas}")
        site.keep_flipping(lambda replicas=replicas: site.ready() == [first.image] * replicas)

    site.kubectl("apply", "--server-side", "-f", following.folder / "metalshard.yaml")
    site.keep_flipping(lambda: site.ready() == [following.image] * 2)

    site.kubectl("apply", "--server-side", "-f", broken.folder / "metalshard.yaml")
    site.keep_flipping(lambda: site.pods()[1]["status"]["containerStatuses"][0]["restartCount"])
    assert site.ready() == [following.image, None]
    site.kubectl("rollout", "undo", *operator)
    site.keep_flipping(lambda: site.ready() == [following.image] * 2)

    assert not site.forbidden()
    uninstall(site, lambda: site.kubectl("delete", "-f", following.folder / "metalshard.yaml"))


def test_helm_with_its_crds_and_only_roles(site, releases):
    first, following, _ = releases.values()
    release = "fleet", f"--namespace={site.namespace('helm')}"
    values = {"crds": {"install": True}, "namespacedOnly": True, "watchNamespaces": [site.namespace("helm-rack")]}
    site.helm("install", *release, first.chart, **values)
    site.manage("helm-rack", 10)
    (unwatched,) = site.enrol("helm", 1)
    site.converge()

    site.helm("upgrade", *release, following.chart, **values)
    site.keep_flipping(lambda: site.ready() == [following.image] * 2)
    site.helm("rollback", *release)
    site.keep_flipping(lambda: site.ready() == [first.image] * 2)

    assert only_asked_outside_namespaces(site)
    assert not unwatched.counters.connections
    uninstall(site, lambda: site.helm("uninstall", *release))
    assert ["deletionTimestamp" in crd["metadata"] for crd in site.api.items(CRDS)] == [False] * 9


def test_helm_with_a_bmc_ca_guarded_metrics_and_the_gateway(site, releases):
    home, authority = site.namespace("options"), trustme.CA()
    issued, ca = authority.issue_cert("metalshard"), authority.cert_pem.bytes().decode()
    pair = {"tls.crt": issued.cert_chain_pems[0].bytes().decode(), "tls.key": issued.private_key_pem.bytes().decode()}
    site.api.create(path("secrets", home), {"metadata": {"name": "tls"}, "stringData": pair})
    site.api.create(path("configmaps", home), {"metadata": {"name": "bmcs"}, "data": {"ca.crt": site.fleet.ca_pem}})
    site.kubectl("apply", "-f", releases["first"].folder / "crds.yaml")
    site.helm(
        *("install", "metalshard", releases["first"].chart, "--namespace", home),
        replicas=1,
        bmc={"caConfigMap": "bmcs"},
        metrics={"tlsSecret": "tls", "authorize": True},
        agent={"preprovisioningImages": "external"},
        gateway={"url": "https://gateway.test:6385", "service": {"type": "ClusterIP"}},
    )
    machine = site.fleet.add()
    site.machines[home, "a"] = machine
    site.api.create(path("secrets", home), secret("a-bmc"))
    site.api.create(path("baremetalhosts", home), host("a", machine.address(), machine.mac, inspectionMode="fast"))
    site.converge()
    until(lambda: site.ready() == [releases["first"].image])

    reader = "--clusterrole=metalshard-metrics-reader", f"--serviceaccount={home}:default"
    site.kubectl("create", "clusterrolebinding", "scraper", *reader)
    scraper, other = (site.kubectl("create", "token", "-n", home, a).stdout.strip() for a in ("default", "metalshard"))
    (pod,) = site.pods()
    assert [site.ask(pod, "/metrics", ca, token).status for token in ("", other, scraper)] == [401, 403, 200]

    gateway = site.api.get(path("services", home, "metalshard-gateway"))["spec"]["clusterIP"]

    def certificate():
        with contextlib.suppress(OSError):
            return ssl.get_server_certificate((gateway, 6385), timeout=5)

    names = x509.load_pem_x509_certificate(until(certificate).encode()).extensions
    assert x509.DNSName("gateway.test") in names.get_extension_for_class(x509.SubjectAlternativeName).value
    assert not site.forbidden()


def test_kustomize_from_a_tag_into_another_namespace(site, releases, tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(ROOT / "deploy", repository / "deploy")
    write(checkout_files(binary("helm"), Image.parse(releases["first"].image)), repository)
    git = "git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.test"
    for arguments in ("init",), ("add", "."), ("commit", "-m", "Release"), ("tag", "v1"):
        run(*git, *arguments)

    def mine(folder):
        return overlay(tmp_path / "mine", ROOT, namespace="mine", resources=[f"file://{repository}{folder}?ref=v1"])

    site.kubectl("apply", "-k", mine(""))
    site.manage(site.namespace("kustomize-rack"), 10)
    site.converge()
    until(lambda: site.ready() == [releases["first"].image] * 2)
    assert {pod["metadata"]["namespace"] for pod in site.pods()} == {"mine"}

    # The way to be rid of a host whose machine is to keep running.
    site.keep_flipping(lambda: True)
    (namespace, name), _ = site.machines.popitem()
    writes, where = list(site.fleet.ledger), path("baremetalhosts", namespace, name)
    site.api.patch(where, {"metadata": {"annotations": {"baremetalhost.metal3.io/detached": ""}}})
    site.api.delete(where)
    until(lambda: not site.api.find(where) and not site.api.find(path("hardwaredata", namespace, name)))
    assert site.fleet.ledger == writes

    assert not site.forbidden()
    uninstall(site, lambda: site.kubectl("delete", "-k", mine("//deploy/kustomize/operator")))


@pytest.mark.parametrize("mode", ["own", "single", "all"])
def test_the_bundles_deployment_with_the_permissions_it_declares(site, releases, mode):
    home, other = site.namespace(f"olm-{mode}"), site.namespace(f"olm-{mode}-rack")
    target = {"own": home, "single": other, "all": ""}[mode]
    bundle = load(*releases["first"].folder.glob("olm/bundle/manifests/*"))
    objects = list(as_olm_installs(bundle, home, target))
    for each in objects:
        each["metadata"].setdefault("namespace", home)
    site.kubectl("create", "-f", "-", input=yaml.safe_dump_all(objects))

    site.manage(target or other, 5)
    if target:
        (unwatched,) = site.enrol(other if target == home else home, 1)
    else:
        site.manage(home, 5)
    site.converge()
    site.keep_flipping(lambda: site.ready() == [releases["first"].image] * 2)
    assert only_asked_outside_namespaces(site) if target else not site.forbidden()
    assert not target or not unwatched.counters.connections


def as_olm_installs(bundle, home, target):
    """Yield what OLM makes of a bundle. An empty `target` is all namespaces."""
    csv = one(bundle, "ClusterServiceVersion")
    install, labels = csv["spec"]["install"]["spec"], dict([OURS.split("=")])
    (deployment,), (permissions,), (cluster_permissions,) = (
        install[key] for key in ("deployments", "permissions", "clusterPermissions")
    )
    account = permissions["serviceAccountName"]

    yield from (each for each in bundle if each is not csv)
    yield {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": account}}
    grants = [*((namespace, permissions) for namespace in {home, target}), ("", cluster_permissions)]
    for number, (namespace, grant) in enumerate(grants):
        kind, name = "Role" if namespace else "ClusterRole", f"{home}-{number}"
        common = {
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "metadata": {"name": name, "namespace": namespace, "labels": labels},
        }
        subjects = [{"kind": "ServiceAccount", "name": account, "namespace": home}]
        yield common | {"kind": kind, "rules": grant["rules"]}
        yield common | {"kind": f"{kind}Binding", "roleRef": {"kind": kind, "name": name}, "subjects": subjects}
    deployment["spec"]["template"]["metadata"]["annotations"] = {"olm.targetNamespaces": target}
    metadata = {"name": deployment["name"], "labels": deployment["label"]}
    yield {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment["spec"]}
