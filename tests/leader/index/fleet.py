"""The index against a real API server. The tests play the workers' part."""

import asyncio
import contextlib
import json
import uuid

from metalshard.crds import names
from metalshard.crds.fingerprint import fingerprint
from metalshard.kube.errors import Unavailable
from metalshard.leader.index import resolver, run_index
from metalshard.settings.fleet import FleetSettings
from metalshard.settings.operator import Settings
from tests.support import eventually, host, path, secret

HOSTS, SECRETS = "baremetalhosts", "secrets"
MAC = "02:00:00:00:00:0a"
PAUSED = {"annotations": {names.PAUSED: ""}}
WATCHED, SHARED, HELD = {names.SECRET_LABEL}, {names.SECRET_LABEL, names.MOVE_LABEL}, [names.SECRET_FINALIZER]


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
            found = {name: self.grant(name)["verdict"] for name in expected}
            assert found == expected, found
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
