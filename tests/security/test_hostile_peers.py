"""BMCs, agents and documents that lie or pass the limits, against an operator whose memory is capped."""

import base64
import gzip
import json

import pytest
import urllib3
from aiohttp import web

from metalshard.bench.agent.ramdisk import Ramdisk
from metalshard.bench.sim import hostile
from metalshard.bench.sim.bmc import serve
from metalshard.bench.sim.messages import Reply
from metalshard.bench.sim.model import SESSIONS
from metalshard.crds import names
from metalshard.worker.gateway.callbacks import MAX_BODY
from tests.support import path

GIBIBYTE = gzip.compress(b" " * (1 << 20)) * 1024
"""Inflates to 1 GiB."""


@pytest.fixture(scope="module")
def bystander(site):
    return site.available()


@pytest.fixture(autouse=True)
def others_are_still_served(bystander):
    yield
    on = not bystander.status["poweredOn"]
    bystander.edit(online=on).reaches("available", poweredOn=on)


def retire(hosts):
    for host in hosts:
        host.annotate({names.PAUSED: ""})


def test_many_bmcs_that_answer_without_end(site):
    kinds = [kind for kind in hostile.REPLIES if kind != "drip"]
    machines = [site.fleet.add(hostile=kind) for kind in kinds * 3]
    machines.append(site.fleet.add())
    machines[-1].interceptors.append(lambda _: Reply(200, GIBIBYTE, {"Content-Encoding": "gzip"}))
    dripping, *hosts = map(site.add, [site.fleet.add(hostile="drip"), *machines])
    for host in hosts:
        host.fails("registration error")
    site.available()
    retire([dripping, *hosts])


def test_a_bmc_cannot_send_its_login_elsewhere(site):
    other = site.fleet.add()

    def foreign_session(request):
        reply = serve(request)
        if (request.method, request.path) == ("POST", SESSIONS):
            reply.headers["Location"] = other.origin + reply.headers["Location"]
        return reply

    redirecting, linking = site.fleet.add(redirect_to=other.origin), site.fleet.add()
    linking.interceptors.append(foreign_session)
    reset = linking.edit(linking.model.system)["Actions"]["#ComputerSystem.Reset"]
    reset["target"] = other.origin + reset["target"]
    site.add(redirecting).fails("registration error", "redirect").delete().gone()
    host = site.add(linking, online=True)
    host.until(lambda: host.status["poweredOn"] or host.status["errorMessage"]).delete().gone()
    assert other.counters.connections == 0


def test_a_bmc_that_poses_as_another_machine_takes_nothing_from_it(site, bystander):
    victim, poser = bystander.machine, site.fleet.add()
    poser.identity = victim.identity
    host = site.available(poser)
    assert host.status["provisioning"]["ID"] == bystander.status["provisioning"]["ID"]


@pytest.fixture
def lying_agent(site, monkeypatch):
    """Enrol a machine whose agent answers the operator with `answer`."""
    lies, honest = {}, Ramdisk._handle
    monkeypatch.setattr(
        Ramdisk, "_handle", lambda self, request: lies.get(self._server, lambda r: honest(self, r))(request)
    )

    def enrol(answer):
        lies[server := site.server()] = answer
        return site.add(server.machine, inspectionMode="agent")

    return enrol


def answer(body, status=200, **headers):
    async def respond(_request):
        return web.Response(status=status, body=body, headers={k.replace("_", "-"): v for k, v in headers.items()})

    return respond


async def endless(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b" " * (1 << 16))


def test_agents_that_answer_without_end_or_redirect(site, lying_agent, answering):
    elsewhere = answering(b"")
    hosts = [
        lying_agent(endless),
        lying_agent(answer(GIBIBYTE, Content_Encoding="gzip")),
        lying_agent(answer(b'{"commands": [{"command_result": ' + b"[" * 1_000_000)),
        lying_agent(answer(b'{"commands": [{"command_error": {"details": [' + b"[]," * 10_000_000)),
        lying_agent(answer(b"", 307, Location=f"http://{elsewhere.endpoint}/")),
    ]
    for host in hosts:
        host.fails("inspection error")
    retire(hosts)
    assert elsewhere.heard == []


@pytest.mark.parametrize(
    "inventory",
    [
        pytest.param(lambda: {"interfaces": [{"name": "a"}] * 2_000_000}, id="millions of NICs"),
        pytest.param(lambda: {"interfaces": [{"name": "a"}] * 30_000}, id="thousands of NICs"),
        pytest.param(lambda: {"cpu": {"flags": ["ab"] * 6_000_000}}, id="millions of flags"),
        pytest.param(lambda: {"hostname": "a" * (20 << 20)}, id="a huge name"),
    ],
)
def test_an_inventory_past_all_reason_is_an_error_on_its_host(site, lying_agent, inventory):
    record = {"command_name": "get_hardware_info", "command_status": "SUCCEEDED", "command_result": inventory()}
    replies = {"GET": answer(b'{"commands": []}'), "POST": answer(json.dumps(record, separators=(",", ":")).encode())}
    retire([lying_agent(lambda request: replies[request.method](request)).fails("inspection error", "agent")])


def test_many_agents_at_once_that_answer_without_end(lying_agent):
    hosts = [lying_agent(endless) for _ in range(16)]
    for host in hosts:
        retire([host.fails("inspection error")])


def test_the_gateway_refuses_what_is_too_large_and_what_is_anothers(site):
    servers = [site.server(held={"write_image"}) for _ in range(2)]
    ours, theirs = (site.deploy(server).until(lambda s=server: "write_image" in s.begun) for server in servers)
    own_url, their_url = (agent_url(site, server) for server in servers)
    before = theirs.annotations[names.AGENT]
    ca = base64.b64decode(
        site.api.get(path("secrets", site.namespace, "metalshard-gateway"))["data"]["ca.crt"]
    ).decode()
    http = urllib3.PoolManager(ca_cert_data=ca, retries=False)

    def heartbeat(url, body, **headers):
        return http.request("POST", f"{url}/v1/heartbeat/node", body=body, headers=headers).status

    own = json.dumps({"callback_url": site.web.gateway_url, "agent_token": servers[0].tokens[0], "agent_verify_ca": ca})
    assert heartbeat(their_url, own) == 401
    assert heartbeat(own_url.replace(ours.name, theirs.name), own) == 404
    assert heartbeat(own_url, b" " * (MAX_BODY + 1)) == 413
    assert heartbeat(own_url, GIBIBYTE, **{"Content-Encoding": "gzip"}) in (400, 413)
    assert heartbeat(own_url, b'{"x": ' + b"[" * 1_000_000) == 400
    assert theirs.annotations[names.AGENT] == before
    for server in servers:
        server.held.clear()
    theirs.reaches("provisioned")


def agent_url(site, server):
    iso = site.fetch(server.machine.booted.url)
    return iso.partition(b"ipa-api-url=")[2].partition(b"'")[0].decode()


def test_documents_past_their_limits_are_refused_before_the_machine_is_touched(site):
    laughs = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))
    doubling = f"a0: &a0 {'x' * 900_000}\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(8))
    (site.web.folder / "sums").write_bytes(bytes(2 << 20))
    cases = [
        ({"metaData": site.secret(value=laughs)}, "aliases"),
        ({"metaData": site.secret(value=doubling)}, "larger than"),
        ({"networkData": site.secret(value="a: " + "[" * 100_000)}, "levels"),
        ({"image": site.image | {"checksum": f"{site.web.url}/sums"}}, "larger than"),
        ({"metadata": {"annotations": {names.SPARE_DISKS: "[" * 200_000}}}, names.SPARE_DISKS),
    ]
    hosts = [site.deploy(site.server(), **spec).fails("provisioning error", words) for spec, words in cases]
    assert [host.machine.writes for host in hosts] == [[]] * len(hosts)
    retire(hosts)


@pytest.mark.parametrize("annotation", [names.STATUS, names.RECORD, names.HARDWARE_DETAILS, names.REBOOT])
def test_a_bottomless_annotation_is_an_error_on_its_host(site, annotation):
    host = site.add(metadata={"annotations": {annotation: '{"x":' * 40_000}})
    host.until(lambda: "annotation" in host.status["errorMessage"])
    assert len(host.status["errorMessage"]) <= 1000
