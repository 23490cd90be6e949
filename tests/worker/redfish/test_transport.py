import asyncio

import pytest
import trustme

from metalshard.bench.errors import LabError
from metalshard.bench.sim.fleet import Fleet
from metalshard.worker.faults import Passing, Standing
from metalshard.worker.machine import Power, Reset
from metalshard.worker.redfish import wire
from tests.support import eventually


async def test_cut_connections_cost_neither_reads_nor_writes(fleet, reach):
    sim = fleet.add(cuts_reused=True)
    machine = reach(sim)
    for reset, power in [(Reset.ON, Power.ON), (Reset.HARD_OFF, Power.OFF)] * 2:
        await machine.reset(reset)
        assert (await machine.system()).power is power
    assert len(sim.resets) == 4


async def test_write_does_not_take_an_idle_connection(fleet, reach, monkeypatch):
    monkeypatch.setattr(wire, "WARM_SECONDS", 0)
    sim = fleet.add()
    machine = reach(sim)
    await machine.system()
    await machine.system()
    assert sim.counters.connections == 1
    sim.quirks.cuts_reused = True
    await machine.reset(Reset.ON)
    assert sim.resets == ["On"]


async def test_requests_are_capped_and_spare_connections_closed(fleet, reach, monkeypatch):
    monkeypatch.setattr(wire, "SPARE_SECONDS", 0.05)
    sim = fleet.add(delay=0.02)
    await asyncio.gather(*(reach(sim).system() for _ in range(12)))
    assert 1 < sim.counters.most_in_flight <= 3
    await eventually(lambda: len(fleet.connections) == 1)


async def test_requests_past_the_burst_wait(fleet, reach, make_pool, monkeypatch):
    monkeypatch.setattr("metalshard.worker.redfish.pool.CLOSE_SECONDS", 0.01)
    sim = fleet.add()
    pool = make_pool(bmc_burst=2, bmc_rate=0.001)
    machine = reach(sim, pool)
    await machine.system()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(machine.system(), 0.2)
    await pool.close()
    assert sim.counters.requests == 2


@pytest.mark.parametrize("status", [301, 302, 307, 308])
async def test_redirect_to_a_slash_keeps_method_and_body(fleet, reach, status):
    sim = fleet.add(slash_redirect=status)
    machine = reach(sim)
    await machine.reset(Reset.ON)
    before = sim.counters.requests
    await machine.system()
    assert (sim.resets, sim.counters.requests) == (["On"], before + 1)


async def test_redirects_and_links_never_lead_to_another_host(fleet, reach):
    other = fleet.add()
    with pytest.raises(Standing, match="another host"):
        await reach(fleet.add(redirect_to=other.origin)).system()
    sim = fleet.add()
    action = sim.edit(sim.model.system)["Actions"]["#ComputerSystem.Reset"]
    action["target"] = other.origin + action["target"]
    await reach(sim).reset(Reset.ON)
    assert (sim.resets, other.counters.connections) == (["On"], 0)


async def test_old_tls_works_only_by_choice_and_is_resumed(fleet, reach):
    sim = fleet.add(old_tls=True)
    with pytest.raises((Standing, Passing), match=r"TLS handshake.*legacy-tls"):
        await reach(sim).system()
    resumed = []
    sim.interceptors.append(
        lambda _: resumed.append(list(fleet.connections)[-1].transport.get_extra_info("ssl_object").session_reused)
    )
    await reach(sim, legacy_tls=True, keep_alive=False).system()
    assert resumed == [False, True]


async def test_certificates_are_verified_by_default(fleet, reach, make_pool, tmp_path):
    sim = fleet.add()
    for ca in (b"", trustme.CA().cert_pem.bytes()):
        with pytest.raises(Standing, match="not trusted"):
            await reach(sim, ca=ca).system()
    with pytest.raises(Standing, match=r"ca\.crt .* not a PEM"):
        await reach(sim, ca=b"\xffnonsense").system()
    with pytest.raises(Standing, match="--bmc-ca-file"):
        await reach(sim, make_pool(bmc_ca_file=str(tmp_path / "absent")), ca=b"").system()
    assert not sim.requests
    (tmp_path / "ca.pem").write_text(fleet.ca_pem)
    await reach(sim, make_pool(bmc_ca_file=str(tmp_path / "ca.pem")), ca=b"").system()
    await reach(sim, ca=b"", verify=False).system()


async def test_dead_bmcs_hold_up_no_other_and_are_left_alone(fleet, reach, make_pool):
    pool = make_pool(bmc_connect_seconds=1, bmc_backoff_seconds=600, bmc_backoff_max_seconds=600)
    sims = [fleet.add(dead="silent") for _ in range(120)]
    dead = [reach(sim, pool) for sim in sims]
    await reach(fleet.add()).system()
    for _ in range(2):
        faults = await asyncio.gather(*(machine.system() for machine in dead), return_exceptions=True)
        assert all(type(fault) is Passing and fault.retry_after > 60 for fault in faults)
    assert {sim.counters.connections for sim in sims} == {1}


async def test_ipv6_and_plain_http_ignore_proxy_variables(reach, fleet, monkeypatch):
    proxy = fleet.add()
    monkeypatch.setenv("http_proxy", f"http://{proxy.endpoint}")
    async with Fleet(network="::1", tls=False, delay=0) as six:
        try:
            sim = six.add()
        except LabError as error:
            pytest.skip(f"needs IPv6 on loopback: {error}")
        await reach(sim).reset(Reset.ON)
    assert (sim.resets, proxy.counters.connections) == (["On"], 0)
