"""What a client that watches would have seen, and what a machine has been through."""

import json
from itertools import groupby

from tests.support import path


def versions(host, since):
    """Return every version of the host after the object `since`, up to the present one."""
    last, seen = host.get()["metadata"]["resourceVersion"], []
    for event in host.api.watch(path("baremetalhosts", host.site.namespace), since["metadata"]["resourceVersion"]):
        if event["object"]["metadata"].get("name") == host.name:
            seen.append(event["object"])
            if seen[-1]["metadata"]["resourceVersion"] == last:
                return seen
    raise AssertionError("the watch ended early")


def states(host, since):
    found = (each["status"]["provisioning"]["state"] for each in versions(host, since) if "status" in each)
    return [state for state, _ in groupby(found)]


def ledger(server):
    """Equal values mean that the machine was not written to, booted or wiped in between."""
    return list(server.machine.writes), list(server.machine.boots), list(server.storage.history)


def as_go_encodes(status):
    """Return the status annotation as a Go client writes it, with its zero values spelled out."""
    history = status.get("operationHistory", {})
    operations = ("register", "inspect", "provision", "deprovision")
    return json.dumps(
        {"goodCredentials": {}, "triedCredentials": {}, "provisioningFailCount": 0}
        | status
        | {
            "provisioning": {"image": {"url": ""}} | status["provisioning"],
            "operationHistory": {name: {"start": None, "end": None} | history.get(name, {}) for name in operations},
        }
    )


def as_new(saved):
    """Return an object as it is created from a copy: with its annotations and finalizers, and no UID or status."""
    kept = ("name", "labels", "annotations", "finalizers")
    metadata = {key: value for key, value in saved["metadata"].items() if key in kept}
    return {key: value for key, value in saved.items() if key != "status"} | {"metadata": metadata}
