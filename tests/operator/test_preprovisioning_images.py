import pytest

from metalshard.crds import names
from tests.operator.agents import AgentSite


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    flags = ("--preprovisioning-images=external", "--lookup-by-mac")
    with AgentSite.open(cluster, tmp_path_factory.mktemp("site"), *flags) as site:
        yield site


def image_of(host):
    return host.api.find(host.companion("preprovisioningimages"))


def build(host, condition="Ready", **status):
    """Answer as an outside controller would."""
    image = image_of(host.until(lambda: image_of(host)))
    verdict = {
        "type": condition,
        "status": "True",
        "reason": "Built",
        "message": "as the builder says",
        "observedGeneration": image["metadata"]["generation"],
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    status |= {"architecture": image["spec"]["architecture"], "conditions": [verdict]}
    host.api.patch(host.companion("preprovisioningimages") + "/status", {"status": status})


def test_the_built_in_builder_names_our_image_and_the_network_data_reaches_the_agent(cluster, tmp_path):
    with AgentSite.open(cluster, tmp_path, "--preprovisioning-images=built-in") as site:
        server = site.server(held={"write_image"})
        host = site.deploy(server, preprovisioningNetworkDataName="network").fails("provisioning error", "network")
        assert [(each["status"], each["reason"]) for each in image_of(host)["status"]["conditions"]] == [
            ("False", "MissingNetworkData"),
            ("True", "MissingNetworkData"),
        ]
        site.secret("network", networkData="links: [static]")
        host.until(lambda: "write_image" in server.begun)
        assert b'{"links":["static"]}' in site.fetch(server.machine.boots[0].url)
        server.held.clear()
        host.reaches("provisioned")
        image = image_of(host)
        assert image["spec"] == {
            "architecture": "x86_64",
            "acceptFormats": ["iso", "initrd"],
            "networkDataName": "network",
        }
        assert (image["status"]["format"], image["status"]["networkData"]["name"]) == ("initrd", "network")
        assert server.storage["/dev/sda"].config_file("network_data.json") == b'{"links":["static"]}'


def test_an_available_host_gets_an_image_with_its_labels(site):
    host = site.deploy(site.server(), image=None, online=False, metadata={"labels": {"pool": "a"}}).reaches("available")
    metadata = image_of(host.until(lambda: image_of(host)))["metadata"]
    assert (metadata["labels"]["pool"], metadata["ownerReferences"][0]["controller"]) == ("a", True)
    host.api.patch(host.path, {"metadata": {"labels": {"pool": "b"}}})
    host.until(lambda: image_of(host)["metadata"]["labels"]["pool"] == "b")


def test_a_host_waits_for_its_builder_and_boots_its_initrd(site):
    server = site.server(held={"write_image"})
    host = site.deploy(server).shows("provisioning")
    build(host, "Error")
    host.fails("provisioning error", "as the builder says")
    assert server.machine.writes == []
    initrd = site.web.image("their.initrd", b"their initrd")["url"]
    build(host, format="initrd", imageUrl=initrd, extraKernelParams="theirs=1")
    host.until(lambda: "write_image" in server.begun)
    iso = site.fetch(server.machine.boots[0].url)
    assert (b"their initrd" in iso, b"'theirs=1'" in iso) == (True, True)
    server.held.clear()
    host.reaches("provisioned")


def test_a_forced_reboot_boots_the_builders_new_iso(site):
    old, new = f"{site.web.url}/old.iso", f"{site.web.url}/new.iso"
    server = site.server(ready_made={new: site.web.gateway_url}, custom_steps={"install": 0})
    host = site.deploy(server, image=None, customDeploy={"method": "install"})
    build(host, format="iso", imageUrl=old)
    host.until(lambda: server.machine.boots)
    build(host, format="iso", imageUrl=new)
    host.polled().annotate({names.REBOOT: '{"force": true}'}).reaches("provisioned")
    assert [boot.url for boot in server.machine.boots] == [old, new, ""]
    assert server.begun == ["erase_devices_metadata", "install"]
