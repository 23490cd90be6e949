"""How a running index holds and lets go of Secrets and companions."""

from metalshard.crds import names
from metalshard.leader.index import secrets
from tests.leader.index.fleet import HELD, SECRETS, SHARED, WATCHED, address
from tests.support import eventually


async def test_a_shared_secret_has_no_host_owner_and_is_held_until_its_last_user_goes(fleet):
    fleet.lead()
    fleet.add_secret("s", ownerReferences=[{"apiVersion": "v1", "kind": "ConfigMap", "name": "vault", "uid": "1"}])
    fleet.add("a", address(1), credentials="s")
    await eventually(lambda: fleet.custody("s") == (WATCHED, HELD, ["vault", "a"]))
    fleet.add("b", address(2), credentials="s")
    await eventually(lambda: fleet.custody("s") == (SHARED, HELD, ["vault"]))
    fleet.remove("a")
    await fleet.caught_up()
    assert fleet.custody("s") == (SHARED, HELD, ["vault"])

    await fleet.resign()
    fleet.remove("b")
    fleet.lead()
    await eventually(lambda: fleet.custody("s") == (SHARED, [], ["vault"]))


async def test_secrets_follow_the_spec_even_when_they_come_late(fleet, monkeypatch):
    monkeypatch.setattr(secrets, "MISSING_SECONDS", 0.1)
    fleet.lead()
    fleet.add("a", address(1), preprovisioningNetworkDataName="net")
    await fleet.verdicts(a="granted")
    for name in ("a-bmc", "net", "next"):
        fleet.add_secret(name)
    await eventually(
        lambda: (fleet.custody("a-bmc"), fleet.custody("net")) == ((WATCHED, HELD, ["a"]), (WATCHED, HELD, []))
    )

    fleet.edit("a", spec={"bmc": {"credentialsName": "next"}})
    await eventually(
        lambda: (fleet.custody("a-bmc"), fleet.custody("next")) == ((WATCHED, [], []), (WATCHED, HELD, ["a"]))
    )
    fleet.remove("a")
    await eventually(lambda: (fleet.custody("next"), fleet.custody("net")) == ((WATCHED, [], ["a"]), (WATCHED, [], [])))


async def test_a_secret_that_fails_or_is_being_deleted_holds_up_no_stamp(fleet):
    fleet.add_secret("a-bmc", finalizers=["example.com/other"])
    fleet.api.delete(fleet.path(SECRETS, "a-bmc"))
    fleet.add("a", address(1))
    fleet.failing.add(SECRETS)
    fleet.lead()
    await fleet.verdicts(a="granted")
    fleet.failing.clear()
    await eventually(lambda: fleet.custody("a-bmc") == (WATCHED, ["example.com/other"], []))


async def test_companions_follow_their_host(fleet):
    fleet.lead()
    fleet.add_companion("HostUpdatePolicy", "hostupdatepolicies", "a", {})
    fleet.add_companion("HardwareData", "hardwaredata", "a", {})
    subscription = {"hostName": "a", "destination": "https://localhost/events"}
    fleet.add_companion("BMCEventSubscription", "bmceventsubscriptions", "alerts", subscription)
    await eventually(lambda: fleet.get("alerts", "bmceventsubscriptions")["status"]["error"] == "host not found")

    def buckets():
        companions = (("a", "hostupdatepolicies"), ("a", "hardwaredata"), ("alerts", "bmceventsubscriptions"))
        return {fleet.meta(*companion)["labels"][names.BUCKET_LABEL] for companion in companions}

    fleet.add("a", address(1))
    await eventually(lambda: buckets() == {fleet.meta("a")["labels"][names.BUCKET_LABEL]})
    await eventually(lambda: not fleet.get("alerts", "bmceventsubscriptions")["status"].get("error"))
    assert [owner["uid"] for owner in fleet.meta("a", "hostupdatepolicies")["ownerReferences"]] == [
        fleet.meta("a")["uid"]
    ]
    assert "ownerReferences" not in fleet.meta("a", "hardwaredata")
    assert fleet.writes.count(("hostupdatepolicies", "a")) == 1
    fleet.edit("a", metadata={"labels": {names.BUCKET_LABEL: "255"}})
    await eventually(lambda: buckets() == {"255"})


async def test_a_deleted_companion_is_let_go_only_once_its_host_is_gone(fleet):
    fleet.lead()
    fleet.add("a")
    finalizers = [names.DATA_IMAGE_FINALIZER, "example.com/other"]
    fleet.add_companion("DataImage", "dataimages", "a", {"url": "http://localhost/a.iso"}, finalizers=finalizers)
    fleet.api.delete(fleet.path("dataimages", "a"))
    await eventually(lambda: fleet.meta("a", "dataimages")["labels"])
    assert fleet.meta("a", "dataimages")["finalizers"] == finalizers
    fleet.remove("a")
    await eventually(lambda: fleet.meta("a", "dataimages")["finalizers"] == ["example.com/other"])
