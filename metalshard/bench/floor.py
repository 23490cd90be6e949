"""The floor: the least that any operator must do, with no sharding, no checks and no handling of errors.

One process makes the operator's API writes, with the same fields: eight for each new host (three at once, five in the
background), and a status and an Event for each change of `online`. It also polls power. Any failure ends it.
Run as `python -m metalshard.bench.floor KUBECONFIG BMC_CA_FILE READY_FILE`.
"""

import asyncio
import base64
import random
import ssl
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import aiohttp
import orjson
import uvloop

from metalshard.crds import names
from metalshard.crds.kinds import API_VERSION
from metalshard.kube import credentials

Json = dict[str, Any]
POLL_SECONDS = 30
_WRITERS = 16
_CONDITIONS = {
    "Manageable": ("True", "Manageable"),
    "AvailableForProvisioning": ("True", "Available"),
    "Provisioned": ("False", "NotProvisioned"),
    "Ready": ("False", "NotProvisioned"),
    "Progressing": ("False", "NotProgressing"),
    "Healthy": ("True", "Healthy"),
}


class Floor:
    def __init__(self, api: aiohttp.ClientSession, bmcs: aiohttp.ClientSession, namespace: str) -> None:
        self._api, self._bmcs = api, bmcs
        self._core, self._metal3 = f"/api/v1/namespaces/{namespace}", f"/apis/metal3.io/v1alpha1/namespaces/{namespace}"
        self._hosts: dict[str, Json] = {}
        self._changed: dict[str, asyncio.Event] = {}
        self._tending: dict[str, asyncio.Task[None]] = {}
        self._writers = asyncio.Semaphore(_WRITERS)
        self._background: asyncio.Queue[Callable[[], Awaitable[None]]] = asyncio.Queue()

    async def run(self, ready: Callable[[], None]) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(2):
                tasks.create_task(self._work_in_background())
            while True:
                async with self._api.get(f"{self._metal3}/baremetalhosts?watch=1&resourceVersion=0") as watch:
                    ready()
                    async for line in watch.content:
                        self._hear(orjson.loads(line)["object"], tasks)

    def _hear(self, host: Json, tasks: asyncio.TaskGroup) -> None:
        name = host["metadata"]["name"]
        if "deletionTimestamp" in host["metadata"]:  # As between scenarios.
            if tending := self._tending.pop(name, None):
                tending.cancel()
                release = {"metadata": {"finalizers": None}}
                tasks.create_task(self._write("PATCH", f"{self._metal3}/baremetalhosts/{name}", release))
            return
        self._hosts[name] = host["spec"] | {"generation": host["metadata"]["generation"]}
        if name not in self._tending:
            self._changed[name] = asyncio.Event()
            self._tending[name] = tasks.create_task(self._tend(name, host["metadata"]["uid"]))
        self._changed[name].set()

    async def _tend(self, name: str, uid: str) -> None:
        host, bmc = f"{self._metal3}/baremetalhosts/{name}", self._hosts[name]["bmc"]
        claim = {"labels": {names.BUCKET_LABEL: "0"}, "finalizers": [names.HOST_FINALIZER]}
        grant = orjson.dumps({"v": 1, "uid": uid, "claim": uid[:16], "verdict": "granted"}).decode()
        await self._write("PATCH", host, {"metadata": claim | {"annotations": {names.GRANT: grant}}})
        claim = {"labels": {names.SECRET_LABEL: names.SECRET_LABEL_VALUE}, "finalizers": [names.SECRET_FINALIZER]}
        secret = await self._write("PATCH", f"{self._core}/secrets/{bmc['credentialsName']}", {"metadata": claim})
        user, password = (base64.b64decode(secret["data"][key]).decode() for key in ("username", "password"))
        system = "https://" + bmc["address"].partition("://")[2]
        sessions = system.partition("/Systems")[0] + "/SessionService/Sessions"
        async with self._bmcs.post(sessions, json={"UserName": user, "Password": password}) as login:
            token = {"X-Auth-Token": login.headers["X-Auth-Token"]}
            await login.read()

        async def powered() -> bool:
            async with self._bmcs.get(system, headers=token) as response:
                return orjson.loads(await response.read())["PowerState"] in ("On", "PoweringOff")

        on, since = await powered(), _now()

        def power_status() -> Json:
            seen = {"observedGeneration": self._hosts[name]["generation"], "lastTransitionTime": since, "message": ""}
            conditions = [{"type": kind, "status": s, "reason": why, **seen} for kind, (s, why) in _CONDITIONS.items()]
            return {"poweredOn": on, "conditions": conditions, "lastUpdated": _now()}

        await self._write("PATCH", f"{host}/status", {"status": _registered(uid, secret["metadata"]) | power_status()})
        self._background.put_nowait(lambda: self._add_companions(name, uid))
        pause = random.uniform(0, POLL_SECONDS)
        while True:
            self._changed[name].clear()
            if (wanted := self._hosts[name]["online"]) != on:
                reset = {"ResetType": "On" if wanted else "ForceOff"}
                async with self._bmcs.post(f"{system}/Actions/ComputerSystem.Reset", json=reset, headers=token):
                    pass
                while (on := await powered()) != wanted:  # noqa: ASYNC110
                    await asyncio.sleep(0.5)
                await self._write("PATCH", f"{host}/status", {"status": power_status()})
                self._background.put_nowait(lambda: self._tell(name, uid, "PowerOn"))
            try:
                await asyncio.wait_for(self._changed[name].wait(), pause)
            except TimeoutError:
                pause, on = POLL_SECONDS, await powered()

    async def _tell(self, name: str, uid: str, reason: str) -> None:
        about = _reference(name, uid) | {"namespace": self._core.rpartition("/")[2]}
        event = {"metadata": {"generateName": name}, "involvedObject": about, "reason": reason, "type": "Normal"}
        await self._write("POST", f"{self._core}/events", event)

    async def _add_companions(self, name: str, uid: str) -> None:
        await self._tell(name, uid, "Registered")
        host = _reference(name, uid)
        companions: dict[str, tuple[Json, Json]] = {
            "HostFirmwareSettings": ({"settings": {}}, {"settings": {f"Option{n:03}": "Enabled" for n in range(200)}}),
            "HostFirmwareComponents": ({"updates": []}, {"components": [{"component": "bios", "initialVersion": "1"}]}),
        }
        for kind, (spec, status) in companions.items():
            body = {"apiVersion": host["apiVersion"], "kind": kind, "spec": spec}
            body["metadata"] = {"name": name, "ownerReferences": [host]}
            await self._write("POST", f"{self._metal3}/{kind.lower()}", body)
            await self._write("PATCH", f"{self._metal3}/{kind.lower()}/{name}/status", {"status": status})

    async def _work_in_background(self) -> None:
        while True:
            await (await self._background.get())()

    async def _write(self, method: str, path: str, body: Json) -> Json:
        headers = {"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"}
        async with self._writers, self._api.request(method, path, data=orjson.dumps(body), headers=headers) as response:
            return dict(orjson.loads(await response.read()))


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _reference(name: str, uid: str) -> Json:
    return {"apiVersion": API_VERSION, "kind": "BareMetalHost", "name": name, "uid": uid}


def _registered(uid: str, secret: Json) -> Json:
    named = {"name": secret["name"], "namespace": secret["namespace"]}
    login = {"credentials": named, "credentialsVersion": secret["resourceVersion"]}
    return {
        "errorCount": 0,
        "errorMessage": "",
        "operationalStatus": "OK",
        "hardwareProfile": "unknown",
        "provisioning": {
            "ID": uid,
            "state": "available",
            "bootMode": "UEFI",
            "rootDeviceHints": {"deviceName": "/dev/sda"},
        },
        "goodCredentials": login,
        "triedCredentials": login,
        "operationHistory": {"register": {"start": _now(), "end": _now()}},
    }


async def main(kubeconfig: str, bmc_ca_file: str, ready_file: str) -> None:
    found = await credentials.load(kubeconfig, None)

    def session(tls: ssl.SSLContext, **options: Any) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(ssl=tls, limit=0, keepalive_timeout=2 * POLL_SECONDS)
        return aiohttp.ClientSession(
            connector=connector, timeout=aiohttp.ClientTimeout(), raise_for_status=True, **options
        )

    headers = {"Authorization": found.authorization} if found.authorization else {}
    async with (
        session(credentials.ssl_context(found.trust), base_url=found.server, headers=headers) as api,
        session(ssl.create_default_context(cafile=bmc_ca_file)) as bmcs,
    ):
        await Floor(api, bmcs, found.namespace).run(Path(ready_file).touch)


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
