"""Which host a running index gives a machine to."""

import asyncio
import json

import pytest

from metalshard.crds import names
from metalshard.crds.grant import claim_of
from metalshard.leader.index import resolver
from tests.leader.index.fleet import HOSTS, MAC, PAUSED, address
from tests.support import eventually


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
