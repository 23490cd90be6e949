"""Every recorded machine, through inventory, boot and media."""

import json
from collections import Counter
from contextlib import nullcontext

import jsonschema
import msgspec
import pytest
import yaml

from metalshard.worker.faults import Unsupported
from metalshard.worker.machine import Boot, BootTarget, Reset

NAMES = """dell-r750-idrac9 dmtf-rackmount1 gigabyte-h262-megarac hpe-dl380a-gen11-ilo6 hpe-dl385-gen10plus-ilo5
lenovo-sr670v2-xcc nvidia-dgx-h100-ami nvidia-gb200-openbmc openbmc-stock supermicro-sys821ge-x13 supermicro-x10sdv"""
ISO = "http://images.test/live.iso"

pytestmark = pytest.mark.parametrize("name", NAMES.split())


@pytest.fixture
def expected(shared, name):
    return json.loads((shared / "redfish-dumps" / "expected.json").read_text())[f"{name}.json.gz"]


@pytest.fixture(scope="module")
def hardware_schema(shared):
    crd = yaml.safe_load((shared / "metal3-crds" / "metal3.io_hardwaredata.yaml").read_text())
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]["hardware"]


@pytest.mark.parametrize("quirks", [{}, {"expand": "off"}], ids=["as recorded", "unexpanded"])
async def test_inventory(fleet, dump, reach, name, expected, hardware_schema, quirks):
    machine = reach(fleet.add(dump(name), **quirks), path="")
    hardware = await machine.inventory()
    found = {
        "system_path": machine.path.rstrip("/"),
        "power_state": (await machine.system()).power.value,
        "manufacturer": hardware.system_vendor.manufacturer or None,
        "model": hardware.system_vendor.product_name or None,
        "serial": hardware.system_vendor.serial_number or None,
        "ram_mib": hardware.ram_mebibytes or None,
        "cpu_count": hardware.cpu.count or None,
        "arch": hardware.cpu.arch or None,
        "nic_macs": sorted({nic.mac for nic in hardware.nics}),
    }
    assert found == {key: expected[key] for key in found}
    assert Counter((disk.size_bytes, disk.type, disk.model) for disk in hardware.storage) == Counter(
        (disk["size_bytes"], disk["type"], disk["model"]) for disk in expected["disks"]
    )
    jsonschema.validate(json.loads(msgspec.json.encode(hardware)), hardware_schema)


async def test_media_boots_and_is_ejected(fleet, dump, reach, name, expected):
    sim = fleet.add(dump(name))
    machine = reach(sim)
    slots = await machine.slots()
    assert (slots[0].path if slots else None) == expected["virtual_cd_path"]
    assert len({slot.path.rpartition("/")[2] for slot in slots}) == len(slots)
    if not slots:
        return
    await machine.reset(Reset.HARD_OFF)
    await machine.insert(slots[0].path, ISO)
    await machine.set_boot(Boot(BootTarget.CD, persistent=True, uefi=True))
    assert (await machine.boot()).target is BootTarget.CD
    await machine.reset(Reset.ON)
    assert (sim.booted.medium, sim.booted.url, sim.booted.uefi) == ("cd", ISO, True)
    await machine.reset(Reset.HARD_OFF)
    await machine.eject(slots[0].path)
    assert ISO not in sim.media.values()


async def test_override_is_set_and_cleared(fleet, dump, reach, name):
    sim = fleet.add(dump(name))
    machine = reach(sim)
    for target, medium in ((BootTarget.NETWORK, "network"), (BootTarget.NONE, "disk")):
        await machine.set_boot(Boot(target, persistent=True))
        assert (await machine.boot()).target is target
        await machine.reset(Reset.HARD_RESTART)
        assert sim.booted.medium == medium


async def test_secure_boot(fleet, dump, reach, name):
    sim = fleet.add(dump(name))
    machine = reach(sim)
    await machine.set_boot(Boot(BootTarget.NONE, uefi=True))
    if name in ("openbmc-stock", "supermicro-x10sdv"):
        with pytest.raises(Unsupported):
            await machine.set_secure_boot(True)
    else:
        await machine.set_secure_boot(True)
        assert sim.secure_boot


async def test_a_poll_tells_whether_http_boot_is_lacking(fleet, dump, reach, name):
    machine = reach(fleet.add(dump(name)))
    lacking = (await machine.system()).lacks_http_boot
    with pytest.raises(Unsupported) if lacking else nullcontext():
        await machine.set_boot(Boot(BootTarget.HTTP, http_url=ISO))
