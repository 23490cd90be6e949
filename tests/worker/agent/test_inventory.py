import msgspec
from hypothesis import given
from hypothesis import strategies as st

from metalshard.crds.hardware import DiskType, Lldp, Vlan
from metalshard.worker.agent.inventory import BlockDevice, Interface, Inventory, Processor, hardware_of, neighbour_of
from metalshard.worker.agent.values import Neighbour

FRAME = [
    (1, "04" + "aabbccddeeff"),
    (2, "05" + b"Ethernet1/7".hex()),
    (5, b"leaf-3".hex()),
    (127, "0080c201" + "0064"),
    (127, "0080c203" + "00c8" + "07" + b"storage".hex()),
]


def test_a_real_inventory(shared):
    sample = msgspec.json.decode((shared / "agent-inventory-sample.json").read_bytes())["inventory"]
    hardware = hardware_of(msgspec.convert(sample, Inventory), {}, "52:54:00:12:34:56")
    assert [(nic.name, nic.model, nic.ip, nic.pxe) for nic in hardware.nics] == [
        ("eth0", "0x1af4 0x0001", "192.0.2.10", True),
        ("eth0", "0x1af4 0x0001", "fe80::5054:ff:fe12:3456%eth0", True),
    ]
    first, second = hardware.storage
    assert first.alternate_names == ("/dev/sda", first.name)
    assert first.name == "/dev/disk/by-path/pci-0000:00:03.0-scsi-0:0:0:0"
    assert (first.type, second.type, second.serial_number) == (DiskType.HDD, DiskType.SSD, "DISK1")
    assert (hardware.ram_mebibytes, hardware.hostname, hardware.firmware.bios.date) == (1536, "ipa", "02/06/2015")
    assert list(hardware.cpu.flags) == sorted(sample["cpu"]["flags"])


def test_sparse_inventory():
    inventory = Inventory(
        interfaces=(Interface("ib0", "80:00:02:08:fe:80:00:00", speed_mbps=2500),),
        disks=(BlockDevice("/dev/nvme0n1"),),
        cpu=Processor(frequency="2399.6000"),
    )
    hardware = hardware_of(inventory, {"ib0": neighbour_of(FRAME)}, "")
    (nic,), (disk,) = hardware.nics, hardware.storage
    assert (nic.mac, nic.ip, nic.speed_gbps, nic.pxe, nic.vlan_id) == ("", "", 2, False, 100)
    assert (disk.name, disk.type, hardware.cpu.clock_megahertz) == ("/dev/nvme0n1", DiskType.NVME, 2400)


def test_lldp():
    assert neighbour_of(FRAME) == Neighbour(
        lldp=Lldp(switch_id="aa:bb:cc:dd:ee:ff", port_id="Ethernet1/7", switch_system_name="leaf-3"),
        vlan_id=100,
        vlans=(Vlan(id=200, name="storage"),),
    )


@given(st.lists(st.tuples(st.sampled_from([1, 2, 5, 127]), st.sampled_from(["", "0080c201", "0080c203"]), st.binary())))
def test_any_frame_gives_a_neighbour_that_the_schema_takes(parts):
    neighbour = neighbour_of([(kind, prefix + value.hex()) for kind, prefix, value in parts])
    assert msgspec.json.decode(msgspec.json.encode(neighbour), type=Neighbour) == neighbour
    assert 0 <= neighbour.vlan_id <= 4094
