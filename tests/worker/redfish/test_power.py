from contextlib import contextmanager

import pytest

from metalshard.bench.sim.messages import Raw
from metalshard.worker.faults import Busy, Passing, Standing, Uncertain, Unsupported
from metalshard.worker.machine import Boot, BootTarget, Power, Reset
from tests.support import eventually


def running(fleet, model=None, **quirks):
    sim = fleet.add(model, **quirks)
    sim.power = "On"
    return sim


async def test_first_contact_takes_two_requests_and_a_poll_or_reset_one(fleet, reach):
    sim = running(fleet)
    machine = reach(sim)
    await machine.system()
    await machine.system()
    await machine.reset(Reset.HARD_OFF)
    assert [request.method for request in sim.requests] == ["POST", "GET", "GET", "POST"]
    assert sim.writes[0].user_agent.startswith("metalshard/") and sim.writes[0].user_agent.endswith("(worker-7)")


@pytest.mark.parametrize("status", [400, 409, 500])
async def test_refused_reset_succeeds_only_if_the_state_holds(fleet, reach, status):
    sim = running(fleet, redundant_reset_status=status)
    machine = reach(sim)
    await machine.reset(Reset.ON)
    sim.fail("POST", "Reset", status)
    with pytest.raises((Passing, Standing), match=str(status)):
        await machine.reset(Reset.HARD_OFF)


async def test_transitional_power_is_not_off(fleet, reach):
    sim = running(fleet, power_seconds=600)
    machine = reach(sim)
    await machine.reset(Reset.HARD_OFF)
    assert (await machine.system()).power is Power.POWERING_OFF
    assert sim.resets == ["ForceOff"]


async def test_a_paused_machine_has_power(fleet, reach):
    assert (await reach(fleet.add(power_reading="Paused")).system()).power is Power.ON


@pytest.mark.parametrize("reading", ["missing", None, "Standby"])
async def test_unusable_power_state_is_unknown(fleet, reach, reading):
    assert (await reach(fleet.add(power_reading=reading)).system()).power is Power.UNKNOWN


@pytest.mark.parametrize(
    ("reset", "sent"), [(Reset.HARD_RESTART, "ForceRestart"), (Reset.SOFT_OFF, "GracefulShutdown")]
)
async def test_ignored_reset_is_neither_repeated_nor_escalated(fleet, reach, reset, sent):
    sim = running(fleet, ignored_resets=(sent,))
    machine = reach(sim)
    await machine.reset(reset)
    assert ((await machine.system()).power, sim.resets) == (Power.ON, [sent])


async def test_reset_types_follow_what_is_allowed(fleet, reach):
    sim = running(fleet)
    action = sim.edit(sim.model.system)["Actions"]["#ComputerSystem.Reset"]
    action["ResetType@Redfish.AllowableValues"] = ["ForceOn", "ForceOff", "PowerCycle", "PushPowerButton"]
    machine = reach(sim)
    with pytest.raises(Unsupported):
        await machine.reset(Reset.SOFT_OFF)
    for reset in (Reset.HARD_RESTART, Reset.HARD_OFF, Reset.ON):
        await machine.reset(reset)
    assert sim.resets == ["PowerCycle", "ForceOff", "ForceOn"]


async def test_soft_off_refused_as_unknown_is_unsupported(fleet, reach):
    sim = running(fleet)
    sim.fail("POST", "Reset", 400, "ActionParameterValueNotInList")
    with pytest.raises(Unsupported):
        await reach(sim).reset(Reset.SOFT_OFF)


async def test_write_that_outlives_its_timeout_is_uncertain_and_sent_once(fleet, reach, make_pool):
    sim = running(fleet, write_hold=3)
    with pytest.raises(Uncertain):
        await reach(sim, make_pool(bmc_request_seconds=2)).reset(Reset.HARD_RESTART)
    await eventually(lambda: sim.resets)
    assert sum("Reset" in request.path for request in sim.requests) == 1


@pytest.mark.parametrize("method", ["POST", "PATCH", "DELETE"])
async def test_write_whose_connection_is_cut_is_not_resent(fleet, reach, method):
    sim = running(fleet)
    sim.interceptors.append(lambda request: Raw(None) if request.path == "/thing" else None)
    client = reach(sim).client
    with client.operation(), pytest.raises(Uncertain):
        await client.request(method, "/thing")
    assert sum(request.path == "/thing" for request in sim.requests) == 1


async def test_writes_refused_during_the_self_test_are_busy(fleet, reach):
    sim = fleet.add(self_test_seconds=600)
    sim.restart()
    machine = reach(sim)
    with pytest.raises(Busy):
        await machine.reset(Reset.HARD_OFF)
    with pytest.raises(Busy):
        await machine.set_boot(Boot(BootTarget.CD))
    assert len(sim.writes) == 2


async def test_passing_server_error_backs_off_with_one_message(fleet, reach, make_pool):
    sim = running(fleet)
    sim.fail("GET", "Systems", 500, times=2)
    machine = reach(sim, make_pool(bmc_backoff_seconds=40, bmc_backoff_max_seconds=60))
    faults = []
    for _ in range(2):
        with pytest.raises(Passing) as caught:
            await machine.system()
        faults.append(caught.value)
    assert 19 < faults[0].retry_after <= 40 and str(faults[0]) == str(faults[1])
    assert (await machine.system()).power is Power.ON


@pytest.mark.parametrize("error", [RuntimeError(), ValueError(), OSError()], ids=repr)
async def test_closed_fence_stops_writes_but_not_reads_and_logins(fleet, reach, make_pool, error):
    def fence():
        raise error

    sim, pool = running(fleet), make_pool(fence)
    machine = reach(sim, pool)
    slot = (await machine.slots())[0].path
    for write in (
        machine.reset(Reset.HARD_OFF),
        machine.set_boot(Boot(BootTarget.CD)),
        machine.insert(slot, "http://images.test/a.iso"),
    ):
        with pytest.raises(type(error)) as caught:
            await write
        assert caught.value is error
    await pool.close()
    assert not sim.writes and not sim.sessions


async def test_fence_is_held_from_after_connecting_until_the_reply(fleet, reach, make_pool):
    sim, seen = running(fleet), []

    @contextmanager
    def fence():
        seen.append((sim.counters.connections, len(sim.writes)))
        yield
        seen.append((sim.counters.connections, len(sim.writes)))

    await reach(sim, make_pool(fence), keep_alive=False).reset(Reset.HARD_OFF)
    assert seen == [(3, 0), (3, 1)]
