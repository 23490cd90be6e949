"""Whatever a BMC answers, an operation returns or raises a short fault that gives nothing away."""

import asyncio
import copy
import gzip
from contextlib import nullcontext

import orjson
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalshard.bench.sim import bmc
from metalshard.bench.sim.fleet import Fleet
from metalshard.bench.sim.messages import Reply
from metalshard.crds.address import parse_address
from metalshard.settings.bmc import BmcSettings
from metalshard.worker.faults import Fault, Standing
from metalshard.worker.machine import Access, Boot, BootTarget, Reset
from metalshard.worker.redfish import Pool


@pytest.mark.parametrize("logged_in", [False, True])
@pytest.mark.parametrize("kind", ["huge", "endless", "drip", "garbage", "html", "deep", "not-object", "truncated"])
async def test_hostile_reply_is_a_fault(fleet, reach, make_pool, kind, logged_in):
    sim = fleet.add()
    machine = reach(sim, make_pool(bmc_request_seconds=1.5 if kind == "drip" else 60))
    if logged_in:
        await machine.system()
    sim.quirks.hostile = kind
    with pytest.raises(Fault, match=sim.endpoint) as caught:
        await machine.system()
    assert len(str(caught.value)) < 300 and "log in" not in str(caught.value)
    sim.quirks.hostile = ""


async def test_compressed_bomb_is_refused(fleet, reach):
    sim, bomb = fleet.add(), Reply(200, gzip.compress(bytes(20 << 20)), {"Content-Encoding": "gzip"})
    sim.interceptors.append(lambda request: bomb if request.method == "GET" else None)
    with pytest.raises(Standing, match="more than 1024 KiB"):
        await reach(sim).system()


async def test_many_large_members_are_refused(fleet, reach):
    sim = fleet.add(expand="off")
    memory = sim.document(sim.model.system)["Memory"]["@odata.id"]
    sim.edit(memory)["Members"] = [{"@odata.id": f"/large/{number}"} for number in range(1000)]
    large = Reply(200, {"Name": "a" * 900_000})
    sim.interceptors.append(lambda request: large if request.path.startswith("/large") else None)
    with pytest.raises(Standing, match="4 MiB"):
        await reach(sim).inventory()
    assert sim.counters.requests < 60


@pytest.mark.parametrize("listed", [True, False], ids=["list", "one object"])
async def test_error_is_quoted_without_the_secrets_that_it_echoes(fleet, reach, listed):
    sim = fleet.add()
    sim.password, url = "canary-password", "http://me:canary-user@images.test/canary-path/a.iso?sig=canary-query"

    def echo(request):
        if "Insert" in request.path:
            text = f"Cannot mount {url} or {url[7:]} as {sim.password} {request.headers['x-auth-token']} " + "x" * 9999
            info = {"MessageId": "Base.1.0.GeneralError", "Message": text}
            return Reply(400, {"error": {"@Message.ExtendedInfo": [info] if listed else info}})
        return None

    sim.interceptors.append(echo)
    machine = reach(sim)
    with pytest.raises(Standing, match=r"HTTP 400.*Cannot mount") as caught:
        await machine.insert((await machine.slots())[0].path, url)
    message = str(caught.value)
    assert "canary" not in message and next(iter(sim.sessions)) not in message and len(message) < 600


@pytest.mark.parametrize("body", [b"canary", {"error": "canary"}, {"error": {"code": 7, "message": "canary"}}])
async def test_body_that_is_no_redfish_error_is_never_quoted(fleet, reach, body):
    sim = fleet.add()
    sim.interceptors.append(lambda request: Reply(400, body) if request.method == "GET" else None)
    with pytest.raises(Standing, match="HTTP 400;") as caught:
        await reach(sim).system()
    assert "canary" not in str(caught.value)


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(allow_nan=False)
    | st.text(max_size=8)
    | st.sampled_from(["/", "//", "/%", "/a b", "/redfish/v1", "/[", "/?x", "Dell", "Supermicro", "Legacy"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["@odata.id", "target", "error", "Members", "Message"]), inner, max_size=2)
    ),
    max_leaves=3,
)


def spoil(node, random, junk, rate):
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        if random.random() < rate:
            node[key] = copy.deepcopy(random.choice(junk))
        elif isinstance(node[key], dict | list):
            spoil(node[key], random, junk, rate)
    return node


@settings(max_examples=80)
@given(st.lists(JUNK, min_size=3, max_size=8), st.randoms(use_true_random=True), st.sampled_from([0.03, 0.1, 0.3]))
def test_spoiled_replies_raise_nothing_but_faults(junk, random, rate):
    def answer(request):
        reply = bmc.serve(request)
        body = orjson.loads(reply.body or b"{}") if isinstance(reply.body, bytes) else copy.deepcopy(reply.body)
        status = random.choice([202, 301, 303, 400, 404, 412, 500]) if random.random() < rate / 3 else reply.status
        return Reply(200 if status == 204 else status, spoil(body, random, junk, rate), reply.headers)

    async def drive():
        async with Fleet(delay=0, tls=False) as fleet:
            sim = fleet.add()
            sim.interceptors.append(answer)
            pool = Pool(BmcSettings(bmc_rate=1e6), nullcontext)
            machine = pool.machine(Access(parse_address(sim.address()), sim.username, sim.password))
            slot = next(iter(sim.model.slots))
            for operation in (
                machine.system(),
                machine.candidates(),
                machine.inventory(),
                machine.slots(),
                machine.insert(slot, "http://images.test/a.iso"),
                machine.set_boot(Boot(BootTarget.CD, persistent=True, uefi=True)),
                machine.boot(),
                machine.set_secure_boot(True),
                machine.reset(Reset.ON),
                machine.eject(slot),
            ):
                try:
                    await operation
                except Fault as fault:
                    assert len(str(fault)) < 1200 and str(fault).isprintable()
            await pool.close()

    asyncio.run(drive())
