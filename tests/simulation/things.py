"""The stored host and the machine. Each checks the invariants as it is written to."""

import asyncio
from collections import Counter

import msgspec

from metalshard.bench import manifests
from metalshard.crds import names
from metalshard.crds.buckets import bucket_of
from metalshard.crds.grant import Grant, Verdict, claim_of
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key
from metalshard.crds.status import State
from metalshard.kube.errors import Conflict, NotFound
from metalshard.worker.machine import BootTarget, Power, Reset

KEY = Key("default", "node")
ADDRESS, MAC, UID = "redfish-virtualmedia://bmc.example/redfish/v1/Systems/1", "02:00:00:00:00:01", "uid"


def merged(old, patch):
    if not isinstance(patch, dict):
        return patch
    new = dict(old) if isinstance(old, dict) else {}
    for key, value in patch.items():
        new[key] = merged(new.get(key), value)
    return {key: value for key, value in new.items() if value is not None}


class Store:
    """The API server's copy of one host, which the leader has stamped. `host` is None once it is gone."""

    def __init__(self, world, **spec):
        grant = Grant(v=1, uid=UID, claim=claim_of(ADDRESS, MAC), verdict=Verdict.GRANTED)
        metadata = {
            "namespace": KEY.namespace,
            "uid": UID,
            "resourceVersion": "0",
            "generation": 1,
            "labels": {names.BUCKET_LABEL: str(bucket_of(KEY, ADDRESS))},
            "annotations": {names.GRANT: msgspec.json.encode(grant).decode()},
            "finalizers": [names.HOST_FINALIZER],
        }
        self.world = world
        self.json = manifests.host(KEY.name, ADDRESS, MAC, metadata=metadata, inspectionMode="disabled", **spec)
        self.host = msgspec.convert(self.json, BareMetalHost)

    def patch(self, patch):
        if self.host is None:
            raise NotFound("gone")
        patch = msgspec.json.decode(msgspec.json.encode(patch))
        version = self.host.metadata.resource_version
        if patch.get("metadata", {}).get("resourceVersion", version) != version:
            raise Conflict("changed")
        new = merged(self.json, patch)
        generation = self.host.metadata.generation + (new["spec"] != self.json["spec"])
        self.json = merged(new, {"metadata": {"resourceVersion": str(int(version) + 1), "generation": generation}})
        written = self.host = msgspec.convert(self.json, BareMetalHost)
        if written.metadata.deletion_timestamp and not written.metadata.finalizers:
            self.host = None
        self.world.announce(self.host)
        return written


class Machine:
    """`manner` is how its BMC shows a slow change of power: as `PoweringOn`, or as the state that it is leaving."""

    def __init__(self, world, seconds, manner):
        self.world, self.seconds, self.manner = world, seconds, manner
        self.on, self.switching = False, None
        self.medium, self.target, self.runs = "", BootTarget.NONE, None
        self.unrecorded_restart = self.unanswered_restart = False
        self.allowed = Counter()
        """What has been asked for, and not yet done."""

    @property
    def reading(self):
        if self.switching and self.manner == "transitional":
            return Power.POWERING_OFF if self.on else Power.POWERING_ON
        return Power.ON if self.on else Power.OFF

    def reset(self, reset):
        if self.switching:
            return
        if reset in (Reset.SOFT_RESTART, Reset.HARD_RESTART):
            if not self.unrecorded_restart:
                self._spend("restart")
            # Where the user has given up what runs, a restart is repeated rather than lost.
            self.unrecorded_restart = self.world.store.host.status.provisioning.state != State.PROVISIONED
            self.switch(True)
        elif (on := reset is Reset.ON) != self.on:
            self._spend("on" if on else "off")
            self.switching = asyncio.get_running_loop().call_later(self.seconds, self.switch, on)

    def switch(self, on):
        self.on, self.switching, self.unanswered_restart = on, None, False
        self.runs = ((self.target is BootTarget.CD and self.medium) or "its disk") if on else None
        self.world.note(f"the machine runs {self.runs}")

    def _spend(self, effect):
        self.allowed[effect] -= 1
        self.world.require(self.allowed[effect] >= 0, f"unasked: {effect}")
