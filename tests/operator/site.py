"""What a user does to hosts, and sees of them, in few words."""

import contextlib
import os

from metalshard.bench.operator import Operator
from metalshard.bench.sim.thread import fleet_in_thread
from tests.support import enrol, eventually_sync, path

DEADLINE = float(os.environ.get("TEST_DEADLINE", 60))
QUICK = {
    "METALSHARD_POLL_SECONDS": "0.5",
    "METALSHARD_PATIENCE_SECONDS": "1",
    "METALSHARD_RETRY_SECONDS": "0.01",
    "METALSHARD_BMC_BACKOFF_SECONDS": "0.05",
    "METALSHARD_BMC_BACKOFF_MAX_SECONDS": "0.3",
    "METALSHARD_BMC_RATE": "100",
}
ISO = {"url": "http://images.example/live.iso", "format": "live-iso"}
PLAIN = {"inspectionMode": "disabled", "automatedCleaningMode": "disabled"}


class Site:
    def __init__(self, cluster, fleet, folder):
        self.api, self.fleet, self.folder = cluster.api, fleet, folder
        self.namespace = self.api.create(path("namespaces"), {"metadata": {"generateName": "site-"}})["metadata"][
            "name"
        ]
        self.kubeconfig = cluster.write_kubeconfig(folder / "kubeconfig", namespace=self.namespace)
        self.operators = []

    @classmethod
    @contextlib.contextmanager
    def open(cls, cluster, folder, *flags, start=True):
        with fleet_in_thread(delay=0) as fleet:
            site = cls(cluster, fleet, folder)
            try:
                if start:
                    site.start(*flags)
                yield site
            finally:
                for operator in site.operators:
                    operator.kill()
        assert "on a defect" not in site.logs(), site.logs()[-5000:]

    def start(self, *flags, workers=1):
        log = self.folder / f"operator-{len(self.operators)}.log"
        env = QUICK | {"METALSHARD_NAMESPACES": self.namespace}
        operator = Operator(self.kubeconfig, log, ["--workers", workers, *flags], env)
        self.operators.append(operator)
        operator.wait_until(operator.ready)
        return operator

    def logs(self):
        return "".join(operator.log.read_text() for operator in self.operators)

    def add(self, machine=None, name=None, **spec):
        """Enrol a machine, by default a new one with neither inspection nor cleaning."""
        machine = machine or self.fleet.add()
        spec = {key: value for key, value in (PLAIN | spec).items() if value is not None}
        return Host(self, machine, enrol(self.api, self.namespace, machine, name, **spec))

    def available(self, machine=None, **spec):
        return self.add(machine, **spec).reaches("available")

    def provisioned(self, machine=None, **spec):
        return self.add(machine, **{"online": True, "image": ISO} | spec).reaches("provisioned")

    def press(self, machine, on):
        """Press the machine's power button."""
        self.fleet.loop.call_soon_threadsafe(machine.set_power, on)
        eventually_sync(lambda: machine.boots if on else True)


class Host:
    def __init__(self, site, machine, where):
        self.site, self.api, self.machine, self.path = site, site.api, machine, where
        self.name = where.rpartition("/")[2]
        self.secret_path = path("secrets", site.namespace, f"{self.name}-bmc")

    def get(self):
        return self.api.get(self.path)

    @property
    def status(self):
        return self.get().get("status", {})

    @property
    def state(self):
        return self.status.get("provisioning", {}).get("state", "")

    @property
    def annotations(self):
        return self.get()["metadata"].get("annotations", {})

    @property
    def conditions(self):
        return {each["type"]: (each["status"], each["reason"]) for each in self.status["conditions"]}

    def companion(self, plural):
        return path(plural, self.site.namespace, self.name)

    def edit(self, **spec):
        self.api.patch(self.path, {"spec": spec})
        return self

    def annotate(self, annotations):
        self.api.patch(self.path, {"metadata": {"annotations": annotations}})
        return self

    def until(self, check):
        try:
            eventually_sync(check, timeout=DEADLINE, interval=0.02)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.api.find(self.path)}, after {self.machine.resets}") from None
        return self

    def reaches(self, state, **fields):
        """Wait for the state, with no error and these fields in the status."""
        return self.shows(provisioning=state, errorMessage="", **fields)

    def shows(self, provisioning=None, **fields):
        def check():
            status = self.status
            there = provisioning in (None, status["provisioning"]["state"])
            return there and all(status.get(key) == value for key, value in fields.items())

        return self.until(check)

    def fails(self, error_type, *words):
        def check():
            status = self.status
            return status["errorType"] == error_type and all(word in status["errorMessage"] for word in words)

        return self.until(check)

    def polled(self, times=2):
        """Wait until the operator has looked at the machine again, and so has had its chance to act."""
        system = self.machine.model.system
        count = lambda: sum(request.path.rstrip("/") == system for request in self.machine.requests)  # noqa: E731
        goal = count() + times
        return self.until(lambda: count() >= goal)

    def delete(self):
        self.api.delete(self.path)
        return self

    def gone(self):
        return self.until(lambda: self.api.find(self.path) is None)

    def events(self):
        """Return (reason, type, message) of each Event, in no order."""
        events = self.api.items(path("events", self.site.namespace))
        return [(e["reason"], e["type"], e["message"]) for e in events if e["involvedObject"]["name"] == self.name]

    def told(self, reason, kind="Normal"):
        return self.until(lambda: any(event[:2] == (reason, kind) for event in self.events()))
