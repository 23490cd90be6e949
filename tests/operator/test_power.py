"""Power, reboots, and the annotations that make the operator keep its hands off."""

import pytest

from tests.operator.site import Site

REBOOT, HOLD, HARD = "reboot.metal3.io", "reboot.metal3.io/fence", '{"mode": "hard"}'
PAUSED, DETACHED = "baremetalhost.metal3.io/paused", "baremetalhost.metal3.io/detached"


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    with Site.open(cluster, tmp_path_factory.mktemp("site"), "--soft-off-seconds", 3) as site:
        yield site


def running(site, machine=None, **spec):
    host = site.add(machine, online=True, externallyProvisioned=True, **spec)
    host.reaches("externally provisioned", poweredOn=True).machine.writes.clear()
    return host


def test_online_is_followed_with_one_request_each_way(site):
    host = site.available().edit(online=True).shows(poweredOn=True).edit(online=False).shows(poweredOn=False)
    assert host.polled().machine.resets == ["On", "GracefulShutdown"]
    assert "metalshard.io/record" not in host.told("PowerOn").told("PowerOff").annotations
    assert {each["observedGeneration"] for each in host.status["conditions"]} == {3}


def test_drift_is_corrected(site):
    host = running(site)
    site.press(host.machine, False)
    host.until(lambda: host.machine.resets == ["On"]).shows(poweredOn=True)


def test_a_slow_change_gets_no_second_request_and_only_off_is_off(site):
    host = running(site, site.fleet.add(power_seconds=1)).edit(online=False).shows(poweredOn=False)
    assert (host.machine.power, host.machine.resets) == ("Off", ["GracefulShutdown"])


def test_an_ignored_shutdown_is_reported_and_then_forced(site):
    host = running(site, site.fleet.add(ignored_resets=("GracefulShutdown",))).edit(online=False)
    host.reaches("externally provisioned", poweredOn=False).told("PowerManagementError", "Warning")
    assert host.machine.resets == ["GracefulShutdown", "ForceOff"]


def test_an_unknown_power_state_is_shown_and_never_acted_on(site):
    host = running(site)
    host.machine.quirks.power_reading = None
    host.fails("power management error", "PowerState").edit(online=False).polled()
    assert (host.status["poweredOn"], host.machine.resets) == (True, [])
    assert host.conditions["Manageable"] == ("False", "PowerFailure")
    host.machine.quirks.power_reading = ""
    host.reaches("externally provisioned", poweredOn=False, errorCount=0)


def test_a_refusal_during_the_self_test_is_waited_out_unseen(site):
    host = running(site, site.fleet.add(self_test_seconds=2.5)).edit(online=False).shows(poweredOn=False)
    assert [event for event in host.told("PowerOff").events() if event[1] == "Warning"] == []


def test_a_dead_bmc_is_marked_until_it_answers(site):
    host = site.provisioned()
    host.machine.fail("GET", "", 503, times=float("inf"))
    host.fails("power management error")
    assert (host.state, host.status["poweredOn"]) == ("provisioned", True)
    host.machine.interceptors.clear()
    host.reaches("provisioned", errorCount=0)


@pytest.mark.parametrize(("value", "off"), [("", "GracefulShutdown"), (HARD, "ForceOff")])
def test_a_reboot_is_off_then_on(site, value, off):
    host = running(site).annotate({REBOOT: value})
    host.until(lambda: host.machine.resets == [off, "On"]).shows(poweredOn=True)
    assert REBOOT not in host.annotations


def test_suffixed_reboots_hold_the_machine_off_until_all_are_removed(site):
    host = running(site).annotate({HOLD: "", f"{HOLD}2": HARD}).shows(poweredOn=False)
    assert host.annotate({f"{HOLD}2": None}).polled().machine.resets == ["ForceOff"]
    host.annotate({HOLD: None}).shows(poweredOn=True)


def test_an_available_host_reboots_only_by_force(site):
    host = site.add(online=True).reaches("available", poweredOn=True).annotate({REBOOT: ""}).polled()
    assert host.machine.resets == ["On"]
    host.annotate({REBOOT: '{"force": true}'}).until(lambda: host.machine.resets == ["On", "GracefulShutdown", "On"])


def test_a_malformed_reboot_is_reported_and_holds_up_no_fencing(site):
    host = running(site).annotate({REBOOT: '{"mode": "violent"}'}).fails("power management error", REBOOT)
    assert host.machine.resets == []
    host.annotate({HOLD: HARD}).shows(poweredOn=False)
    host.annotate({HOLD: None, REBOOT: None}).reaches("externally provisioned", poweredOn=True)


def test_a_host_that_may_not_be_off_is_restarted_once_per_request(site):
    host = running(site, disablePowerOff=True).annotate({REBOOT: ""})
    host.until(lambda: REBOOT not in host.annotations).annotate({HOLD: HARD})
    host.until(lambda: len(host.machine.resets) == 2).polled(3)
    assert host.machine.resets == ["GracefulRestart", "ForceRestart"]
    host.delete().gone()
    assert (host.machine.power, len(host.machine.resets)) == ("On", 2)


def test_a_paused_host_is_left_alone_even_when_deleted(site):
    host = running(site).annotate({PAUSED: ""})
    host.until(lambda: not host.machine.sessions).edit(online=False).delete()
    site.available().polled()
    assert (host.state, host.machine.resets) == ("externally provisioned", [])
    host.annotate({PAUSED: None}).gone()


def test_a_detached_host_acts_on_edits_only_once_attached(site):
    host = running(site).annotate({DETACHED: "not JSON"}).shows(operationalStatus="detached").edit(online=False)
    site.available().polled()
    assert (host.machine.resets, host.machine.sessions) == ([], {})
    assert host.conditions["Ready"] == ("False", "Detached")
    host.annotate({DETACHED: None}).shows(operationalStatus="OK", poweredOn=False)


def test_health_follows_the_bmc(site):
    host = site.available()
    host.machine.edit(host.machine.model.system)["Status"] = {"Health": "Critical", "State": "Enabled"}
    host.until(lambda: host.conditions["Healthy"] == ("False", "CriticalError"))


def test_another_machine_at_the_address_is_left_alone_until_the_user_accepts_it(site):
    host = running(site)
    host.machine.edit(host.machine.model.system)["SerialNumber"] = "STRANGER"
    assert host.edit(online=False).fails("registration error", "another machine").polled().machine.resets == []
    host.annotate({DETACHED: ""}).shows(operationalStatus="detached").annotate({DETACHED: None})
    host.reaches("externally provisioned", poweredOn=False)
