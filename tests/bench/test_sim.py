"""The simulated BMCs, through a plain HTTP client and through sushy."""

import asyncio
import json
import socket
import ssl

import aiohttp
import psutil
import pytest
import sushy

from metalshard.bench.errors import LabError
from metalshard.bench.sim.control import FleetProcess
from metalshard.bench.sim.fleet import Fleet
from metalshard.bench.sim.generic import SYSTEM, generic
from metalshard.bench.sim.model import SESSIONS
from tests.support import eventually

ISO = "http://images.example/live.iso"
RESET = f"{SYSTEM}/Actions/ComputerSystem.Reset"
INSERT = f"{SYSTEM}/VirtualMedia/CD1/Actions/VirtualMedia.InsertMedia"
EJECT = f"{SYSTEM}/VirtualMedia/CD1/Actions/VirtualMedia.EjectMedia"
BASIC = {"Authorization": "Basic YWRtaW46cGFzc3dvcmQ="}
LOGIN = {"UserName": "admin", "Password": "password"}


def boot(target="Cd", enabled="Once"):
    return {"Boot": {"BootSourceOverrideTarget": target, "BootSourceOverrideEnabled": enabled}}


@pytest.fixture
async def ask(fleet):
    trust = ssl.create_default_context(cadata=fleet.ca_pem)
    trust.verify_flags |= ssl.VERIFY_X509_STRICT
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust)) as session:

        async def ask(machine, method, path, body=None, headers=BASIC, **options):
            url = machine.origin + path
            async with session.request(method, url, json=body, headers=headers, **options) as response:
                response.document = json.loads(await response.read() or "null")
                return response

        yield ask


async def test_each_machine_has_its_own_address_and_identity(fleet, ask):
    machines = [fleet.add() for _ in range(20)]
    systems = [(await ask(machine, "GET", SYSTEM)).document for machine in machines]
    nics = [(await ask(machine, "GET", f"{SYSTEM}/EthernetInterfaces/1")).document for machine in machines]
    assert len({s["UUID"] for s in systems}) == len({s["SerialNumber"] for s in systems}) == 20
    assert [nic["MACAddress"] for nic in nics] == [machine.mac for machine in machines]
    assert len({machine.ip for machine in machines}) == len({machine.mac for machine in machines}) == 20


async def test_many_bmcs_share_one_socket_on_the_loopback_device(fleet):
    before = psutil.Process().num_fds()
    for _ in range(500):
        fleet.add()
    assert psutil.Process().num_fds() <= before + 1
    assert fleet._listeners[0].getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16) == b"lo\0"


@pytest.mark.parametrize("options", [{"network": "::1"}, {"network": "127.0.0.1"}, {"tls": False}], ids=str)
async def test_other_transports(ask, options):
    async with Fleet(delay=0, **options) as other:
        for machine in (other.add(), other.add()):
            assert (await ask(machine, "GET", SYSTEM)).document["SerialNumber"] == machine.serial


async def test_a_once_override_boots_the_iso_once(fleet, ask):
    machine = fleet.add()
    await ask(machine, "POST", INSERT, {"Image": ISO, "Password": "canary"})
    await ask(machine, "PATCH", SYSTEM, boot())
    await ask(machine, "POST", RESET, {"ResetType": "On"})
    await ask(machine, "POST", RESET, {"ResetType": "ForceRestart"})
    assert [(each.medium, each.url) for each in machine.boots] == [("cd", ISO), ("disk", "")]
    assert [write.effect for write in fleet.ledger] == ["insert CD1", "boot Cd Once UEFI", "power on", "restart"]
    assert "canary" not in repr(fleet.ledger)


async def test_power_passes_through_a_transition(fleet, ask):
    machine = fleet.add(power_seconds=0.05)
    await ask(machine, "POST", RESET, {"ResetType": "On"})
    await eventually(lambda: machine.power == "On")
    machine.quirks.power_seconds = 600
    await ask(machine, "POST", RESET, {"ResetType": "ForceOff"})
    assert (await ask(machine, "GET", SYSTEM)).document["PowerState"] == "PoweringOff"


async def test_session_slots_run_out_until_a_logout(fleet, ask):
    machine = fleet.add(session_slots=1)
    first = await ask(machine, "POST", SESSIONS, LOGIN, {})
    token = {"X-Auth-Token": first.headers["X-Auth-Token"]}
    assert (await ask(machine, "POST", SESSIONS, LOGIN, {})).status == 503
    assert (await ask(machine, "DELETE", first.headers["Location"], None, token)).status == 204
    assert (await ask(machine, "GET", SYSTEM, None, token)).status == 401
    assert (await ask(machine, "POST", SESSIONS, LOGIN, {})).status == 201
    assert (fleet.counters().logins, fleet.open_sessions, fleet.ledger) == (2, 1, [])


async def test_a_locked_account_refuses_the_right_password(fleet, ask):
    machine = fleet.add(lockout_after=2)
    for _ in range(2):
        await ask(machine, "POST", SESSIONS, LOGIN | {"Password": "wrong"}, {})
    assert (await ask(machine, "GET", SYSTEM)).status == 401
    assert machine.counters.failed_logins == 3


REFUSALS = {
    "a redundant reset": ({"redundant_reset_status": 409}, "POST", RESET, {"ResetType": "ForceOff"}, 409),
    "an unknown reset": ({}, "POST", RESET, {"ResetType": "Explode"}, 400),
    "no If-Match": ({"etag": "required"}, "PATCH", SYSTEM, boot(), 428),
    "a continuous override": ({"once_only": True}, "PATCH", SYSTEM, boot("Cd", "Continuous"), 400),
    "an unlisted target": ({}, "PATCH", SYSTEM, boot("Floppy"), 400),
    "an override beside its Settings": ({"model": generic(settings_object=True)}, "PATCH", SYSTEM, boot(), 400),
    "a bare insert": ({"insert_requires": ["TransferMethod"]}, "POST", INSERT, {"Image": ISO}, 400),
    "an eject with no body": ({"eject_needs_body": True}, "POST", EJECT, None, 415),
    "an empty eject": ({"eject_empty_fails": True}, "POST", EJECT, {}, 500),
    "a body that is no object": ({}, "POST", RESET, [1], 400),
}


@pytest.mark.parametrize(("quirks", "method", "path", "body", "status"), REFUSALS.values(), ids=REFUSALS)
async def test_a_refused_write_is_recorded_with_no_effect(fleet, ask, quirks, method, path, body, status):
    machine = fleet.add(**quirks)
    assert (await ask(machine, method, path, body)).status == status
    assert [(write.status, write.effect) for write in machine.writes] == [(status, "")]


async def test_a_weak_etag_counts_only_when_stripped_and_fresh(fleet, ask):
    machine = fleet.add(etag="rejects-weak")
    tag = (await ask(machine, "GET", SYSTEM)).headers["ETag"]
    tries = [await ask(machine, "PATCH", SYSTEM, boot(), BASIC | {"If-Match": t}) for t in (tag, tag[2:], tag[2:])]
    assert [reply.status for reply in tries] == [412, 204, 412]


async def test_pages_and_expansion(fleet, ask):
    machine = fleet.add(page_size=1)
    first = (await ask(machine, "GET", f"{SYSTEM}/Memory?$expand=.")).document
    second = (await ask(machine, "GET", first["Members@odata.nextLink"])).document
    assert first["Members"][0]["CapacityMiB"] == 131072
    assert (second["Members"], "Members@odata.nextLink" in second) == ([{"@odata.id": f"{SYSTEM}/Memory/2"}], False)


async def test_a_held_write_is_carried_out_after_its_client_left(fleet, ask):
    machine = fleet.add(write_hold=0.2)
    request = asyncio.create_task(ask(machine, "POST", RESET, {"ResetType": "On"}))
    await eventually(lambda: machine.requests, interval=0.001)
    request.cancel()
    assert await eventually(lambda: machine.power == "On")


async def test_an_injected_failure_passes(fleet, ask):
    machine = fleet.add()
    machine.fail("GET", "/Systems", 503, times=2)
    assert [(await ask(machine, "GET", SYSTEM)).status for _ in range(3)] == [503, 503, 200]


BROKEN = {
    "silent": ({"dead": "silent"}, TimeoutError),
    "drip": ({"hostile": "drip"}, TimeoutError),
    "refuses": ({"dead": "refuses"}, aiohttp.ClientConnectionError),
    "old TLS": ({"old_tls": True}, aiohttp.ClientConnectionError),
    "garbage": ({"hostile": "garbage"}, aiohttp.ClientResponseError),
    "truncated": ({"hostile": "truncated"}, aiohttp.ClientPayloadError),
    "deep": ({"hostile": "deep"}, RecursionError),
}


@pytest.mark.parametrize(("quirks", "error"), BROKEN.values(), ids=BROKEN)
async def test_a_broken_bmc_leaves_its_neighbour_alone(fleet, ask, quirks, error):
    broken, neighbour = fleet.add(**quirks), fleet.add()
    with pytest.raises(error):
        await ask(broken, "GET", SYSTEM, timeout=aiohttp.ClientTimeout(0.3 if error is TimeoutError else 60))
    assert (await ask(neighbour, "GET", SYSTEM)).status == 200


async def test_idle_connections_are_dropped(fleet, ask):
    machine = fleet.add()
    await ask(machine, "GET", SYSTEM)
    machine.quirks.idle_seconds = 0.01
    await ask(machine, "GET", SYSTEM)
    assert await eventually(lambda: not fleet.connections)


async def test_every_recording_names_its_host_and_switches_power(fleet, ask, dump, shared):
    for name, expected in json.loads((shared / "redfish-dumps/expected.json").read_text()).items():
        machine = fleet.add(dump(name))
        assert (machine.model.system, machine.power) == (expected["system_path"], expected["power_state"]), name
        kind, wanted = ("ForceOff", "Off") if machine.power == "On" else ("On", "On")
        await ask(machine, "POST", f"{machine.model.system}/Actions/ComputerSystem.Reset", {"ResetType": kind})
        assert (await ask(machine, "GET", machine.model.system)).document["PowerState"] == wanted, name


@pytest.mark.parametrize(
    "name", [None, "dell-r750-idrac9", "hpe-dl385-gen10plus-ilo5", "lenovo-sr670v2-xcc", "supermicro-sys821ge-x13"]
)
def test_stock_sushy_boots_an_iso(threaded_fleet, request, tmp_path, name):
    machine = threaded_fleet.add(name and request.getfixturevalue("dump")(name))
    machine.power = "Off"
    (tmp_path / "ca.crt").write_text(threaded_fleet.ca_pem)
    auth = sushy.auth.SessionAuth("admin", "password")
    root = sushy.Sushy(f"{machine.origin}/redfish/v1", auth=auth, verify=str(tmp_path / "ca.crt"))
    system = root.get_system(machine.model.system)
    slots = (system.managers[0] if name else system).virtual_media.get_members()
    slots = [s for s in slots if sushy.VirtualMediaType.CD in s.media_types and s.identity[0] != "R"]
    slots[0].insert_media(ISO)
    system.set_system_boot_options(sushy.BootSource.CD, enabled=sushy.BootSourceOverrideEnabled.ONCE)
    system.reset_system(sushy.ResetType.ON)
    auth.close()
    assert (machine.booted.medium, machine.booted.url, machine.sessions) == ("cd", ISO, {})


def test_a_fleet_in_its_own_process_is_steered(tmp_path_factory):
    fleet = FleetProcess(tmp_path_factory.mktemp("fleet"))
    try:
        fleet.add(3)
        fleet.set_power([1], True)
        assert [machine.power for machine in fleet.show()] == ["Off", "On", "Off"]
        with pytest.raises(LabError, match="unknown field `slow`"):
            fleet.set_quirks([0], slow=True)
    finally:
        fleet.kill()
