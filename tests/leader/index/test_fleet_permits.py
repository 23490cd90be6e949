"""The takedown budget and the flash limit, as a running index keeps them."""

import json
import time

from prometheus_client import REGISTRY

from metalshard.leader.index import warden
from tests.support import eventually


async def test_the_takedown_budget_outlives_leaders_and_deletions_and_frees_up_in_order(fleet, monkeypatch):
    monkeypatch.setattr(warden, "RECHECK_SECONDS", 0.1)
    fleet.lead(takedown_minimum=2)
    for name in "abdc":
        fleet.add(name)
        fleet.ask(name, "takedown")
        await fleet.answered("permitted" if name in "ab" else "withheld", name)
    assert REGISTRY.get_sample_value("metalshard_permits_withheld", {"permit": "takedown"}) == 2
    await fleet.resign()
    fleet.remove("a")
    fleet.remove("b")
    fleet.writes.clear()
    fleet.lead(takedown_minimum=2)
    await fleet.caught_up()
    assert fleet.writes == []

    now = int(time.time())
    spending = json.dumps({"v": 1, "minutes": {now - 3601: 1, now: 1}})
    fleet.api.patch(fleet.path("configmaps", warden.LEDGER), {"data": {"spending": spending}})
    await fleet.answered("permitted", "d")
    assert fleet.writes[0] == ("configmaps", warden.LEDGER)
    assert "withheld" not in fleet.grant("d")
    assert "permitted" not in fleet.grant("c")
    fleet.ask("c", None)
    await eventually(lambda: "withheld" not in fleet.grant("c"))


async def test_an_unreadable_ledger_permits_nothing_until_the_budget_is_switched_off(fleet):
    fleet.api.create(fleet.path("configmaps"), {"metadata": {"name": warden.LEDGER}, "data": {"spending": "?"}})
    fleet.lead()
    fleet.add("a")
    fleet.ask("a", "takedown")
    await fleet.answered("withheld", "a")
    await fleet.resign()
    fleet.lead(takedown_budget=False)
    await fleet.answered("permitted", "a")


async def test_two_leaders_at_once_stay_within_the_takedown_budget(fleet):
    hosts = [f"h{number}" for number in range(12)]
    for _ in range(2):
        fleet.lead(takedown_minimum=5)
    for name in hosts:
        fleet.add(name)
        fleet.ask(name, "takedown")
    await eventually(lambda: all(fleet.grant(name).keys() & {"permitted", "withheld"} for name in hosts))
    await eventually(lambda: any("permitted" in fleet.grant(name) for name in hosts))
    assert sum("permitted" in fleet.grant(name) for name in hosts) <= 5


async def test_a_flash_permit_is_held_until_it_is_withdrawn_or_the_host_is_gone(fleet):
    fleet.lead(flash_limit=1)
    for name in "abc":
        fleet.add(name)
        fleet.ask(name, "flash")
        await fleet.answered("permitted" if name == "a" else "withheld", name)
    await fleet.resign()
    fleet.lead(flash_limit=1)
    await fleet.caught_up()
    assert "permitted" not in fleet.grant("b")
    assert REGISTRY.get_sample_value("metalshard_hosts_flashing") == 1

    fleet.ask("a", None)
    await fleet.answered("permitted", "b")
    assert "permitted" not in fleet.grant("c")
    fleet.remove("b")
    await fleet.answered("permitted", "c")
