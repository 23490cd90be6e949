"""Hardware RAID, from the spec to the controller."""

import pytest

from metalshard.bench.sim.bmc import serve
from metalshard.bench.sim.generic import ref
from metalshard.bench.sim.members import add_member, members
from metalshard.bench.sim.messages import Raw
from metalshard.bench.sim.routes.storage import add_controller
from tests.operator.site import Site

GIB = 1 << 30
DRIVES = [("SSD", 100 * GIB)] * 2 + [("HDD", 900 * GIB)] * 4
MIRROR = {"level": "1", "name": "root", "rotational": False}
PARITY = {"level": "5", "sizeGibibytes": 1000, "numberOfPhysicalDisks": 4}


def raid(*volumes):
    return {"hardwareRAIDVolumes": list(volumes)}


def fitted(site, old="RAID1", staged=False):
    """Return a machine with a volume on its two SSDs, and the path of its volumes."""
    machine = site.fleet.add()
    path = add_controller(machine, "RAID.1", DRIVES, staged=staged)
    drives = [ref(path.replace("Volumes", f"Drives/Disk.{bay}")) for bay in (0, 1)]
    add_member(machine, path, "Volume.v1_6_2", RAIDType=old, CapacityBytes=99 * GIB, Links={"Drives": drives})
    return machine, path


def levels(machine, path):
    return [(each["RAIDType"], len(each["Links"]["Drives"])) for each in members(machine, path)]


def changes(machine):
    return [write.effect.removeprefix("stage ") for write in machine.writes if "Volume" in write.operation]


def built(host, spec):
    return host.until(lambda: host.status["provisioning"]["raid"] == spec).reaches("available")


@pytest.mark.parametrize("stays_on", [False, True], ids=["may go off", "disablePowerOff"])
@pytest.mark.parametrize("staged", [False, True], ids=["immediate", "staged"])
def test_rebuilds_without_starting_the_old_system(site, staged, stays_on):
    machine, path = fitted(site, "RAID0", staged)
    spec = raid(MIRROR, PARITY)
    built(site.add(machine, raid=spec, online=stays_on, disablePowerOff=stays_on), spec)
    assert changes(machine) == ["delete volume", "create RAID1", "create RAID5"]
    assert levels(machine, path) == [("RAID1", 2), ("RAID5", 4)]
    assert (members(machine, path)[0]["Name"], members(machine, path)[1]["CapacityBytes"]) == ("root", 1000 * GIB)
    assert [boot.medium for boot in machine.boots] == ["setup"] * (3 + stays_on if staged else 1)
    assert machine.boot["BootSourceOverrideEnabled"] == "Disabled"
    assert ("ForceOff" in machine.resets, machine.power) == ((False, "On") if stays_on else (True, "Off"))


def test_staged_controllers_share_a_start(site):
    machine = site.fleet.add()
    for name in ("A", "B"):
        add_controller(machine, name, DRIVES[:2], staged=True)
    spec = raid({"level": "1"}, {"level": "1"})
    built(site.add(machine, raid=spec), spec)
    assert (changes(machine), len(machine.boots)) == (["create RAID1"] * 2, 1)


def test_a_matching_array_is_kept_and_an_empty_list_deletes_it(site):
    machine, path = fitted(site)
    host = built(site.add(machine, raid=raid(MIRROR)), raid(MIRROR))
    assert not machine.writes
    built(host.edit(raid=raid(MIRROR, PARITY)), raid(MIRROR, PARITY))
    assert changes(machine) == ["create RAID5"]
    built(host.edit(raid=raid()), raid())
    assert not levels(machine, path)


def test_a_layout_that_does_not_fit_changes_nothing(site):
    machine, _ = fitted(site, "RAID0")
    host = site.add(machine, raid=raid(MIRROR, {"level": "6+0"})).fails("preparation error", "volume 1 needs 8")
    assert not machine.writes
    host.edit(raid=None).reaches("available")
    assert not machine.writes


def test_a_list_that_may_hide_a_volume_changes_nothing(site):
    machine, path = fitted(site)
    machine.edit(path)["Members"] = []
    host = site.add(machine, raid=raid(MIRROR)).fails("preparation error", "fewer members")
    assert not host.machine.writes


def test_a_bmc_without_raid_says_so(site):
    host = site.add(raid=raid(MIRROR)).fails("preparation error", "no RAID controller")
    assert not host.machine.writes


@pytest.mark.parametrize("spec", [None, raid(PARITY) | {"softwareRAIDVolumes": []}], ids=["none", "software"])
def test_storage_is_not_read_unless_hardware_raid_is_asked_for(site, spec):
    machine, _ = fitted(site)
    site.available(machine, raid=spec).polled()
    assert not [request for request in machine.requests if "Storage" in request.path]


def test_a_deployed_host_waits_until_it_is_released(site):
    machine, _ = fitted(site)
    host = site.provisioned(machine).edit(raid=raid()).polled(3)
    assert (host.state, changes(machine)) == ("provisioned", [])
    built(host.edit(image=None), raid())
    assert changes(machine) == ["delete volume"]


def test_a_change_whose_answer_is_lost_is_not_sent_again(site):
    machine, _ = fitted(site, "RAID0", staged=True)

    def cut(request):
        if request.method != "GET" and "Volumes" in request.path:
            serve(request)
            return Raw()
        return None

    machine.interceptors.append(cut)
    built(site.add(machine, raid=raid(MIRROR)), raid(MIRROR))
    assert changes(machine) == ["delete volume", "create RAID1"]


def test_a_deleted_host_leaves_no_staged_change_behind(site):
    machine, path = fitted(site, "RAID0", staged=True)
    machine.fail("POST", "Reset", 503, "IDRAC.2.8.SYS518", times=float("inf"))
    host = site.add(machine, raid=raid(MIRROR)).until(lambda: changes(machine)).delete()
    machine.interceptors.clear()
    host.gone()
    assert (changes(machine), levels(machine, path)) == (["delete volume"], [])
    assert (machine.power, machine.boot["BootSourceOverrideEnabled"]) == ("Off", "Disabled")


def test_a_change_outlives_its_worker(cluster, tmp_path):
    with Site.open(cluster, tmp_path, "--lease-seconds", "3") as site:
        machine, _ = fitted(site, "RAID0", staged=True)

        def die(request):
            if request.method == "DELETE" and "Volumes" in request.path and len(site.operators) == 1:
                site.operators[0].kill()

        machine.interceptors.append(die)
        host = site.add(machine, raid=raid(MIRROR)).until(lambda: changes(machine))
        site.start("--lease-seconds", "3")
        built(host, raid(MIRROR))
        assert changes(machine) == ["delete volume", "create RAID1"]


@pytest.mark.parametrize("name", ["hpe-dl385-gen10plus-ilo5", "hpe-dl380a-gen11-ilo6"])
def test_recorded_controllers(site, dump, name):
    machine = site.fleet.add(dump(name))
    host = built(site.add(machine, raid=raid({"level": "1"}), online=True), raid({"level": "1"}))
    assert not machine.writes
    stripe = raid({"level": "0", "numberOfPhysicalDisks": 2, "name": "scratch"})
    built(host.edit(raid=stripe), stripe)
    assert changes(machine) == ["delete volume", "create RAID0"]
    assert [write.body["DisplayName"] for write in machine.writes if "RAIDType" in write.body] == ["scratch"]


def test_bare_disks_that_are_listed_as_volumes_are_left_alone(site, dump):
    machine = site.fleet.add(dump("dell-r750-idrac9"))
    built(site.add(machine, raid=raid(), online=True), raid())
    assert not machine.writes


def test_a_host_that_spares_disks_keeps_its_volumes(site):
    machine, _ = fitted(site, "RAID0")
    spare = {"annotations": {"metalshard.io/spare-disks": '[{"rotational": false}]'}}
    site.add(machine, raid=raid(MIRROR), metadata=spare).fails("preparation error", "spare-disks")
    assert machine.writes == []
