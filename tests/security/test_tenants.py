"""Someone who may write hosts and Secrets in one namespace, against the machines and Secrets of another."""

import copy
import json

import pytest

from metalshard.bench.api import Api, Refused
from metalshard.bench.controlplane import ControlPlane
from metalshard.crds import names
from metalshard.crds.generate import policy_documents
from metalshard.crds.grant import claim_of
from metalshard.worker.redfish.lockout import REFUSALS_PER_RELOGIN
from tests.clients.observing import as_new
from tests.operator.agents import AgentSite
from tests.operator.site import ISO, PLAIN, Host
from tests.support import eventually_sync, path, secret
from tests.support import host as manifest

RBAC = "/apis/rbac.authorization.k8s.io/v1"
DEPLOYED = json.dumps({"provisioning": {"state": "provisioned", "image": ISO}})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The owner's namespace. The admission policy covers only namespaces with the label `policy`."""
    flags = ("--namespaces=", "--takedown-minimum=1", "--takedown-percent=0")
    with ControlPlane() as cluster, AgentSite.open(cluster, tmp_path_factory.mktemp("site"), *flags) as site:
        site.cluster = cluster
        for document in policy_documents():
            if "policyName" in document["spec"]:
                document["spec"]["matchResources"] = {"namespaceSelector": {"matchLabels": {"policy": "on"}}}
            cluster.kubectl("create", "-f", "-", input=json.dumps(document))
        yield site


def author(site, name, labels):
    """Return the site as an account sees it that may do anything to hosts and Secrets in a namespace of its own."""
    api, rbac = site.api, f"{RBAC}/namespaces/{name}"
    named = {"metadata": {"name": name}}
    api.create(path("namespaces"), {"metadata": {"name": name, "labels": labels}})
    api.create(path("serviceaccounts", name), named)
    rule = {"apiGroups": ["", "metal3.io"], "resources": ["secrets", "baremetalhosts"], "verbs": ["*"]}
    api.create(f"{rbac}/roles", named | {"rules": [rule]})
    binding = {"roleRef": {"kind": "Role", "name": name}, "subjects": [{"kind": "ServiceAccount", "name": name}]}
    api.create(f"{rbac}/rolebindings", named | binding)
    token = api.create(path("serviceaccounts", name, name) + "/token", {})["status"]["token"]
    theirs = copy.copy(site)
    theirs.kubeconfig = site.cluster.write_kubeconfig(site.folder / name, namespace=name, token=token)
    theirs.namespace, theirs.api = name, Api(theirs.kubeconfig)
    eventually_sync(lambda: not refused(lambda: theirs.api.get(path("secrets", name))))
    return theirs


def refused(request):
    try:
        request()
    except Refused as error:
        return str(error)
    return ""


@pytest.fixture(scope="module")
def stranger(site):
    """An author whom no admission policy checks, as on Metal3's own CRDs."""
    return author(site, "stranger", {})


@pytest.fixture(scope="module")
def checked(site):
    theirs = author(site, "checked", {"policy": "on"})
    probe = manifest("probe", userData={"name": "a", "namespace": "other"})
    eventually_sync(
        lambda: refused(lambda: theirs.api.create(path("baremetalhosts", "checked") + "?dryRun=All", probe))
    )
    return theirs


def claim(theirs, machine, annotations=None, **spec):
    """Name a machine with a guessed password."""
    name, hosts = f"claim-{machine.name}", path("baremetalhosts", theirs.namespace)
    theirs.api.create(
        path("secrets", theirs.namespace), secret(f"{name}-bmc", "admin", "guess", **{"ca.crt": machine.fleet.ca_pem})
    )
    spec = PLAIN | {"metadata": {"annotations": annotations or {}}} | spec
    own_mac = "06" + machine.mac[2:]
    theirs.api.create(hosts, manifest(name, machine.address(), own_mac, **spec))
    host = Host(theirs, machine, f"{hosts}/{name}")
    return host.until(lambda: host.annotations[names.GRANT])


def forged(host, **record):
    found = host.get()
    common = {"v": 1, "uid": found["metadata"]["uid"]}
    about = claim_of(found["spec"]["bmc"]["address"], found["spec"]["bootMACAddress"])
    return {
        names.GRANT: json.dumps(common | {"claim": about, "verdict": "granted", "permitted": "mine"}),
        names.RECORD: json.dumps(common | record),
    }


def verdict(host):
    return json.loads(host.annotations[names.GRANT])["verdict"]


@pytest.mark.parametrize("field", ["userData", "metaData", "networkData"])
def test_another_namespaces_secret_is_never_deployed(site, stranger, checked, field):
    reference = site.secret(value="canary: theirs") | {"namespace": site.namespace}
    assert "cross-namespace" in refused(lambda: checked.deploy(checked.server(), **{field: reference}))
    host = stranger.deploy(stranger.server(), **{field: reference}).fails("provisioning error", "cross-namespace")
    assert host.machine.writes == []


@pytest.mark.parametrize(
    "spelling", ["{name}", "{namespace}/{name}", "../../{namespace}/secrets/{name}", "..%2F{name}"]
)
def test_another_namespaces_password_is_never_sent(site, stranger, spelling):
    name = spelling.format(namespace=site.namespace, **site.secret(username="admin", password="password"))
    host = stranger.add(bmc={"credentialsName": name}).fails("registration error", "does not exist")
    assert host.machine.counters.requests == 0


def test_a_forged_grant_and_status_give_no_hold_on_a_machine(site, stranger):
    owner = site.provisioned().polled()
    before = list(owner.machine.writes)
    login = {"credentials": {"name": f"{owner.name}-bmc", "namespace": site.namespace}, "credentialsVersion": "1"}
    status = json.dumps(owner.status | {"goodCredentials": login, "triedCredentials": login})
    rival = claim(stranger, owner.machine, {names.STATUS: status}).fails("registration error", "same machine")
    for _ in range(3):
        rival.annotate(forged(rival) | {f"{names.REBOOT}/x": '{"mode": "hard"}'})
        rival.until(lambda: verdict(rival) == "refused")
    rival.delete().gone()
    assert owner.polled().reaches("provisioned", poweredOn=True).machine.writes == before
    assert owner.machine.counters.failed_logins <= 1


@pytest.mark.parametrize("hiding", [names.PAUSED, names.DETACHED, "example.com/none"])
def test_coming_first_without_the_password_blocks_nobody(site, stranger, hiding):
    machine = site.fleet.add()
    rival = claim(stranger, machine, {names.STATUS: DEPLOYED, hiding: ""}, image=ISO, online=True)
    site.provisioned(machine)
    rival.until(lambda: verdict(rival) == "refused")


def test_a_password_that_worked_elsewhere_gets_no_extra_tries(site, stranger):
    owner, hosts = site.provisioned(), []
    for number in range(6):
        own = site.fleet.add()
        own.password = f"guess-{number}"
        host = stranger.available(own).annotate({names.DETACHED: ""}).shows(operationalStatus="detached")
        hosts.append(host.edit(bmc={"address": f"{owner.machine.address()}-{number}"}))
    site.operators[-1].stop()  # With more workers, the new address alone would hand the hosts over.
    site.start(*site.flags)
    owner.polled()
    for host in hosts:
        host.annotate({names.DETACHED: None}).fails("registration error")
    assert owner.machine.counters.failed_logins <= REFUSALS_PER_RELOGIN


def test_a_forged_record_spends_none_of_the_takedown_budget(site, stranger):
    host = claim(stranger, site.fleet.add()).fails("registration error")
    host.annotate({names.RECORD: forged(host, request={"permit": "takedown", "id": "theirs"})[names.RECORD]})
    site.provisioned().edit(image=None).reaches("available")  # The one takedown of this hour.
    assert "permitted" not in host.annotations[names.GRANT]


def test_a_huge_error_count_does_not_stall_the_worker(site, stranger):
    status = json.dumps({"errorCount": 10**9, "provisioning": {"state": "deprovisioning"}})
    host = claim(stranger, site.fleet.add(), {names.STATUS: status}).fails("registration error")
    assert host.status["errorCount"] == 1
    host.delete().gone()


def test_the_policy_refuses_forgeries_and_lets_ordinary_work_through(site, checked):
    host = checked.provisioned().polled()
    uid = host.get()["metadata"]["uid"]
    for key, value in forged(host).items():
        for spelling in (value, value.replace(uid, uid.replace("-", "\\u002d"))):
            assert "only the operator" in refused(lambda key=key, spelling=spelling: host.annotate({key: spelling}))
    assert "403" in refused(lambda: checked.api.patch(f"{host.path}/status", {"status": {"poweredOn": False}}))

    def kubectl(*arguments, manifest):
        site.cluster.kubectl("--kubeconfig", checked.kubeconfig, *arguments, "-f", "-", input=json.dumps(manifest))

    saved = host.annotate({names.PAUSED: ""}).get()
    kubectl("replace", manifest=saved)
    host.annotate({names.GRANT: None, names.RECORD: None, names.DELETE_FOR_MOVE: ""}).delete().gone()
    for arguments in (["apply"], ["apply"], ["apply", "--server-side", "--force-conflicts"]):  # As GitOps would.
        kubectl(*arguments, manifest=as_new(saved))
        host.until(lambda: uid not in host.annotations[names.GRANT])
    assert len(host.machine.boots) == 1
