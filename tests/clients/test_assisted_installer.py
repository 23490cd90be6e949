"""The calls of OpenShift's assisted installer, which builds the agent's images itself."""

import json

import pytest

from metalshard.crds import names
from tests.clients.observing import as_go_encodes, ledger
from tests.operator.agents import AgentSite
from tests.operator.site import Host
from tests.support import eventually_sync, path

INFRA_ENV = "infraenvs.agent-install.openshift.io"
FINALIZER = "bmac.agent-install.openshift.io/deprovision"
STEP = "start_assisted_install"


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    flags = ("--preprovisioning-images=external", "--lookup-by-mac")
    with AgentSite.open(cluster, tmp_path_factory.mktemp("site"), *flags) as site:
        yield site


def enrol(site, server, **metadata):
    metadata["labels"] = {INFRA_ENV: server.machine.name}
    return site.add(server.machine, inspectionMode=None, online=True, metadata=metadata)


def build_image(host, url):
    """Find the PreprovisioningImage by the copied label, and its host by the owner, and answer it."""
    images = path("preprovisioningimages", host.site.namespace)
    (image,) = eventually_sync(lambda: host.api.items(f"{images}?labelSelector={INFRA_ENV}%3D{host.name}"))
    (owner,) = image["metadata"]["ownerReferences"]
    assert (owner["kind"], owner["name"], owner["controller"]) == ("BareMetalHost", host.name, True)
    assert "iso" in image["spec"]["acceptFormats"]
    common = {
        "reason": "ImageCreated",
        "message": "",
        "observedGeneration": image["metadata"]["generation"],
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    status = {
        "imageUrl": url,
        "format": "iso",
        "architecture": image["spec"]["architecture"],
        "networkData": {},
        "conditions": [common | {"type": "Ready", "status": "True"}, common | {"type": "Error", "status": "False"}],
    }
    host.api.patch(f"{images}/{host.name}/status", {"status": status})


def test_the_live_iso_flow(site):
    server = site.server(data=True)
    host = enrol(site, server, annotations={names.INSPECT: "disabled"}).reaches("available")
    first, second = (f"{site.web.url}/images/{name}?api_key=1" for name in ("first", "second"))
    host.edit(image={"url": first, "format": "live-iso"}, online=True).reaches("provisioned", poweredOn=True)
    host.edit(image=None).reaches("available")
    host.edit(image={"url": second, "format": "live-iso"}).reaches("provisioned", poweredOn=True)
    assert [boot.url for boot in server.machine.boots if boot.url] == [first, second]

    hardware = {
        "systemVendor": {"manufacturer": "Acme"},
        "firmware": {"bios": {}},
        "ramMebibytes": 32768,
        "nics": [{"name": "eno1", "mac": server.machine.mac, "ip": "127.0.0.9", "speedGbps": 10}],
        "storage": [{"name": "/dev/sda", "sizeBytes": 480 * 10**9, "rotational": True}],
        "cpu": {"arch": "x86_64", "clockMegahertz": 2394.454, "flags": ["fpu"], "count": 8},
        "hostname": "master-0",
    }
    before = ledger(server)
    host.annotate({names.HARDWARE_DETAILS: json.dumps(hardware)})
    host.until(lambda: names.HARDWARE_DETAILS not in host.annotations)
    assert {key: host.status["hardware"][key] for key in ("nics", "storage", "cpu")}.items() <= hardware.items()

    host.annotate({names.DETACHED: "assisted-service-controller"}).shows("provisioned", operationalStatus="detached")
    host.edit(image=None).delete().gone()
    assert (ledger(server), server.storage.history) == (before, [])


def test_the_converged_flow_and_what_follows_the_install(site):
    stale, current = (f"{site.web.url}/{name}.iso" for name in ("stale", "current"))
    server = site.server(data=True, ready_made={current: site.web.gateway_url}, custom_steps={STEP: 0})
    host = enrol(site, server, finalizers=[FINALIZER])
    build_image(host, stale)
    host.edit(customDeploy={"method": STEP}).until(lambda: server.machine.boots)
    build_image(host, current)
    host.annotate({names.REBOOT: '{"force": true}'}).reaches("provisioned", poweredOn=True)
    assert (server.machine.boots[0].url, server.machine.boots[-2].url) == (stale, current)
    assert (server.begun, server.machine.booted.medium) == ([STEP], "disk")
    assert host.status["provisioning"]["customDeploy"] == {"method": STEP}
    assert names.REBOOT not in host.annotations

    before = ledger(server)
    host.annotate({names.DETACHED: '{"deleteAction":"delay"}'}).shows("provisioned", operationalStatus="detached")
    status = host.status
    host.annotate({names.PAUSED: "assisted-service-controller", names.STATUS: as_go_encodes(status)})

    # The copy for the new cluster. Here it lands beside the original, which is the harder case.
    metadata = {
        "name": "copy",
        "annotations": {names.INSPECT: "disabled", names.HARDWARE_DETAILS: json.dumps(status["hardware"])},
    }
    spec = {"bmc": {"address": "", "credentialsName": ""}, "bootMACAddress": server.machine.mac, "online": True}
    hosts = path("baremetalhosts", site.namespace)
    kind = {key: host.get()[key] for key in ("apiVersion", "kind")}
    site.api.create(hosts, kind | {"metadata": metadata, "spec": spec | {"externallyProvisioned": True}})
    Host(site, server.machine, f"{hosts}/copy").reaches("unmanaged", hardware=status["hardware"])

    host.delete().annotate({names.PAUSED: None}).until(lambda: host.conditions["Ready"] == ("False", "Detached"))
    assert (host.state, ledger(server)) == ("provisioned", before)
    host.annotate({names.DETACHED: None}).until(lambda: host.get()["metadata"]["finalizers"] == [FINALIZER])
    assert (server.machine.power, server.storage.history) == ("Off", [])
