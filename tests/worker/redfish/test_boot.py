from contextlib import suppress

import pytest

from metalshard.bench.sim.bmc import serve
from metalshard.bench.sim.messages import Reply
from metalshard.worker.faults import Passing, Standing, Unsupported
from metalshard.worker.machine import Boot, BootTarget, Reset
from metalshard.worker.redfish import media
from metalshard.worker.redfish.dell import standard_route_works
from tests.support import eventually

ISO = "https://images.test/live.iso"
CD = Boot(BootTarget.CD, persistent=True, uefi=True)


async def insert(machine, url=ISO):
    path = (await machine.slots())[0].path
    await machine.insert(path, url)
    return path


@pytest.mark.parametrize("etag", ["none", "required", "required-in-body", "rejects-weak", "rejects-any"])
async def test_patches_meet_every_etag_policy(fleet, reach, etag):
    sim = fleet.add(etag=etag)
    machine = reach(sim)
    await machine.set_boot(CD)
    await machine.set_secure_boot(True)
    assert await machine.boot() == CD and sim.secure_boot
    assert all(request.headers.get("if-match") != "" for request in sim.requests)


async def test_override_that_holds_costs_one_read(fleet, reach):
    sim = fleet.add()
    machine = reach(sim)
    await machine.set_boot(CD)
    assert [request.method for request in sim.requests] == ["POST", "GET", "PATCH", "GET"]
    await machine.set_boot(CD)
    assert [request.method for request in sim.requests[4:]] == ["GET"]


@pytest.mark.parametrize(
    ("name", "path"),
    [("nvidia-dgx-h100-ami", "/DGX/SD"), ("nvidia-gb200-openbmc", "/Settings"), ("lenovo-sr670v2-xcc", "/1")],
)
async def test_override_goes_where_its_fields_live(fleet, dump, reach, name, path):
    sim = fleet.add(dump(name))
    await reach(sim).set_boot(CD)
    assert [write.path.endswith(path) for write in sim.writes] == [True]


@pytest.mark.parametrize("name", ["supermicro-sys821ge-x13", "supermicro-x10sdv"])
async def test_supermicro_boots_usb_cd(fleet, dump, reach, name):
    sim = fleet.add(dump(name))
    await reach(sim).set_boot(CD)
    assert sim.boot["BootSourceOverrideTarget"] == "UsbCd"


async def test_supermicro_that_lists_no_targets_boots_cd(fleet, dump, reach):
    sim = fleet.add(dump("supermicro-sys821ge-x13"))
    del sim.edit(sim.model.system)["Boot"]["BootSourceOverrideTarget@Redfish.AllowableValues"]
    await reach(sim).set_boot(CD)
    assert sim.boot["BootSourceOverrideTarget"] == "Cd"


@pytest.mark.parametrize("fields", ["together", "resets-to-once", "refuses-mode", "target-resets-mode"])
async def test_boot_fields_are_sent_in_a_form_that_takes(fleet, reach, fields):
    machine = reach(fleet.add(boot_fields=fields))
    await machine.set_boot(CD)
    assert await machine.boot() == CD


async def test_one_time_boot_stands_in_and_is_set_again(fleet, reach):
    sim = fleet.add(once_only=True)
    machine = reach(sim)
    await insert(machine)
    for _ in range(2):
        await machine.set_boot(CD)
        sim.restart()
    assert [boot.medium for boot in sim.boots] == ["cd", "cd"]


async def test_one_time_boot_stands_in_where_a_successful_reply_turns_the_lasting_one_down(fleet, reach):
    def take_the_target(request):
        if b"Continuous" in request.body:
            request.body = request.body.replace(b"Continuous", b"Disabled")
            serve(request)
            return Reply(200, {"@Message.ExtendedInfo": [{"MessageId": "Base.1.8.PropertyValueNotInList"}]})
        return None

    sim = fleet.add()
    sim.interceptors.append(take_the_target)
    machine = reach(sim)
    await insert(machine)
    await machine.set_boot(CD)
    sim.restart()
    assert sim.booted.medium == "cd"


async def test_http_boot_uri_is_set_and_cleared(fleet, dump, reach):
    sim = fleet.add(dump("nvidia-dgx-h100-ami"))
    machine = reach(sim)
    await machine.set_boot(Boot(BootTarget.HTTP, http_url=ISO))
    sim.restart()
    assert (sim.booted.medium, sim.booted.url) == ("http", ISO)
    await machine.set_boot(Boot(BootTarget.DISK))
    assert sim.boot["HttpBootUri"] is None
    with pytest.raises(Unsupported):
        await reach(fleet.add(dump("lenovo-sr670v2-xcc"))).set_boot(Boot(BootTarget.HTTP, http_url=ISO))


@pytest.mark.parametrize(
    ("model", "firmware", "works"),
    [
        ("13G Monolithic", "2.83", False),
        ("14G Monolithic", "5.10", False),
        ("15G Monolithic", "6.00.30.00", True),
        ("17G Monolithic", "1.20", False),
        ("17G Monolithic", "7.00", False),
    ],
)
def test_idrac_route_goes_by_generation(model, firmware, works):
    assert standard_route_works(model, firmware) is works


@pytest.mark.parametrize("attributes", [True, False], ids=["by attribute", "by import"])
async def test_idrac_whose_cd_is_physical_boots_its_first_boot_device(fleet, dump, reach, attributes):
    sim = fleet.add(dump("dell-r750-idrac9"), virtual_cd="Oem")
    sim.edit("/redfish/v1/Managers/iDRAC.Embedded.1")["FirmwareVersion"] = "4.40"
    if not attributes:
        sim.documents |= dict.fromkeys(sim.model.of_kind("DellAttributes"))
    machine = reach(sim)
    await insert(machine)
    for wanted in ([CD], [CD], [CD, Boot(BootTarget.NONE)]):
        for boot in wanted:
            await machine.set_boot(boot)
            assert (await machine.boot()).target is boot.target
        await machine.reset(Reset.HARD_RESTART)
    assert [boot.medium for boot in sim.boots] == ["cd", "cd", "disk"]


@pytest.mark.parametrize("uefi", [True, False], ids=["unchanged", "changed"])
async def test_idrac_gets_a_bios_job_only_for_a_new_boot_mode(fleet, dump, reach, uefi):
    sim = fleet.add(dump("dell-r750-idrac9"), bios_jobs=True)
    machine = reach(sim)
    for target in (BootTarget.CD, BootTarget.NETWORK):
        await machine.set_boot(Boot(target, uefi=uefi))
    assert sum("BootSourceOverrideMode" in write.body["Boot"] for write in sim.writes) == (0 if uefi else 1)
    sim.restart()
    assert (sim.booted.medium, sim.booted.uefi) == ("network", uefi)


async def test_writes_that_do_not_take_are_passing(fleet, reach):
    sim = fleet.add()
    machine = reach(sim)
    path = await insert(machine)
    sim.quirks.ignores_writes = True
    for write in (machine.set_boot(CD), machine.set_secure_boot(True), machine.eject(path)):
        with pytest.raises(Passing, match="does not show"):
            await write
    sim.media.clear()
    with pytest.raises(Passing, match="does not show"):
        await insert(machine)


async def test_change_deferred_to_the_next_start_counts_as_set(fleet, reach):
    sim = fleet.add()
    sim.interceptors.append(lambda request: Reply(202) if request.method == "PATCH" else None)
    machine = reach(sim)
    await machine.set_secure_boot(True)
    assert (await machine.secure_boot()).enabled


async def test_media_is_found_under_a_manager_named_in_managers(fleet, dump, reach):
    sim = fleet.add(dump("hpe-dl385-gen10plus-ilo5"))
    links = sim.edit(sim.model.system)["Links"]
    links["Managers"] = links.pop("ManagedBy")
    assert [slot.path for slot in await reach(sim).slots()] == ["/redfish/v1/Managers/1/VirtualMedia/2"]


@pytest.mark.parametrize(
    "quirks",
    [
        {
            "insert_requires": ("TransferProtocolType", "TransferMethod", "UserName", "Password"),
            "error_as_object": True,
        },
        {"insert_requires": ("Inserted", "WriteProtected")},
        {"insert_refuses": ("Inserted", "WriteProtected")},
    ],
)
async def test_insert_starts_with_the_image_and_adds_what_is_named(fleet, reach, quirks):
    sim = fleet.add(**quirks)
    await insert(reach(sim))
    assert sim.writes[0].body == {"Image": ISO} and list(sim.media.values()) == [ISO]


async def test_insert_just_after_an_eject_is_passing(fleet, reach):
    machine = reach(fleet.add(insert_after_eject_seconds=600))
    await insert(machine)
    with pytest.raises(Passing):
        await insert(machine, "http://images.test/other.iso")


@pytest.mark.parametrize(("patience", "inserts"), [(60, 1), (0, 2)])
async def test_slow_mount_is_given_its_time(fleet, reach, monkeypatch, patience, inserts):
    monkeypatch.setattr(media, "MOUNT_SECONDS", patience)
    sim = fleet.add(mount_seconds=600)
    machine = reach(sim)
    for _ in range(2):
        with pytest.raises(Passing, match="does not show"):
            await insert(machine)
    assert len(sim.writes) == inserts


async def test_slow_mount_that_has_shown_is_not_awaited_again(fleet, reach):
    sim = fleet.add(mount_seconds=0.5)
    machine = reach(sim)
    with suppress(Passing):
        await insert(machine)
    await eventually(lambda: sim.media)
    assert (await machine.slots())[0].image == ISO
    sim.media.clear()
    sim.quirks.mount_seconds = 0
    await insert(machine)


async def test_media_by_patch_takes_an_ext_slot(fleet, dump, reach):
    sim = fleet.add(dump("lenovo-sr670v2-xcc"))
    sim.edit("/redfish/v1/Systems/1/VirtualMedia")["Members"].reverse()
    await insert(reach(sim))
    assert sim.media == {"EXT4": ISO}


@pytest.mark.parametrize("status", [400, 409, 500])
async def test_failed_eject_is_seen_and_an_empty_slot_is_success(fleet, reach, status):
    sim = fleet.add(eject_needs_body=True, eject_empty_fails=True)
    machine = reach(sim)
    path = await insert(machine)
    sim.fail("POST", "Eject", status)
    with pytest.raises((Passing, Standing), match=str(status)):
        await machine.eject(path)
    await machine.eject(path)
    await machine.eject(path)
    assert not sim.media and not sim.resets


async def test_image_that_the_bmc_shows_abbreviated_counts_as_inserted(fleet, reach):
    sim = fleet.add()
    machine = reach(sim)
    await insert(machine, f"{ISO}?signature=1")
    sim.media = dict.fromkeys(sim.media, ISO)
    assert (await machine.slots())[0].image == f"{ISO}?signature=1"
