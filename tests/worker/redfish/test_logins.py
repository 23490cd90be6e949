import asyncio

import msgspec
import pytest

from metalshard.worker.faults import Denied, Passing
from metalshard.worker.redfish.lockout import Lockout
from tests.support import eventually


async def test_systems_of_one_bmc_share_a_login_until_the_last_is_released(fleet, reach, pool):
    sim = fleet.add()
    machines = [reach(sim), reach(sim, path="")]
    await asyncio.gather(*(machine.system() for machine in machines))
    await pool.release(machines[0])
    assert (sim.counters.logins, len(sim.sessions)) == (1, 1)
    await pool.release(machines[1])
    assert not sim.sessions


async def test_cancelled_first_contact_leaks_no_login(fleet, reach, pool):
    sim = fleet.add(delay=0.2)
    task = asyncio.create_task(reach(sim).system())
    await eventually(lambda: sim.sessions)
    task.cancel()
    await pool.close()
    assert not sim.sessions


@pytest.mark.parametrize("quirks", [{"session_slots": 0}, {"sessions": False}], ids=["full", "absent"])
async def test_basic_stands_in_for_sessions(fleet, reach, quirks):
    sim = fleet.add(**quirks)
    machine = reach(sim)
    await machine.system()
    await machine.system()
    assert sum(request.method == "POST" for request in sim.requests) == 1
    assert sim.counters.failed_logins == 0


@pytest.mark.parametrize("sessions", [True, False])
async def test_wrong_password_is_tried_once_even_by_a_recreated_host(fleet, reach, pool, sessions):
    sim = fleet.add(sessions=sessions, lockout_after=3)
    for _ in range(3):
        machine = reach(sim, password="canary")
        faults = await asyncio.gather(*(machine.system() for _ in range(4)), return_exceptions=True)
        assert all(isinstance(fault, Denied) and fault.retry_after > 1000 for fault in faults)
        await pool.release(machine)
    assert sim.counters.failed_logins == 1
    await reach(sim).system()


async def test_wrong_passwords_neither_lock_the_account_nor_stop_a_working_login(fleet, reach):
    sim = fleet.add(lockout_after=3)
    working = reach(sim)
    await working.system()
    for number in range(10):
        with pytest.raises(Denied):
            await reach(sim, password=f"wrong-{number}").system()
    sim.sessions.clear()
    await working.system()
    assert sim.counters.failed_logins == 2


async def test_dead_token_is_replaced_once_for_all_who_wait(fleet, reach):
    sim = fleet.add()
    machine = reach(sim)
    await machine.system()
    sim.sessions.clear()
    await asyncio.gather(*(machine.system() for _ in range(6)))
    assert sim.counters.logins == 2


async def test_changed_password_is_denied_and_the_new_one_works_at_once(fleet, reach):
    sim = fleet.add(lockout_after=3)
    old = reach(sim)
    await old.system()
    sim.password = "rotated"
    sim.sessions.clear()
    for _ in range(5):
        with pytest.raises(Denied) as caught:
            await old.system()
    assert caught.value.retry_after <= 60 and sim.counters.failed_logins == 1
    await reach(sim).system()


def test_proven_password_gets_a_few_spaced_tries_and_then_the_long_pause():
    lockout, now, pauses = Lockout(60, 1800), 0, []
    lockout.accepted(b"a")
    for _ in range(4):
        lockout.refused(b"a", now)
        pauses.append(lockout.pause(b"a", now))
        now += pauses[-1]
    assert pauses == [60, 60, 1800, 1800]


@pytest.mark.parametrize("trouble", [{"dead": "refuses"}, {"hostile": "garbage"}, None], ids=["down", "broken", "busy"])
async def test_a_logout_is_tried_again_once_the_bmc_is_well(fleet, reach, make_pool, trouble):
    sim, pool = fleet.add(), make_pool(bmc_backoff_max_seconds=5)
    machine = reach(sim, pool)
    await machine.system()
    sound, sim.quirks = sim.quirks, msgspec.structs.replace(sim.quirks, **trouble or {})
    sim.fail("DELETE", "Sessions", 503, times=0 if trouble else 1)
    await pool.release(machine)
    assert sim.sessions
    sim.quirks = sound
    await eventually(lambda: not sim.sessions)


async def test_a_request_during_the_logout_opens_no_new_login(fleet, reach, make_pool):
    sim, pool = fleet.add(delay=0.3), make_pool()
    machine = reach(sim, pool)
    await machine.system()
    logout = asyncio.create_task(pool.release(machine))
    await eventually(lambda: not sim.sessions)
    with pytest.raises(Passing, match="closed"):
        await machine.system()
    await logout
    assert not sim.sessions
