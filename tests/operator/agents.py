"""A site with an agent image, a web server, and machines that have disks."""

import base64
import contextlib
import itertools

import urllib3

from metalshard.bench.agent.server import Server
from metalshard.bench.agent.site import Site as Web
from metalshard.bench.sim.machine import ENABLED, TARGET
from metalshard.bench.sim.thread import call
from tests.operator.site import Site
from tests.support import path

_numbers = itertools.count()


class AgentSite(Site):
    @classmethod
    @contextlib.contextmanager
    def open(cls, cluster, folder, *flags):
        with Web(folder) as web, super().open(cluster, folder, start=False) as site:
            site.web, site.image = web, web.image()
            (web.folder / "arm").write_bytes(b"kernel for arm")
            arm = f",aarch64={web.url}/arm"
            lists = ("--agent-kernel=", "--agent-initramfs=", "--agent-esp=")
            site.flags = [flag + arm * flag.startswith(lists) for flag in web.flags()] + list(flags)
            site.start(*site.flags)
            yield site

    def server(self, data=False, **options):
        server = Server(self.fleet.add(), **options)
        for disk in server.storage.disks if data else ():
            disk.content = "data"
        return server

    def deploy(self, server, **spec):
        defaults = {"online": True, "image": self.image, "automatedCleaningMode": "metadata"}
        return self.add(server.machine, **defaults | spec)

    def secret(self, name=None, **data):
        name = name or f"data-{next(_numbers)}"
        self.api.create(path("secrets", self.namespace), {"metadata": {"name": name}, "stringData": data})
        return {"name": name}

    def call(self, function, *arguments):
        return call(self.fleet, function, *arguments)

    def fetch(self, url):
        secret = self.api.get(path("secrets", self.namespace, "metalshard-gateway"))
        ca = base64.b64decode(secret["data"]["ca.crt"]).decode()
        return urllib3.PoolManager(ca_cert_data=ca).request("GET", url).data

    @staticmethod
    def installer_is_gone(server):
        boot = server.machine.boot
        return not server.machine.media and (boot[ENABLED] == "Disabled" or boot[TARGET] == "Hdd")


def worker_pid(operator):
    return operator.processes()["worker-0"].pid
