"""Mistakes that would cost a fleet if they were taken for orders."""

from metalshard.bench.api import CRDS, METAL3
from metalshard.crds import names
from metalshard.crds.generate import crd_documents
from tests.clients.observing import as_go_encodes, as_new, ledger
from tests.operator.agents import AgentSite
from tests.operator.site import ISO
from tests.support import eventually_sync, path


def in_use(site):
    """Return running hosts of each kind, and their servers, once all is quiet."""
    servers = [site.server(data=True) for _ in range(3)]
    common = {"inspectionMode": None, "automatedCleaningMode": "metadata"}
    hosts = [
        site.deploy(servers[0], **common),
        site.deploy(servers[1], image=ISO, **common),
        site.deploy(servers[2], image=None, externallyProvisioned=True, **common),
    ]
    for host, state in zip(hosts, ("provisioned", "provisioned", "externally provisioned"), strict=True):
        host.reaches(state, poweredOn=True).polled()
    return hosts, servers


def lose_and_restore(host):
    """Back the host up, lose it with its machine running, and create it again with no status."""
    saved = host.get()
    host.annotate({names.PAUSED: ""}).api.patch(host.path, {"metadata": {"finalizers": None}})
    host.delete().gone().api.create(path("baremetalhosts", host.site.namespace), as_new(saved))


def test_a_backup_restored_without_status_touches_no_machine(site):
    hosts, servers = in_use(site)
    before = list(map(ledger, servers))
    for host in hosts:
        lose_and_restore(host)
    for host in hosts:
        host.fails("registration error", names.RESTORE).polled().shows("registering", poweredOn=True)
    assert list(map(ledger, servers)) == before

    hosts[0].annotate({names.RESTORE: "adopt"}).reaches("provisioned").polled()
    hosts[1].delete().gone()
    hosts[2].annotate({names.RESTORE: "adopt"}).reaches("externally provisioned").polled()
    assert list(map(ledger, servers)) == before


def test_a_host_that_was_only_ever_detached_here_is_known_to_be_in_use(site):
    server = site.server(data=True)
    site.press(server.machine, True)
    status = as_go_encodes({"operationalStatus": "detached", "provisioning": {"state": "provisioned", "image": ISO}})
    metadata = {"annotations": {names.STATUS: status, names.DETACHED: "assisted-service-controller"}}
    host = site.deploy(server, image=ISO, inspectionMode=None, metadata=metadata)
    host.shows("provisioned", operationalStatus="detached").until(lambda: names.RECORD in host.annotations)
    lose_and_restore(host)
    assert host.fails("registration error", names.RESTORE).machine.writes == []


def test_another_machine_at_a_hosts_address_is_left_alone(site):
    host = site.provisioned().polled()
    machine, before = host.machine, list(host.machine.writes)
    machine.edit(machine.model.system).update(SerialNumber="OTHER", UUID="11111111-2222-4333-8444-555555555555")
    host.polled().edit(image=None, online=False).polled(4)
    assert machine.writes == before
    host.fails("registration error", "another")


def test_deleting_the_crds_touches_no_machine(collecting_cluster, tmp_path):
    with collecting_cluster() as cluster, AgentSite.open(cluster, tmp_path) as site:
        (host, *_), servers = in_use(site)
        for kind, spec in [
            ("BMCEventSubscription", {"hostName": host.name, "destination": f"{site.web.url}/events"}),
            ("DataImage", {"url": ISO["url"]}),
        ]:
            body = {"apiVersion": METAL3, "kind": kind, "metadata": {"name": host.name}, "spec": spec}
            site.api.create(path(f"{kind.lower()}s", site.namespace), body)
        host.annotate({names.REBOOT: ""}).until(lambda: host.machine.media and host.machine.power == "On")
        host.until(lambda: site.api.get(host.companion("bmceventsubscriptions"))["status"]["subscriptionID"])
        idle, writing = site.server(data=True), site.server(held={"write_image"})
        site.available(idle.machine, online=True).shows(poweredOn=True)
        site.deploy(writing).until(lambda: "write_image" in writing.begun)
        servers += [idle, writing]
        before = list(map(ledger, servers))

        crds = [f"{CRDS}/{crd['metadata']['name']}" for crd in crd_documents()]
        subscriptions = next(crd for crd in crds if "subscriptions" in crd)
        site.api.delete(subscriptions)  # First, so that their hosts are still there to act on it.
        eventually_sync(lambda: site.api.find(subscriptions) is None)
        for crd in filter(site.api.find, crds):
            site.api.delete(crd)
        eventually_sync(lambda: not any(map(site.api.find, crds)) and site.fleet.open_sessions == 0)
        assert list(map(ledger, servers)) == before
        assert {server.machine.power for server in servers} == {"On"}
