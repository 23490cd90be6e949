from metalshard.crds.address import parse_address
from metalshard.worker.machine import Access, Boot, BootTarget, Power, Reset, SecureBoot
from tests.support import eventually
from tests.worker.redfish.emulator import sushy_tools  # noqa: F401


async def test_sushy_tools_is_driven_through_media_boot_and_power(sushy_tools, pool):  # noqa: F811
    machine = pool.machine(Access(parse_address(sushy_tools.address), "admin", "password"))
    assert (await machine.system()).power is Power.OFF
    assert [nic.mac for nic in (await machine.inventory()).nics] == [sushy_tools.mac]

    slot = (await machine.slots())[0]
    await machine.insert(slot.path, sushy_tools.iso_url)
    assert (await machine.slots())[0].image == sushy_tools.iso_url
    await machine.set_boot(Boot(BootTarget.CD, persistent=True, uefi=True))
    assert await machine.boot() == Boot(BootTarget.CD, persistent=True, uefi=True)
    await machine.set_secure_boot(True)
    assert await machine.secure_boot() == SecureBoot(supported=True, enabled=True)

    async def on():
        return (await machine.system()).power is Power.ON

    await machine.reset(Reset.ON)
    await eventually(on)

    await machine.eject(slot.path)
    assert (await machine.slots())[0].image == ""
    await machine.set_boot(Boot(BootTarget.NONE))
    assert (await machine.boot()).target is BootTarget.DISK
