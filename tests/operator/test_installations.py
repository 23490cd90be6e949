"""The operator in other surroundings: Metal3's CRDs, another Redfish server, restarts and the brake."""

from tests.operator.site import ISO, PLAIN, Host, Site
from tests.support import host as manifest
from tests.support import path, secret
from tests.worker.redfish.emulator import sushy_tools  # noqa: F401


def test_it_runs_on_metal3s_own_crds_and_reports_what_they_let_in(start_cluster, metal3_crds, tmp_path):
    with Site.open(start_cluster(metal3_crds), tmp_path) as site:
        host = site.provisioned(inspectionMode=None)
        assert host.status["hardware"]["cpu"]["count"] > 0
        host.edit(disablePowerOff=True, online=False).fails("power management error", "simultaneously")
        assert host.machine.power == "On"
        host.edit(disablePowerOff=False).delete().gone()
        wrong = site.add(driver="ilo4").fails("registration error", "Unknown BMC type 'ilo4'")
        assert wrong.delete().gone().machine.requests == []


def test_it_drives_sushy_tools(site, sushy_tools):  # noqa: F811
    image = ISO | {"url": sushy_tools.iso_url}
    site.api.create(path("secrets", site.namespace), secret("emulated-bmc", "admin", "password"))
    body = manifest("emulated", sushy_tools.address, sushy_tools.mac, **PLAIN | {"inspectionMode": "fast"})
    site.api.create(path("baremetalhosts", site.namespace), body)
    host = Host(site, site.fleet.add(), path("baremetalhosts", site.namespace, "emulated")).reaches("available")
    assert sushy_tools.mac in [nic["mac"] for nic in host.status["hardware"]["nics"]]
    host.edit(online=True, image=image).reaches("provisioned", poweredOn=True)


def test_a_restart_writes_to_no_host_and_a_stop_leaves_no_login(cluster, tmp_path):
    with Site.open(cluster, tmp_path) as site:
        hosts = [site.available(), site.provisioned(inspectionMode="fast")]
        versions = [host.polled().get()["metadata"]["resourceVersion"] for host in hosts]
        site.operators[0].stop()
        assert site.fleet.open_sessions == 0
        site.start(workers=2)
        assert [host.polled().get()["metadata"]["resourceVersion"] for host in hosts] == versions


def test_a_shutdown_under_way_is_not_sent_again_by_the_next_worker(cluster, tmp_path):
    with Site.open(cluster, tmp_path) as site:
        host = site.add(site.fleet.add(ignored_resets=("GracefulShutdown",)), online=True).shows(poweredOn=True)
        host.edit(online=False).until(lambda: len(host.machine.resets) == 2)
        site.operators[0].stop()
        site.start()
        assert host.polled(3).machine.resets == ["On", "GracefulShutdown"]


def test_a_refused_password_is_not_tried_again_by_the_next_worker(cluster, tmp_path):
    with Site.open(cluster, tmp_path, start=False) as site:
        refused, sound = site.add(), site.add()
        refused.machine.password = "another"
        first = site.start()
        refused.fails("registration error", "refused")
        first.stop()
        site.start()
        sound.reaches("available").polled(3)
        assert refused.machine.counters.failed_logins == 1
