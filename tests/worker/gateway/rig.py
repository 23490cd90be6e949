"""A gateway with no worker: tests write a host's record themselves, and boot its machine by hand."""

import asyncio
import contextlib
import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import aiohttp
import msgspec

from metalshard.bench.sim.machine import ENABLED, MODE, TARGET
from metalshard.crds import names
from metalshard.kube.config import connect
from metalshard.settings.agent import AgentSettings
from metalshard.settings.operator import Settings
from metalshard.worker.agent.values import AgentRecord, Endpoint
from metalshard.worker.gateway import main
from metalshard.worker.gateway.keys import Keys, Ticket
from tests.support import eventually, host, path


def agent_settings(flags, **more):
    given = dict(flag.removeprefix("--").split("=", 1) for flag in flags)
    fields = {name.replace("-", "_"): value for name, value in given.items()}
    lists = {name: (fields[name],) for name in ("agent_kernel", "agent_initramfs", "agent_esp")}
    return AgentSettings(**fields | lists | more)


@dataclass
class Rig:
    api: object
    namespace: str
    settings: AgentSettings
    keys: Keys
    http: aiohttp.ClientSession
    """Trusts the gateway's CA alone."""

    def boot(self, name="node", mac="", spec=None, boot="b1", **record):
        """Record a boot on a host, which is created if need be."""
        where = path("baremetalhosts", self.namespace, name)
        found = self.api.find(where) or self.api.create(
            path("baremetalhosts", self.namespace), host(name, mac=mac, **spec or {})
        )
        uid = found["metadata"]["uid"]
        now = datetime.now(UTC)
        agent = AgentRecord(
            **{"boot": boot, "at": now, "expires": now + timedelta(hours=1), "architecture": "x86_64"} | record
        )
        self.annotate(name, names.RECORD, msgspec.json.encode({"v": 1, "uid": uid, "agent": agent}).decode())
        return Ticket(self.namespace, name, uid, boot)

    def annotate(self, name, key, value):
        self.api.patch(path("baremetalhosts", self.namespace, name), {"metadata": {"annotations": {key: value}}})

    def host(self, ticket):
        return self.api.get(path("baremetalhosts", self.namespace, ticket.name))

    def iso(self, ticket):
        return f"{self.settings.gateway_url}{self.keys.path('media', ticket)}/agent.iso"

    def agent_url(self, ticket):
        return self.settings.gateway_url + self.keys.path("agent", ticket)

    def contact(self, ticket):
        return self.keys.unseal(ticket, self.host(ticket)["metadata"]["annotations"].get(names.AGENT, ""))

    async def status(self, url, method="GET", **options):
        async with self.http.request(method, url, **options) as response:
            return response.status

    async def start(self, machine, ticket, *, uefi=True, timeout=60):
        """Boot a machine from its ISO, and return its agent once that has called."""
        machine.media["CD1"] = self.iso(ticket)
        machine.boot |= {TARGET: "Cd", ENABLED: "Once", MODE: "UEFI" if uefi else "Legacy"}
        machine.fleet.loop.call_soon_threadsafe(machine.set_power, True)
        await eventually(lambda: self.contact(ticket).url, timeout, interval=0.2)
        contact = self.contact(ticket)
        return Endpoint(contact.url, contact.fingerprint, self.keys.token(ticket))


@contextlib.asynccontextmanager
async def gateway(api, kubeconfig, settings):
    async with connect(kubeconfig) as client:
        serving = asyncio.create_task(main.run(Settings(namespaces=(client.namespace,), agent=settings), client))
        keys = await Keys.read_or_create(client)
        trust = ssl.create_default_context(cadata=keys.ca.decode())
        trust.verify_flags |= ssl.VERIFY_X509_STRICT
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust)) as http:

            async def listening():
                if serving.done():
                    serving.result()
                with contextlib.suppress(aiohttp.ClientConnectorError):
                    async with http.get(settings.gateway_http_url):
                        return True

            try:
                await eventually(listening)
                yield Rig(api, client.namespace, settings, keys, http)
            finally:
                await http.close()
                serving.cancel()
                await asyncio.wait([serving])
