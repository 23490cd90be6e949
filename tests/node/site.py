"""One test's view of the node: its hosts, their machines, and the operator's pods."""

import json
import ssl
from collections import Counter

import urllib3

from metalshard.bench.api import CRDS, path
from metalshard.bench.binaries import binary
from metalshard.crds.kinds import KINDS
from tests.deploy.tools import run
from tests.support import enrol, eventually_sync

OURS = "app.kubernetes.io/name=metalshard"
PATIENCE = 180


def until(check):
    return eventually_sync(check, PATIENCE, 0.2)


class Site:
    def __init__(self, cluster, fleet, folder):
        self.api, self.kubectl, self.fleet = cluster.api, cluster.kubectl, fleet
        self.cluster, self._folder = cluster, folder
        self._audited = (folder / "audit.log").stat().st_size
        self.machines = {}
        """By namespace and name."""
        self._flips = Counter()

    def helm(self, *arguments, **values):
        command = [binary("helm"), "--kubeconfig", self.cluster.kubeconfig, *arguments]
        return run(*command, *(["--values", "-"] if values else []), input=json.dumps(values))

    def namespace(self, name):
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.api.create(path("namespaces"), {"metadata": {"name": name, "labels": labels}})
        return name

    def pods(self):
        return self.api.items(f"{path('pods')}?labelSelector={OURS}")

    def ready(self):
        """Return the image of each pod, or None for one that is not ready or is leaving."""
        return [pod["spec"]["containers"][0]["image"] if _is_ready(pod) else None for pod in self.pods()]

    def ask(self, pod, page, ca="", token=""):
        """Return a pod's answer, or None while it does not listen."""
        tls = {"ssl_context": ssl.create_default_context(cadata=ca), "server_hostname": "metalshard"} if ca else {}
        url = f"{'https' if ca else 'http'}://{pod['status']['podIP']}:8080{page}"
        try:
            with urllib3.PoolManager(retries=False, timeout=10, **tls) as pool:
                return pool.request("GET", url, headers={"Authorization": f"Bearer {token}"} if token else {})
        except urllib3.exceptions.HTTPError:
            return None

    def enrol(self, namespace, count):
        until(lambda: self.api.find(path("baremetalhosts", namespace)))
        added = [self.fleet.add() for _ in range(count)]
        for machine in added:
            enrol(self.api, namespace, machine)
        return added

    def manage(self, namespace, count):
        """Enrol hosts that the operator is expected to look after."""
        self.machines |= {(namespace, machine.name): machine for machine in self.enrol(namespace, count)}

    def hosts(self):
        found = {(h["metadata"]["namespace"], h["metadata"]["name"]): h for h in self.api.items(path("baremetalhosts"))}
        return {key: found[key] for key in self.machines}

    def settled(self):
        """Return the hosts that are available, and powered as asked by both their status and their machine."""
        return {
            key: host
            for key, host in self.hosts().items()
            if host.get("status", {}).get("provisioning", {}).get("state") == "available"
            and host["status"].get("poweredOn", False) == host["spec"]["online"]
            and self.machines[key].power == ("On" if host["spec"]["online"] else "Off")
        }

    def converge(self):
        until(lambda: self.settled().keys() == self.machines.keys())

    def keep_flipping(self, done):
        """Flip each host's power as soon as it has settled: until `done`, and then twice more each."""
        until(lambda: self._flip() and done())
        before = self._flips.copy()
        until(lambda: self._flip() and all(self._flips[key] >= before[key] + 2 for key in self.machines))
        self.converge()
        resets = {key: machine.resets for key, machine in self.machines.items()}
        assert resets == {key: [("On", "GracefulShutdown")[n % 2] for n in range(self._flips[key])] for key in resets}

    def _flip(self):
        for key, host in self.settled().items():
            self.api.patch(path("baremetalhosts", *key), {"spec": {"online": not host["spec"]["online"]}})
            self._flips[key] += 1
        return True

    def snapshot(self):
        """Return all that an uninstall must leave as it was."""
        hosts = {
            key: (host["metadata"]["uid"], host["metadata"].get("deletionTimestamp"), host["spec"], host["status"])
            for key, host in self.hosts().items()
        }
        return hosts, list(self.fleet.ledger)

    def requests(self):
        """Return the verb, path and status of each request that a service account has made in this test."""
        with (self._folder / "audit.log").open() as log:
            log.seek(self._audited)
            events = [json.loads(line) for line in log if line.endswith("\n")]
        return [(e["verb"], e["requestURI"].partition("?")[0], e.get("responseStatus", {}).get("code")) for e in events]

    def forbidden(self):
        return {(verb, where) for verb, where, status in self.requests() if status == 403}

    def logs(self):
        return "".join(f"--- {log}\n{log.read_text()[-4000:]}" for log in self._folder.glob("var/log/pods/*/*/*.log"))

    def clear(self):
        """Remove the operator, the hosts and the CRDs, whatever state a test left them in."""
        self.kubectl("delete", "statefulsets,deployments", "--all-namespaces", "--selector", OURS)
        until(lambda: not self.pods())
        for kind in KINDS:
            for each in (self.api.find(path(kind.plural)) or {}).get("items", ()):
                where = path(kind.plural, each["metadata"]["namespace"], each["metadata"]["name"])
                self.api.patch(where, {"metadata": {"finalizers": None}})
        kinds = "crds,clusterroles,clusterrolebindings,flowschemas,validatingadmissionpolicies"
        self.kubectl("delete", f"{kinds},validatingadmissionpolicybindings", "--selector", OURS, "--wait=false")
        until(lambda: not self.api.items(f"{CRDS}?labelSelector={OURS}"))


def _is_ready(pod):
    ready = any((each["type"], each["status"]) == ("Ready", "True") for each in pod["status"].get("conditions", ()))
    return ready and "deletionTimestamp" not in pod["metadata"]
