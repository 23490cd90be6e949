import pytest

from metalshard.crds.deployment import RootDeviceHints as Hints
from metalshard.crds.deployment import SoftwareRaidVolume as Volume
from metalshard.worker.agent import disks
from metalshard.worker.agent.disks import GIB
from metalshard.worker.agent.inventory import BlockDevice
from metalshard.worker.faults import Standing

BY_PATH = "/dev/disk/by-path/pci-0000:00:04.0-scsi-0:0:0:0"
DISKS = (
    BlockDevice("/dev/sda", 900 * GIB, True, "Big Spinner", "ACME", "S1", "0xA", "0xAE", "0xE", "0:0:0:0"),
    BlockDevice("/dev/sdb", 200 * GIB, False, "Fast Flash", "Other", "S12", hctl="0:2:0:0", by_path=BY_PATH),
    BlockDevice("/dev/sdc", 2 * GIB, wwn="0x61f2", wwn_vendor_extension="0xf2"),
    BlockDevice("/dev/nvme0n1", 200 * GIB, False, "Fast Flash 2", serial="N1"),
)
ROOTS = {
    "kernel name": (Hints(device_name="/dev/sdb"), "/dev/sdb"),
    "by-path link": (Hints(device_name=BY_PATH), "/dev/sdb"),
    "SCSI address": (Hints(hctl="0:2:0:0"), "/dev/sdb"),
    "part of the model, first match": (Hints(model="fast fl"), "/dev/sdb"),
    "part of the vendor": (Hints(vendor="cm"), "/dev/sda"),
    "whole serial, in any case": (Hints(serial_number="s12"), "/dev/sdb"),
    "WWN": (Hints(wwn="0xa"), "/dev/sda"),
    "WWN as the inventory has it": (Hints(wwn="0x61f2"), "/dev/sdc"),
    "WWN without its extension": (Hints(wwn="0x61"), "/dev/sdc"),
    "WWN with extension": (Hints(wwn_with_extension="0xae"), "/dev/sda"),
    "vendor extension": (Hints(wwn_vendor_extension="0xe"), "/dev/sda"),
    "least size, inclusive": (Hints(min_size_gigabytes=900), "/dev/sda"),
    "not rotational": (Hints(rotational=False), "/dev/sdb"),
    "all hints hold": (Hints(model="Flash", serial_number="N1"), "/dev/nvme0n1"),
    "none: smallest of 4 GiB or more": (Hints(), "/dev/nvme0n1"),
}
UNMATCHED = {
    "part of a serial": Hints(serial_number="S"),
    "part of a WWN": Hints(wwn="0x6"),
    "blank WWN": Hints(wwn=" "),
    "one hint of two": Hints(device_name="/dev/sda", rotational=False),
    "too large": Hints(min_size_gigabytes=901),
    "blank serial": Hints(serial_number=" "),
    "blank model": Hints(model=" "),
    "the agent's operators": Hints(serial_number="<or> S1 <or> S12"),
}


@pytest.mark.parametrize(("hints", "name"), ROOTS.values(), ids=ROOTS)
def test_root_disk(hints, name):
    assert disks.root_disk(hints, DISKS) == name


@pytest.mark.parametrize("hints", UNMATCHED.values(), ids=UNMATCHED)
def test_a_hint_with_no_match_is_an_error_that_lists_the_disks(hints):
    with pytest.raises(Standing, match=r"No disk matches .*/dev/sda \(900 GiB, serial S1\)"):
        disks.root_disk(hints, DISKS)


def test_a_spared_disk_is_never_the_root():
    assert disks.root_disk(Hints(), DISKS, spared=["/dev/nvme0n1"]) == "/dev/sdb"
    with pytest.raises(Standing, match="spare-disks"):
        disks.root_disk(Hints(device_name="/dev/sda"), DISKS, spared=["/dev/sda"])


def test_a_spare_hint_spares_every_disk_that_it_matches():
    hints = disks.spare_hints('[{"model": "flash"}, {"serialNumber": "S1"}]')
    assert disks.spared_disks(hints, DISKS) == ("/dev/sda", "/dev/sdb", "/dev/nvme0n1")


def test_a_disk_is_spared_through_all_its_paths():
    units = {"a": ("0x1", "S"), "b": ("0x1", "S"), "c": ("0x2", "S"), "d": (None, "T"), "e": (None, "T")}
    found = [BlockDevice(f"/dev/sd{name}", GIB, wwn=wwn, serial=serial) for name, (wwn, serial) in units.items()]
    hints = [Hints(device_name="/dev/sda"), Hints(device_name="/dev/sdd")]
    assert disks.spared_disks(hints, found) == ("/dev/sda", "/dev/sdb", "/dev/sdd")


@pytest.mark.parametrize(
    "annotation",
    ["", "sdb", "{}", "[{}]", '[{"serial": "S1"}]', '[{"model": 3}]', '[{"serialNumber": "S2"}]', "[" * 10_000],
    ids=lambda text: text[:30],
)
def test_a_doubtful_spare_annotation_stops_the_cleaning(annotation):
    with pytest.raises(Standing, match="spare-disks"):
        disks.spared_disks(disks.spare_hints(annotation), DISKS)


def test_array_members_are_distinct_and_not_spared():
    flash = Volume(level="1", physical_disks=(Hints(model="flash"),) * 2)
    assert disks.members(flash, DISKS, ()) == ("/dev/sdb", "/dev/nvme0n1")
    with_array = (*DISKS, BlockDevice("/dev/md0"))
    assert disks.members(Volume(level="1"), with_array, ("/dev/sda", "/dev/sdc")) == ("/dev/sdb", "/dev/nvme0n1")
    with pytest.raises(Standing, match="No free disk"):
        disks.members(flash, DISKS, ("/dev/sdb",))
    with pytest.raises(Standing, match="two disks"):
        disks.members(Volume(level="1"), DISKS[:1], ())


@pytest.mark.parametrize("volumes", [[Volume(level="0")], [Volume(level="1"), Volume(level="0")]])
def test_layouts_that_the_agent_refuses_after_deleting_are_refused_before(volumes):
    with pytest.raises(Standing, match="software RAID volume"):
        disks.check_volumes(volumes)


@pytest.mark.parametrize(
    ("sizes", "numbers", "root"),
    [((50, 0), (0, 1), 0), ((0, 200), (0, 1), 1), ((0, 200), (0, 127), 127), ((50, 0), (1, 127), 127), ((0,), (0,), 0)],
)
def test_the_volume_that_takes_all_the_space_is_numbered_last(sizes, numbers, root):
    volumes = [Volume(level="1", size_gibibytes=size) for size in sizes]
    assert disks.root_array(volumes, [BlockDevice(f"/dev/md{number}", GIB) for number in numbers]) == f"/dev/md{root}"


def test_the_root_array_is_found_after_the_kernel_has_renumbered_them():
    volumes = [Volume(level="1", size_gibibytes=50), Volume(level="0")]
    found = [BlockDevice("/dev/md126", 700 * GIB), BlockDevice("/dev/md127", 50 * GIB - (551 << 20))]
    assert disks.root_array(volumes, found) == "/dev/md127"
    assert disks.root_array(volumes[:1], found[1:]) == "/dev/md127"
    with pytest.raises(Standing, match="1 software RAID arrays, not 2"):
        disks.root_array(volumes, found[:1])
