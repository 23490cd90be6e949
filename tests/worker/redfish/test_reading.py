"""Finding systems, collections and holes."""

import pytest

from metalshard.bench.sim.messages import Reply
from metalshard.worker.faults import Passing, Standing

SYSTEMS = "/redfish/v1/Systems"


def linked(sim, name):
    return sim.document(sim.model.system)[name]["@odata.id"].rstrip("/")


async def test_two_controllable_systems_are_listed_and_neither_is_chosen(fleet, dump, reach):
    sim = fleet.add(dump("nvidia-dgx-h100-ami"))
    machine = reach(sim, path="")
    assert [candidate.controllable for candidate in await machine.candidates()] == [True, False]
    sim.edit(f"{SYSTEMS}/HGX_Baseboard_0")["Actions"] = {"#ComputerSystem.Reset": {"target": "/reset"}}
    with pytest.raises(Standing, match=f"{SYSTEMS}/DGX, {SYSTEMS}/HGX_Baseboard_0"):
        await machine.system()


async def test_no_system_is_chosen_while_one_cannot_be_read(fleet, dump, reach):
    sim = fleet.add(dump("nvidia-dgx-h100-ami"))
    sim.fail("GET", "HGX", 503)
    with pytest.raises(Passing):
        await reach(sim, path="").system()


@pytest.mark.parametrize("path", ["/redfish/v1/Managers/1", SYSTEMS, f"{SYSTEMS}/2"])
async def test_path_that_is_no_system_is_refused_with_the_candidates(fleet, dump, reach, path):
    with pytest.raises(Standing, match=f"not a ComputerSystem.*one of {SYSTEMS}/1"):
        await reach(fleet.add(dump("supermicro-x10sdv")), path=path).system()


async def test_fingerprint_follows_the_machine_and_not_the_address(fleet, dump, reach):
    sim = fleet.add()
    prints = {(await reach(sim, path=path).system()).fingerprint for path in ("", sim.model.system + "/")}
    assert len(prints) == 1
    nameless = [reach(fleet.add(dump("openbmc-stock"))) for _ in range(2)]
    assert len({(await machine.system()).fingerprint for machine in nameless}) == 2


@pytest.mark.parametrize("quirks", [{"page_size": 1}, {"expand": "broken"}, {"expand": "off"}], ids=str)
async def test_paging_and_broken_expansion_give_the_same_inventory(fleet, dump, reach, quirks):
    model = dump("dell-r750-idrac9")
    assert await reach(fleet.add(model, **quirks)).inventory() == await reach(fleet.add(model)).inventory()


async def test_broken_expansion_is_remembered(fleet, reach):
    sim = fleet.add(expand="broken")
    machine = reach(sim)
    await machine.inventory()
    sim.requests.clear()
    await machine.inventory()
    assert not any(request.query for request in sim.requests)


async def test_cyclic_pages_end_and_endless_ones_are_refused(fleet, reach):
    sim = fleet.add(expand="off")
    machine, memory = reach(sim), linked(sim, "Memory")
    whole = await machine.inventory()
    sim.edit(memory).update({"Members@odata.nextLink": memory, "Members@odata.count": 999})
    assert await machine.inventory() == whole
    sim.interceptors.append(
        lambda request: (
            Reply(200, {"Members@odata.nextLink": f"{memory}?page={len(sim.requests)}"})
            if request.path == memory
            else None
        )
    )
    with pytest.raises(Standing, match="pages"):
        await machine.inventory()


async def test_holes_are_left_out_but_a_passing_failure_is_no_hole(fleet, reach):
    sim = fleet.add(expand="off")
    sim.documents[linked(sim, "EthernetInterfaces")] = None
    machine = reach(sim)
    hardware = await machine.inventory()
    assert hardware.storage and not hardware.nics
    sim.fail("GET", "Storage", 500)
    with pytest.raises(Passing):
        await machine.inventory()
