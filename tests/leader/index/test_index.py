"""The index against a real API server. The tests play the workers' part."""

import asyncio
import contextlib
import json
import time
import uuid

import pytest
from prometheus_client import REGISTRY

from metalshard.crds import names
from metalshard.crds.buckets import bucket_of
from metalshard.crds.fingerprint import fingerprint
from metalshard.crds.grant import claim_of
from metalshard.crds.meta import Key
from metalshard.kube.config import connect
from metalshard.kube.errors import Unavailable
from metalshard.leader.index import resolver, run_index, secrets, warden
from metalshard.settings.fleet import FleetSettings
from metalshard.settings.operator import Settings
from tests.support import eventually, host, path, secret

HOSTS, SECRETS = "baremetalhosts", "secrets"
MAC = "02:00:00:00:00:0a"
PAUSED = {"annotations": {names.PAUSED: ""}}


def address(system, bmc="127.0.0.1"):
    return f"redfish-virtualmedia://{bmc}/redfish/v1/Systems/{system}"


class Fleet:
    def __init__(self, api, namespace, client):
        self.api, self.namespace, self.client = api, namespace, client
        self.leaders, self.writes, self.failing = [], [], set()
        patch = client.patch

        async def recorded(resource, key, *args, **options):
            if resource.plural in self.failing:
                raise Unavailable("down for the test")
            reply = await patch(resource, key, *args, **options)
            self.writes.append((resource.plural, key.name))
            return reply

        client.patch = recorded

    def lead(self, lookup=resolver.system_lookup, **limits):
        settings = Settings(namespaces=(self.namespace,), fleet=FleetSettings(**limits))
        self.leaders.append(asyncio.create_task(run_index(self.client, settings, self.namespace, lookup)))

    async def resign(self):
        while self.leaders:
            leader = self.leaders.pop()
            leader.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await leader

    def path(self, plural, name=""):
        return path(plural, self.namespace, name)

    def add(self, name, address="", mac="", credentials=None, **options):
        options |= {"bmc": {"credentialsName": credentials}} if credentials else {}
        return self.api.create(self.path(HOSTS), host(name, address, mac, **options))

    def add_secret(self, name, **metadata):
        self.api.create(self.path(SECRETS), secret(name) | {"metadata": {"name": name, **metadata}})

    def add_companion(self, kind, plural, name, spec, **metadata):
        body = {"apiVersion": "metal3.io/v1alpha1", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}
        self.api.create(self.path(plural), body)

    def get(self, name, plural=HOSTS):
        return self.api.get(self.path(plural, name))

    def meta(self, name, plural=HOSTS):
        return self.get(name, plural)["metadata"]

    def edit(self, name, **patch):
        self.api.patch(self.path(HOSTS, name), patch)

    def annotate(self, name, annotation, value):
        self.edit(name, metadata={"annotations": {annotation: value and json.dumps(value)}})

    def remove(self, name):
        self.api.delete(self.path(HOSTS, name))
        if self.api.find(self.path(HOSTS, name)):
            self.edit(name, metadata={"finalizers": None})

    def register(self, name, machine="machine"):
        status = {
            "goodCredentials": {"credentials": {"name": "s", "namespace": self.namespace}, "credentialsVersion": "1"},
            "provisioning": {"ID": fingerprint(machine, "", "/1", ""), "state": "available"},
            "errorCount": 0,
            "errorMessage": "",
            "operationalStatus": "OK",
            "poweredOn": False,
        }
        self.api.patch(self.path(HOSTS, name) + "/status", {"status": status})

    def ask(self, name, permit):
        self.register(name, machine=name)
        request = permit and {"permit": permit, "id": f"{name}-{permit}"}
        self.annotate(name, names.RECORD, {"v": 1, "uid": self.meta(name)["uid"], "request": request})

    def grant(self, name):
        return json.loads(self.meta(name)["annotations"][names.GRANT])

    def custody(self, name):
        meta = self.meta(name, SECRETS)
        owners = [owner["name"] for owner in meta.get("ownerReferences", ())]
        return set(meta.get("labels", ())), meta.get("finalizers", []), owners

    async def verdicts(self, **expected):
        def check():
            assert {name: self.grant(name)["verdict"] for name in expected} == expected
            return True

        await eventually(check)

    async def answered(self, field, *hosts):
        await eventually(lambda: all(self.grant(name)[field] for name in hosts))

    async def caught_up(self):
        """Return once the leader has dealt with a host that came after all that went before."""
        name = f"marker-{uuid.uuid4()}"
        self.add(name)
        await eventually(lambda: (HOSTS, name) in self.writes)
        self.writes.remove((HOSTS, name))


@pytest.fixture
async def fleet(api, namespace, kubeconfig):
    async with connect(str(kubeconfig)) as client:
        fleet = Fleet(api, namespace, client)
        yield fleet
        await fleet.resign()


WATCHED, SHARED, HELD = {names.SECRET_LABEL}, {names.SECRET_LABEL, names.MOVE_LABEL}, [names.SECRET_FINALIZER]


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


async def test_a_machine_goes_to_the_first_host_that_logs_in_and_then_to_the_next(fleet):
    fleet.lead()
    fleet.add("squatter", address(1))
    await fleet.verdicts(squatter="granted")
    fleet.add("owner", address(1))
    await fleet.verdicts(squatter="granted", owner="contested")
    fleet.register("owner")
    await fleet.verdicts(squatter="refused", owner="granted")
    assert int(fleet.meta("squatter")["resourceVersion"]) < int(fleet.meta("owner")["resourceVersion"])
    assert f"{fleet.namespace}~owner" in fleet.grant("squatter")["reason"]

    fleet.edit("owner", metadata=PAUSED)
    fleet.annotate("owner", names.GRANT, fleet.grant("owner") | {"claim": "garbled"})
    fleet.annotate("squatter", names.GRANT, fleet.grant("squatter") | {"verdict": "granted"})
    await fleet.verdicts(squatter="refused", owner="granted")
    await eventually(lambda: fleet.grant("owner")["claim"] != "garbled")
    assert fleet.get("owner")["status"]["goodCredentials"]

    fleet.remove("owner")
    await fleet.verdicts(squatter="granted")


@pytest.mark.parametrize("leaderless", [False, True])
async def test_edits_take_no_machine_from_its_holder(fleet, leaderless):
    fleet.lead()
    for number, name in enumerate(("moves", "adds-mac", "holder")):
        fleet.add(name, address(number), MAC if name == "holder" else "")
        await fleet.verdicts(**{name: "granted"})
        fleet.register(name, name)
    fleet.annotate("moves", names.DETACHED, {"deleteAction": "delete"})
    fleet.api.patch(fleet.path(HOSTS, "moves") + "/status", {"status": {"operationalStatus": "detached"}})
    if leaderless:
        await fleet.resign()
    fleet.edit("moves", spec={"bmc": {"address": address(2)}})
    fleet.edit("adds-mac", spec={"bootMACAddress": MAC.upper()})
    if leaderless:
        fleet.lead()

    await fleet.verdicts(**{"moves": "refused", "adds-mac": "refused", "holder": "granted"})
    assert "goodCredentials" not in fleet.get("moves")["status"]
    assert "goodCredentials" in fleet.get("adds-mac")["status"]
    assert (
        fleet.grant("adds-mac")["reason"] == f"MAC address {MAC} conflicts with existing node {fleet.namespace}~holder"
    )


async def test_a_moved_host_keeps_its_machine_from_an_older_bare_one(fleet):
    fleet.add("bare", address(1))
    status = json.dumps({"provisioning": {"state": "provisioned"}, "goodCredentials": {}, "lastUpdated": None})
    copied = json.dumps({"v": 1, "uid": "in another cluster", "claim": claim_of(address(1), ""), "verdict": "refused"})
    fleet.add(
        "moved", address(1), metadata={"annotations": {names.PAUSED: "", names.STATUS: status, names.GRANT: copied}}
    )
    fleet.lead()
    await fleet.verdicts(bare="refused", moved="granted")


async def test_aliases_are_told_apart_by_fingerprint_and_dead_names_delay_only_themselves(fleet):
    async def lookup(name):
        if name == "hangs.test":
            await asyncio.Event().wait()
        if name == "fails.test":
            raise OSError("no such name")
        return ["127.0.0.1"]

    fleet.lead(lookup)
    fleet.add("holder", address(1))
    await fleet.verdicts(holder="granted")
    fleet.register("holder")
    for name in ("hangs", "fails", "same", "other"):
        fleet.add(name, address(1, f"{name}.test"))
    await fleet.verdicts(same="contested", other="contested", fails="granted")
    fleet.register("same")
    fleet.register("other", "another machine")
    await fleet.verdicts(holder="granted", same="refused", other="granted", hangs="granted")


async def test_the_system_resolver_finds_localhost():
    assert "127.0.0.1" in await resolver.system_lookup("localhost")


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
