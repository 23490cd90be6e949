"""What a running index writes on a new host, and that it writes no more."""

from metalshard.crds import names
from metalshard.crds.buckets import bucket_of
from metalshard.crds.grant import claim_of
from metalshard.crds.meta import Key
from tests.leader.index.fleet import HELD, HOSTS, MAC, PAUSED, SECRETS, SHARED, WATCHED, address
from tests.support import eventually


async def test_a_new_host_costs_a_write_to_its_secret_and_then_one_to_itself(fleet):
    fleet.lead()
    fleet.add_secret("a-bmc")
    uid = fleet.add("a", address(1), MAC)["metadata"]["uid"]
    await fleet.verdicts(a="granted")
    await fleet.caught_up()

    assert fleet.writes == [(SECRETS, "a-bmc"), (HOSTS, "a")]
    assert fleet.grant("a") == {"v": 1, "uid": uid, "claim": claim_of(address(1), MAC), "verdict": "granted"}
    assert fleet.meta("a")["labels"] == {names.BUCKET_LABEL: str(bucket_of(Key(fleet.namespace, "a"), address(1)))}
    assert fleet.meta("a")["finalizers"] == [names.HOST_FINALIZER]
    assert fleet.custody("a-bmc") == (WATCHED, HELD, ["a"])
    assert "controller" not in fleet.meta("a-bmc", SECRETS)["ownerReferences"][0]


async def test_odd_hosts_are_stamped_too(fleet):
    fleet.add_secret("paused-bmc")
    fleet.add("paused", address(1), metadata=PAUSED)
    fleet.add("moving", metadata={"annotations": {names.DELETE_FOR_MOVE: ""}})
    fleet.add("deleted", metadata={"finalizers": ["example.com/other"]})
    fleet.api.delete(fleet.path(HOSTS, "deleted"))
    junk = {"annotations": {names.GRANT: "[" * 50_000, names.RECORD: "{"}, "labels": {names.BUCKET_LABEL: "007"}}
    fleet.add("junk", address(2), credentials="../no such name", metadata=junk)
    fleet.add("misplaced", metadata={"labels": {names.BUCKET_LABEL: "7"}})
    fleet.lead()
    await eventually(lambda: len(fleet.writes) == 5)

    await fleet.verdicts(paused="granted", moving="granted", deleted="granted", junk="granted", misplaced="granted")
    assert [fleet.meta(name).get("finalizers") for name in ("paused", "moving")] == [None, None]
    assert fleet.meta("deleted")["finalizers"] == ["example.com/other"]
    assert fleet.meta("junk")["labels"][names.BUCKET_LABEL] != "007"
    assert fleet.meta("misplaced")["labels"][names.BUCKET_LABEL] == "7"
    assert fleet.custody("paused-bmc") == (set(), [], [])


async def test_a_new_leader_writes_nothing_to_a_settled_fleet(fleet):
    fleet.lead()
    for name in ("shared", "c-bmc"):
        fleet.add_secret(name)
    fleet.add("a", address(1), credentials="shared")
    await fleet.verdicts(a="granted")
    fleet.register("a")
    fleet.add("b", address(1), credentials="shared")
    fleet.add("c", address(1, "localhost"))
    fleet.add_companion("HostUpdatePolicy", "hostupdatepolicies", "a", {})
    await fleet.verdicts(b="refused", c="contested")
    await eventually(lambda: fleet.meta("a", "hostupdatepolicies")["labels"] and fleet.custody("shared")[0] == SHARED)

    await fleet.resign()
    fleet.writes.clear()
    fleet.lead()
    fleet.add_companion("HostUpdatePolicy", "hostupdatepolicies", "c", {})
    await eventually(lambda: fleet.writes)
    await fleet.caught_up()
    assert fleet.writes == [("hostupdatepolicies", "c")]
