"""Taking a fleet over from the Bare Metal Operator, on Metal3's own CRDs. BMO is played by what it writes."""

import json
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import urllib3

from metalshard.crds import names
from tests.clients import bmo
from tests.clients.observing import ledger, states
from tests.operator.agents import AgentSite
from tests.operator.site import ISO
from tests.support import eventually_sync, path

RAID = {"hardwareRAIDVolumes": [{"level": "1", "name": "root"}], "softwareRAIDVolumes": None}
OLD_ERROR = {"operationalStatus": "error", "errorType": "power management error", "errorMessage": "x", "errorCount": 9}
FENCED = f"{names.REBOOT}/remediation"


def at_rest(site):
    def provisioned(recorded=None, **options):
        image = options.setdefault("image", site.image)
        return bmo.leave(site, "provisioned", recorded={"image": image} | (recorded or {}), **options)

    custom, software = {"method": "install"}, {"softwareRAIDVolumes": [{"level": "1"}]}
    return {
        "provisioned": provisioned(),
        "switched off": provisioned(on=False),
        "live ISO": provisioned(image=ISO, iso=f"{site.web.url}/ironics-copy.iso"),
        "custom deploy": bmo.leave(site, "provisioned", customDeploy=custom, recorded={"customDeploy": custom}),
        "secure boot": provisioned(bootMode="UEFISecureBoot"),
        "hardware RAID": provisioned(raid=RAID, recorded={"raid": RAID}),
        "software RAID": provisioned(raid=software, recorded={"raid": software}),
        "old error": provisioned(status=OLD_ERROR),
        "inspection pending": provisioned(annotations={names.INSPECT: ""}),
        "fenced": provisioned(on=False, online=True, annotations={FENCED: '{"mode":"hard"}'}),
        "externally provisioned": bmo.leave(site, "externally provisioned", externallyProvisioned=True),
        "available": bmo.leave(site, "available", on=False),
        "available and on": bmo.leave(site, "available"),
        "available with RAID": bmo.leave(site, "available", on=False, raid=RAID, recorded={"raid": RAID}),
    }, {
        "paused": provisioned(annotations={names.PAUSED: ""}),
        "detached": provisioned(annotations={names.DETACHED: ""}, status={"operationalStatus": "detached"}),
        "IPMI": provisioned(driver="redfish", bmc={"address": f"ipmi://{site.fleet.add().endpoint}"}),
    }


def at_work(site):
    busy, deployed = {"iso": f"{site.web.url}/ironics-agent.iso"}, {"image": site.image}
    return {
        "registering": bmo.leave(site, "registering", on=False),
        "inspecting": bmo.leave(site, "inspecting", online=False, **busy),
        "preparing": bmo.leave(site, "preparing", on=False),
        "provisioning": bmo.leave(site, "provisioning", image=site.image, **busy),
        "withdrawn while provisioning": bmo.leave(site, "provisioning", online=False, **busy),
        "deprovisioning": bmo.leave(site, "deprovisioning", online=False, recorded=deployed, **busy),
        "deprovisioning after a failure": bmo.leave(site, "deprovisioning", online=False, **busy),
        "deleted": bmo.leave(site, "provisioned", recorded=deployed, **deployed).delete(),
        "powering off before delete": bmo.leave(site, "powering off before delete").delete(),
        "deleting": bmo.leave(site, "deleting").delete(),
    }


@pytest.fixture(scope="module")
def takeover(collecting_cluster, metal3_crds, tmp_path_factory):
    """Follow the guide once, and keep what was seen at each step."""
    with (
        collecting_cluster(metal3_crds) as cluster,
        AgentSite.open(cluster, tmp_path_factory.mktemp("site")) as site,
        ThreadPoolExecutor(1) as thread,
    ):
        site.operators[0].stop()
        bmo.renew_lease(site.api, 3600)
        (resting, aside), working = at_rest(site), at_work(site)
        seen = SimpleNamespace(site=site, resting=resting, aside=aside, working=working)
        seen.before = {host: host.get() for host in (resting | aside | working).values()}
        seen.ledgers = {host: ledger(host.server) for host in seen.before}

        command = [sys.executable, "-m", "metalshard.shardctl", "plan", "--kubeconfig", site.kubeconfig, "-o", "json"]
        seen.plan = json.loads(subprocess.check_output(command, timeout=120))
        requests = site.fleet.counters().requests

        starting = thread.submit(site.start, *site.flags)
        eventually_sync(lambda: "standing back" in site.operators[1].log.read_text())
        bmo.renew_lease(site.api, 3600)
        seen.readiness = eventually_sync(lambda: refusal(site.operators[1]))
        seen.meanwhile = {host: host.get() for host in seen.before}
        seen.requests_meanwhile = site.fleet.counters().requests - requests, list(site.fleet.ledger)

        bmo.renew_lease(site.api, 1)  # Its last.
        starting.result()
        yield seen


def refusal(operator):
    reply = urllib3.request("GET", f"{operator.url}/readyz", retries=False)
    return reply.status == 503 and b"Bare Metal Operator" in reply.data and reply.data.decode()


def test_the_plan_foretells_which_machines_are_wiped_or_stopped(takeover):
    impacts = {each["host"].partition("/")[2]: each["impact"] for each in takeover.plan["hosts"]}
    assert {impacts[host.name] for host in (takeover.resting | takeover.aside).values()} == {"none"}
    assert {name: impacts[host.name] for name, host in takeover.working.items()} == {
        **dict.fromkeys(takeover.working, "wipe"),
        **dict.fromkeys(("registering", "inspecting", "powering off before delete"), "stop"),
        **dict.fromkeys(("preparing", "deleting"), "none"),
    }


def test_nothing_is_touched_while_bmo_runs(takeover):
    assert "default/baremetal-operator is being renewed" in takeover.readiness
    assert takeover.meanwhile == takeover.before
    assert takeover.requests_meanwhile == (0, [])


def test_no_host_at_rest_is_rebooted_inspected_or_cleaned(takeover):
    for name, host in takeover.resting.items():
        before = takeover.before[host]["status"]
        state = before["provisioning"]["state"]
        host.until(lambda host=host: host.status.get("conditions")).reaches(state, poweredOn=before["poweredOn"])
        assert states(host, takeover.before[host]) == [state], name
        assert host.status.get("hardware") == before.get("hardware"), name
    takeover.aside["IPMI"].fails("registration error", "not supported").shows("provisioned", poweredOn=True)
    takeover.resting["provisioned"].polled(3)
    for name, host in (takeover.resting | takeover.aside).items():
        assert ledger(host.server) == takeover.ledgers[host], name
    assert [host.machine.counters.requests for host in (takeover.aside["detached"], takeover.aside["paused"])] == [0, 0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("registering", "data"),
        ("inspecting", "data"),
        ("preparing", "data"),
        ("withdrawn while provisioning", ""),
        ("deprovisioning", ""),
        ("deprovisioning after a failure", ""),
    ],
)
def test_work_in_hand_ends_in_an_available_host(takeover, name, content):
    host = takeover.working[name].reaches("available", poweredOn=False)
    assert [disk.content for disk in host.server.storage.disks] == [content, content]
    host.until(lambda: takeover.site.installer_is_gone(host.server))


def test_a_deployment_in_hand_is_begun_again(takeover):
    host = takeover.working["provisioning"].reaches("provisioned", poweredOn=True)
    assert host.server.storage.history == ["erase /dev/sda", "erase /dev/sdb", "write /dev/sda"]
    assert takeover.site.installer_is_gone(host.server)


@pytest.mark.parametrize(
    ("name", "power", "content"),
    [("deleted", "Off", ""), ("powering off before delete", "Off", "data"), ("deleting", "On", "data")],
)
def test_a_deletion_in_hand_goes_on_from_where_it_was(takeover, name, power, content):
    host = takeover.working[name].gone()
    assert (host.machine.power, host.server.storage["/dev/sda"].content) == (power, content)
    held = (host.secret_path, host.companion("hardwaredata"))
    host.until(lambda: not any(map(host.api.find, held)))


def test_what_we_leave_is_what_bmo_expects(takeover):
    """Metal3's CRDs have judged each write. This is what BMO would compare before it acts."""
    site = takeover.site
    ours = site.deploy(site.server(), inspectionMode=None).reaches("provisioned", poweredOn=True)
    for host in (*takeover.resting.values(), ours):
        found = host.until(lambda host=host: host.status.get("conditions")).get()
        spec, status, recorded = found["spec"], found["status"], found["status"]["provisioning"]
        assert spec == takeover.before.get(host, found)["spec"]
        assert recorded["image"]["url"] == spec.get("image", {"url": ""})["url"]
        assert (recorded.get("customDeploy"), recorded["bootMode"]) == (
            spec.get("customDeploy"),
            spec.get("bootMode", "UEFI"),
        )
        assert {k: v for k, v in recorded.get("raid", {}).items() if v} == {
            k: v for k, v in spec.get("raid", {}).items() if v
        }
        assert (status["hardwareProfile"], str(uuid.UUID(recorded["ID"]))) == ("unknown", recorded["ID"])
        assert status["goodCredentials"]["credentials"] == {"name": f"{host.name}-bmc", "namespace": site.namespace}

    known = {names.HOST_FINALIZER, names.SECRET_FINALIZER, names.HARDWARE_DATA_FINALIZER}
    for plural in ("baremetalhosts", "secrets", "hardwaredata", "hostfirmwaresettings", "hostfirmwarecomponents"):
        for each in site.api.items(path(plural, site.namespace)):
            assert set(each["metadata"].get("finalizers", ())) <= known


def test_we_stand_back_when_bmo_returns_and_the_guides_clean_up_disturbs_nothing(takeover):
    site, host = takeover.site, takeover.site.provisioned().polled()
    before = list(host.machine.writes)
    bmo.renew_lease(site.api, 3600)
    try:
        eventually_sync(lambda: refusal(site.operators[1]) and site.fleet.open_sessions == 0)
        host.annotate(dict.fromkeys((names.RECORD, names.GRANT, names.AGENT)))
    finally:
        bmo.renew_lease(site.api, 1)
    assert host.polled().reaches("provisioned").machine.writes == before
