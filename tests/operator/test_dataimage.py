"""A DataImage, from its object to the virtual drive."""

from types import SimpleNamespace

import pytest

from tests.operator.site import ISO, Host
from tests.support import host as host_manifest
from tests.support import path, secret
from tests.worker.redfish.emulator import sushy_tools  # noqa: F401

URL, OTHER = "http://images.example/data.iso", "http://images.example/more.iso"
REBOOT = {"reboot.metal3.io": '{"mode": "hard"}'}


def give(host, url=URL):
    body = {"apiVersion": "metal3.io/v1alpha1", "kind": "DataImage", "metadata": {"name": host.name}}
    host.api.create(path("dataimages", host.site.namespace), body | {"spec": {"url": url}})
    return host.until(lambda: image(host)["metadata"]["finalizers"] == ["dataimage.metal3.io"])


def image(host):
    return host.api.find(host.companion("dataimages"))


def attached(host, url):
    return host.until(lambda: image(host)["status"]["attachedImage"]["url"] == url)


def reboot(host):
    starts = len(host.machine.boots)
    host.annotate(REBOOT).until(lambda: len(host.machine.boots) > starts and "reboot.metal3.io" not in host.annotations)
    return host.shows(poweredOn=True, errorMessage="")


def running(site, machine=None):
    return site.add(machine, online=True, externallyProvisioned=True).reaches("externally provisioned", poweredOn=True)


@pytest.mark.parametrize("stays_on", [False, True], ids=["may go off", "disablePowerOff"])
def test_attach_swap_and_detach_happen_at_reboots(site, stays_on):
    host = give(site.provisioned(disablePowerOff=stays_on)).polled()
    machine, live = host.machine, {"CD1": ISO["url"]}
    assert machine.media == live
    attached(reboot(host), URL)
    assert machine.media == live | {"CD2": URL}

    host.api.patch(host.companion("dataimages"), {"spec": {"url": OTHER}})
    assert host.polled().machine.media["CD2"] == URL
    attached(reboot(host), OTHER)
    assert machine.media == live | {"CD2": OTHER}

    host.api.delete(host.companion("dataimages"))
    assert image(host.polled())
    reboot(host).until(lambda: image(host) is None)
    assert machine.media == live
    assert {boot.url for boot in machine.boots} == {ISO["url"]}
    assert ("ForceOff" in machine.resets) != stays_on


def test_a_failure_shows_on_the_image_and_the_host_starts(site):
    host = give(site.provisioned(), "http://me:hunter2@images.example/data.iso")
    host.machine.fail("POST", "CD2", 400, "ActionParameterValueError")
    error = image(reboot(host))["status"]["error"]
    assert error["count"] == 1 and "HTTP 400" in error["message"]
    assert image(reboot(host))["status"]["error"] == {"count": 0, "message": ""}
    assert "CD2" in host.machine.media
    assert "hunter2" not in f"{host.get()}{host.events()}{error}{site.logs()}"


def test_a_bmc_that_keeps_failing_does_not_hold_the_host_off(site):
    host = give(site.provisioned())
    host.machine.fail("POST", "CD2", 503, times=float("inf"))
    assert "HTTP 503" in image(reboot(host))["status"]["error"]["message"]


def test_the_only_drive_is_never_taken_from_a_live_iso(site, dump):
    host = reboot(give(site.provisioned(site.fleet.add(dump("hpe-dl385-gen10plus-ilo5")))))
    assert "besides that of the live ISO" in image(host)["status"]["error"]["message"]
    assert list(host.machine.media.values()) == [ISO["url"]]


@pytest.mark.parametrize(
    "name", ["dell-r750-idrac9", "hpe-dl380a-gen11-ilo6", "lenovo-sr670v2-xcc", "supermicro-sys821ge-x13"]
)
def test_recorded_machines(site, dump, name):
    host = attached(reboot(give(running(site, site.fleet.add(dump(name))))), URL)
    assert list(host.machine.media.values()) == [URL]


def test_an_image_of_someone_else_is_left_alone(site):
    machine = site.fleet.add()
    machine.media["CD2"] = OTHER
    host = reboot(give(running(site, machine)))
    assert "holds another image" in image(host)["status"]["error"]["message"]
    host.api.delete(host.companion("dataimages"))
    host.until(lambda: image(host) is None)
    assert machine.media == {"CD2": OTHER}


def test_an_image_that_was_attached_before_is_taken_over(site):
    machine = site.fleet.add()
    machine.media["CD1"] = URL
    host = give(running(site, machine))
    host.api.patch(host.companion("dataimages") + "/status", {"status": {"attachedImage": {"url": URL}}})
    host.api.delete(host.companion("dataimages"))
    reboot(host.polled()).until(lambda: image(host) is None)
    assert not machine.media


def test_a_detached_host_lets_its_image_go(site):
    host = attached(reboot(give(site.provisioned())), URL)
    host.annotate({"baremetalhost.metal3.io/detached": ""}).shows(operationalStatus="detached")
    host.api.delete(host.companion("dataimages"))
    host.until(lambda: image(host) is None)
    assert host.machine.media["CD2"] == URL


def test_the_image_does_not_outlast_the_deployment(site):
    host = attached(reboot(give(site.provisioned())), URL)
    attached(host.edit(image=None), "")
    assert not host.machine.media


def test_deleting_the_host_empties_the_drive(site):
    host = attached(reboot(give(running(site))), URL)
    assert not host.delete().gone().machine.media


def test_on_sushy_tools(site, sushy_tools):  # noqa: F811
    """It has a virtual CD, but neither RAID nor an event service."""
    name, api = "sushy", site.api
    api.create(path("secrets", site.namespace), secret(f"{name}-bmc", "admin", "password"))
    body = host_manifest(name, sushy_tools.address, sushy_tools.mac, online=False, externallyProvisioned=True)
    api.create(path("baremetalhosts", site.namespace), body)
    host = Host(site, SimpleNamespace(resets="unknown"), path("baremetalhosts", site.namespace, name))
    give(host.reaches("externally provisioned"), sushy_tools.iso_url)
    assert image(attached(host.edit(online=True), sushy_tools.iso_url))["status"]["error"]["count"] == 0
