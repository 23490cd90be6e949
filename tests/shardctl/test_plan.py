"""`plan` before installation: Metal3's CRDs, hosts as the Bare Metal Operator leaves them, and a read-only account."""

import pytest
import yaml

from metalshard.bench.controlplane import ControlPlane
from metalshard.bench.sim.routes.storage import add_controller
from metalshard.bench.sim.thread import call
from tests.support import enrol, host, path, secret

IMAGE = {"url": "http://images.example/a.qcow2", "checksum": "0" * 64}
OTHER = IMAGE | {"url": "http://images.example/b.qcow2"}
ISO = {"url": "http://images.example/live.iso", "format": "live-iso"}
CLEANING = {"automatedCleaningMode": "metadata"}
MIRROR = {"softwareRAIDVolumes": [{"level": "1"}]}


@pytest.fixture(scope="module")
def cluster(shared):
    crds = [yaml.safe_load(file.read_text()) for file in sorted((shared / "metal3-crds").glob("*.yaml"))]
    with ControlPlane(crds) as plane:
        yield plane


@pytest.fixture
def reader(cluster, kubectl, namespace, tmp_path):
    """Return the kubeconfig of an account that may only get and list these resources of the namespace."""

    def make(*resources):
        kubectl("create", "serviceaccount", "reader")
        rules = [{"apiGroups": ["metal3.io"], "resources": ["*"], "verbs": ["get", "list"]}]
        rules += [{"apiGroups": [""], "resources": [each], "verbs": ["get", "list"]} for each in resources]
        role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": "reader"}}
        kubectl("create", "-f", "-", input=yaml.safe_dump(role | {"rules": rules}))
        kubectl("create", "rolebinding", "reader", "--role=reader", f"--serviceaccount={namespace}:reader")
        token = kubectl("create", "token", "reader").stdout.strip()
        return cluster.write_kubeconfig(tmp_path / "reader", namespace=namespace, token=token)

    return make


@pytest.fixture
def left_by_bmo(api, namespace, threaded_fleet):
    def add(name, state, *, on, deployed=None, **spec):
        machine = threaded_fleet.add()
        call(threaded_fleet, machine.set_power, on)
        where = enrol(api, namespace, machine, name, **spec)
        login = {"credentials": {"name": f"{name}-bmc", "namespace": namespace}, "credentialsVersion": "1"}
        provisioning = {"state": state, "ID": "7c2b3b1e-52ab-4c7e-9a55-0d5f3f1c2a10", "bootMode": "UEFI"}
        status = {
            "provisioning": provisioning | ({"image": deployed} if deployed else {}),
            "poweredOn": on,
            "operationalStatus": "OK",
            "errorCount": 0,
            "errorMessage": "",
            "goodCredentials": login,
            "lastUpdated": "2026-01-01T00:00:00Z",
        }
        api.patch(where, {"metadata": {"finalizers": ["baremetalhost.metal3.io"]}})
        api.patch(f"{where}/status", {"status": status})
        return machine

    return add


@pytest.fixture
def plan(shardctl, kubeconfig, namespace):
    def run(*flags, kubeconfig=kubeconfig, **options):
        made = shardctl("plan", "--kubeconfig", kubeconfig, "-n", namespace, "-o", "json", *flags, **options).json
        return {entry["host"].partition("/")[2]: entry for entry in made["hosts"]}

    return run


def actions(entry):
    return [each["action"] for each in entry["actions"]]


FLEET = {
    "running": ("none", "provisioned", {"on": True, "online": True, "image": IMAGE, "deployed": IMAGE}),
    "idle": ("none", "available", {"on": False}),
    "down": ("start", "provisioned", {"on": False, "online": True, "image": IMAGE, "deployed": IMAGE}),
    "unwanted": ("stop", "provisioned", {"on": True, "image": IMAGE, "deployed": IMAGE}),
    "uninspected": ("stop", "registering", {"on": True, "online": True}),
    "live": ("stop", "available", {"on": True, "online": True, "image": ISO}),
    "withdrawn": ("wipe", "provisioned", {"on": True, "online": True, "deployed": IMAGE, **CLEANING}),
    "reimaged": ("wipe", "provisioned", {"on": True, "online": True, "image": OTHER, "deployed": IMAGE}),
    "fresh": ("wipe", "registering", {"on": False, "online": True, "image": IMAGE, "rootDeviceHints": {"wwn": "0x1"}}),
    "mirrored": ("wipe", "available", {"on": False, "raid": MIRROR}),
}


@pytest.mark.parametrize("readable", [["secrets"], []], ids=["asking BMCs", "with no right to Secrets"])
def test_it_foresees_each_host_and_writes_nothing(plan, reader, left_by_bmo, api, namespace, threaded_fleet, readable):
    for name, (_, state, fields) in FLEET.items():
        left_by_bmo(name, state, **fields)
    account, before = reader(*readable), api.items(path("baremetalhosts", namespace))

    entries = plan(kubeconfig=account)

    assert {name: entry["impact"] for name, entry in entries.items()} == {name: it[0] for name, it in FLEET.items()}
    assert list(entries)[:4] == ["fresh", "mirrored", "reimaged", "withdrawn"]
    assert "have the agent run erase_devices_metadata" in actions(entries["withdrawn"])
    assert "have the agent run write_image" in actions(entries["fresh"])
    assert entries["fresh"]["nextStates"] == ["inspecting", "preparing", "available", "provisioning", "provisioned"]
    assert all(bool(entry["assumptions"]) != bool(readable) for entry in entries.values())
    assert api.items(path("baremetalhosts", namespace)) == before
    assert not threaded_fleet.ledger
    assert not threaded_fleet.open_sessions


def test_the_bmc_is_believed_over_the_status(plan, left_by_bmo, threaded_fleet):
    machine = left_by_bmo("a", "available", on=False)
    call(threaded_fleet, machine.set_power, True)
    assert actions(plan("--offline")["a"]) == []
    assert not machine.requests
    assert actions(plan("--check", code=3)["a"]) == ["shut down"]


def test_a_bmc_that_we_cannot_use_hides_no_wipe(plan, left_by_bmo):
    machine = left_by_bmo("a", "provisioned", on=True, online=True, deployed=IMAGE, **CLEANING)
    machine.password = "changed"
    entry = plan()["a"]
    assert entry["impact"] == "wipe"
    assert "refused" in entry["assumptions"][0]
    assert machine.counters.failed_logins == 1


def test_a_deletion_is_followed_to_its_end(plan, left_by_bmo, api, namespace):
    left_by_bmo("a", "provisioned", on=True, online=True, image=IMAGE, deployed=IMAGE, **CLEANING)
    api.delete(path("baremetalhosts", namespace, "a"))
    entry = plan()["a"]
    assert (entry["impact"], entry["nextStates"][-1], entry["assumptions"]) == ("wipe", "deleting", [])


def test_where_it_loses_the_thread_it_warns(plan, left_by_bmo, api, namespace):
    left_by_bmo("a", "provisioned", on=True, online=True, deployed=IMAGE, **CLEANING)
    spared = {"metalshard.io/spare-disks": '[{"serialNumber": "known only to the agent"}]'}
    api.patch(path("baremetalhosts", namespace, "a"), {"metadata": {"annotations": spared}})
    entry = plan()["a"]
    assert (entry["impact"], actions(entry)[-1].split()[0], entry["error"]) == ("wipe", "perhaps", "")


def test_without_an_agent_image_the_error_is_foreseen(plan, left_by_bmo):
    left_by_bmo("a", "available", on=False, online=True, image=IMAGE)
    entry = plan("--no-agent")["a"]
    assert (entry["impact"], "needs the agent" in entry["error"]) == ("none", True)


@pytest.mark.parametrize("side", [[], ["--server-side"]], ids=["client-side", "server-side"])
def test_a_field_left_out_of_a_manifest_goes_as_in_apply(plan, left_by_bmo, kubectl, side):
    machine = left_by_bmo("a", "provisioned", on=True, online=True, deployed=IMAGE, **CLEANING)
    left_by_bmo("bystander", "available", on=True)
    bare = host("a", machine.address(), machine.mac, online=True, **CLEANING)
    full = yaml.safe_dump(bare | {"spec": bare["spec"] | {"image": IMAGE}})
    kubectl("apply", *side, "-f", "-", input=full)

    assert {name: entry["impact"] for name, entry in plan("-f", "-", input=full).items()} == {"a": "none"}
    assert plan("-f", "-", input=yaml.safe_dump(bare))["a"]["impact"] == "wipe"


def test_a_field_that_another_has_set_outlives_a_manifest(plan, left_by_bmo):
    machine = left_by_bmo("a", "provisioned", on=True, online=True, image=IMAGE, deployed=IMAGE)
    manifest = yaml.safe_dump(host("a", machine.address(), machine.mac, online=True))
    assert plan("-f", "-", input=manifest)["a"]["impact"] == "none"


def test_new_hosts_use_the_manifests_secrets_and_duplicates_are_refused(plan, left_by_bmo, threaded_fleet):
    taken = left_by_bmo("owner", "provisioned", on=True, online=True, image=IMAGE, deployed=IMAGE)
    free = threaded_fleet.add()
    documents = []
    for name, machine in {"copy": taken, "first": free, "second": free}.items():
        documents.append(secret(f"{name}-bmc", machine.username, machine.password, **{"ca.crt": threaded_fleet.ca_pem}))
        documents.append(host(name, machine.address(), online=True, inspectionMode="fast"))

    entries = plan("-f", "-", input=yaml.safe_dump_all(documents))

    assert (actions(entries["first"]), entries["first"]["assumptions"]) == (["power on"], [])
    assert entries["copy"]["error"].endswith("~owner")
    assert entries["second"]["error"].endswith("~first")
    assert actions(entries["copy"]) == actions(entries["second"]) == []


def test_a_manifest_cannot_send_a_stored_password_elsewhere(plan, left_by_bmo, threaded_fleet):
    left_by_bmo("a", "available", on=False)
    elsewhere = threaded_fleet.add()
    documents = [
        host("a", elsewhere.address()),
        host("b", threaded_fleet.add().address(), bmc={"credentialsName": "a-bmc"}),
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a-bmc"}, "stringData": {"username": "admin"}},
    ]
    assert plan("-f", "-", input=yaml.safe_dump_all(documents)).keys() == {"a", "b"}
    assert not any(machine.requests for machine in threaded_fleet.machines)


def test_macs_and_dates_without_quotes_are_text(plan):
    text = yaml.safe_dump(host("a", mac="52:54:00:12:34:56", description="2026-01-01")).replace("'", "")
    assert plan("-f", "-", input=text)["a"]["nextStates"] == ["unmanaged"]


def test_a_broken_manifest_is_not_quoted(shardctl, kubeconfig):
    run = shardctl("plan", "--kubeconfig", kubeconfig, "-f", "-", input="a: b\npassword: hunter2: x\n", code=1)
    assert "line 2" in run.err
    assert "hunter2" not in run.err


ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize("text", ["- " * 100_000, ALIASES], ids=["nested", "aliased"])
def test_an_outsize_manifest_is_refused(shardctl, kubeconfig, text):
    assert "over 64 levels or" in shardctl("plan", "--kubeconfig", kubeconfig, "-f", "-", input=text, code=1).err


def companion(kind, name, **spec):
    return {"apiVersion": "metal3.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec}


@pytest.mark.parametrize("flags", [[], ["--offline"]], ids=["asking BMCs", "offline"])
def test_firmware_and_raid_work_is_foreseen(plan, left_by_bmo, threaded_fleet, flags):
    running = {"on": True, "online": True, "image": IMAGE, "deployed": IMAGE}
    machines = {name: left_by_bmo(name, "available", on=False) for name in ("tuned", "flashed", "arrayed")}
    left_by_bmo("busy", "provisioned", **running)
    left_by_bmo("watched", "provisioned", **running)
    add_controller(machines["arrayed"], "RAID.1", [("SSD", 1 << 37)] * 2)
    updates = [{"component": "bios", "url": "http://images.example/bios.bin"}]
    documents = [
        companion("HostFirmwareSettings", "tuned", settings={"BootDelay": 7}),
        companion("HostFirmwareComponents", "flashed", updates=updates),
        host("arrayed", raid={"hardwareRAIDVolumes": [{"level": "1"}]}),
        companion("HostFirmwareComponents", "busy", updates=updates),
        companion("HostUpdatePolicy", "busy", firmwareUpdates="onReboot"),
        companion("BMCEventSubscription", "alerts", hostName="watched", destination="https://events.example"),
    ]

    entries = plan("-f", "-", *flags, input=yaml.safe_dump_all(documents))

    impacts = {name: entry["impact"] for name, entry in entries.items()}
    assert impacts == {"tuned": "stop", "flashed": "wipe", "arrayed": "wipe", "busy": "none", "watched": "configure"}
    assert "stage the BIOS settings BootDelay" in actions(entries["tuned"])
    assert "flash the firmware of bios" in actions(entries["flashed"])
    assert entries["tuned"]["nextStates"] == entries["flashed"]["nextStates"] == ["preparing", "available"]
    assert not threaded_fleet.ledger
