"""Deleting hosts, and hosts that arrive with a past."""

import json

import pytest

from tests.operator.site import ISO

DETACHED, STATUS = "baremetalhost.metal3.io/detached", "baremetalhost.metal3.io/status"


def test_deletion_stops_the_machine_and_leaves_nothing_behind(site):
    host = site.provisioned(inspectionMode="fast").delete().gone()
    host.until(lambda: not host.machine.sessions and "finalizers" not in site.api.get(host.secret_path)["metadata"])
    assert (host.machine.power, host.machine.media) == ("Off", {})
    assert "finalizers" not in site.api.get(host.companion("hardwaredata"))["metadata"]


def test_the_final_power_off_is_hard(site):
    host = site.add(online=True).reaches("available", poweredOn=True).delete().gone()
    assert host.machine.resets == ["On", "ForceOff"]


@pytest.mark.parametrize("annotation", [DETACHED, "clusterctl.cluster.x-k8s.io/delete-for-move"])
def test_a_host_annotated_just_before_is_deleted_untouched(site, annotation):
    host = site.provisioned()
    host.machine.writes.clear()
    assert host.annotate({annotation: ""}).delete().gone().machine.writes == []


def test_a_delayed_deletion_goes_on_normally_once_attached(site):
    host = site.provisioned().annotate({DETACHED: '{"deleteAction": "delay"}'}).delete()
    assert host.shows("provisioned", operationalStatus="detached").machine.power == "On"
    assert host.annotate({DETACHED: None}).gone().machine.power == "Off"


def test_a_dead_bmc_does_not_block_deletion(site):
    host = site.provisioned()
    host.machine.fail("GET", "", 503, times=float("inf"))
    host.delete().gone().until(lambda: any(event[0].endswith("Abandoned") for event in host.events()))


def test_a_bmc_that_refuses_to_power_off_does_not_block_deletion(site):
    host = site.add(online=True).reaches("available", poweredOn=True)
    host.machine.fail("POST", "Reset", 400, times=float("inf"))
    host.delete().gone().told("PowerOffAbandoned", "Warning")


def test_cleaning_that_cannot_be_done_is_given_up_with_a_warning(site):
    host = site.provisioned().edit(automatedCleaningMode="metadata").delete().gone()
    host.told("DeprovisioningAbandoned", "Warning")
    assert any("NOT cleaned" in message for _, _, message in host.events())
    assert host.machine.power == "Off"


def recreate(site, annotations):
    """Remove a provisioned host with its machine running, and create it again as a backup would."""
    old = site.provisioned()
    saved = old.get()
    old.annotate({DETACHED: ""}).delete().gone().machine.writes.clear()
    metadata = {"name": old.name, "annotations": saved["metadata"]["annotations"] | annotations(saved)}
    site.api.create(old.path.rpartition("/")[0], {**saved, "metadata": metadata, "status": {}})
    return old


def test_a_status_annotation_restores_a_host_with_no_reboot(site):
    host = recreate(site, lambda saved: {STATUS: json.dumps(saved["status"])})
    host.until(lambda: host.status["goodCredentials"]).reaches("provisioned").polled()
    assert STATUS not in host.annotations
    assert host.machine.writes == []


def test_a_malformed_status_annotation_holds_the_host_until_corrected(site):
    host = recreate(site, lambda _: {STATUS: "{"}).fails("registration error", STATUS)
    restored = {"provisioning": {"state": "provisioned", "image": ISO}}
    assert host.annotate({STATUS: json.dumps(restored)}).reaches("provisioned").polled().machine.writes == []


@pytest.mark.parametrize(("choice", "boots"), [("adopt", 1), ("reinstall", 2)])
def test_a_host_that_lost_its_status_waits_for_the_user(site, choice, boots):
    host = recreate(site, lambda _: {}).fails("registration error", "metalshard.io/restore").polled()
    assert host.machine.writes == []
    host.annotate({"metalshard.io/restore": choice}).reaches("provisioned")
    assert len(host.until(lambda: "metalshard.io/restore" not in host.annotations).machine.boots) == boots
