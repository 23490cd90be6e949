"""The whole lab: a cluster, a namespace, simulated machines and an operator, taken down in order."""

import contextlib
import shutil
import signal
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import psutil
from msgspec.structs import replace

from metalshard.bench import guest, manifests
from metalshard.bench.agent.site import Site
from metalshard.bench.api import Api, Json, path
from metalshard.bench.binaries import binary
from metalshard.bench.controlplane import ControlPlane
from metalshard.bench.errors import LabError
from metalshard.bench.operator import Operator
from metalshard.bench.process import Child
from metalshard.bench.sim.control import FleetProcess, Snapshot
from metalshard.bench.sim.fleet import LOOPBACK
from metalshard.bench.sim.quirks import PROFILES
from metalshard.bench.watch import HostWatch

WRITERS = 16
_INITRAMFS_BYTES = 64 << 20


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    kubeconfig: Path | None = None
    context: str | None = None
    """With this or a kubeconfig, the lab uses that cluster and starts none."""
    binaries: Path | None = None
    workers: int = 0
    profile: str = "ideal"
    recordings: tuple[Path, ...] = ()
    """Recordings of real BMCs, which the machines are modelled on in turn."""
    bmc_network: str = LOOPBACK
    running_operator: bool = False
    """Start no operator: one already watches every namespace of the cluster."""
    operator_pids: tuple[int, ...] = ()
    """That operator's processes, if they run on this machine."""
    ca_file: Path | None = None
    """Where to write the certificate of the BMCs' authority, for that operator to trust."""

    def __post_init__(self) -> None:
        if self.running_operator and not (self.kubeconfig or self.context):
            raise LabError("--running-operator needs the cluster that it runs on: pass --kubeconfig or --context")
        if self.operator_pids and not self.running_operator:
            raise LabError("--operator-pid names a process of the --running-operator, so it needs that option")
        if gone := [pid for pid in self.operator_pids if not psutil.pid_exists(pid)]:
            raise LabError(f"--operator-pid: this machine has no process {gone[0]}")


class Lab:
    """A context manager. It starts with no machines, and no operator until `start_operator`."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.plane: ControlPlane | None = None
        self.operators: list[Child] = []
        self.writes: Counter[str] = Counter()
        """The API writes that the lab itself has sent, by resource."""
        self._started = 0
        self._writers = {method: threading.Semaphore(WRITERS) for method in ("POST", "PATCH", "DELETE")}

    def __enter__(self) -> Self:
        setup = self.setup
        with contextlib.ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="metalshard-lab-")))
            if setup.kubeconfig or setup.context:
                self.api = Api(setup.kubeconfig, setup.context)
                self.namespace = stack.enter_context(guest.borrowed_namespace(self.api))
                flags = [f"--kubeconfig={setup.kubeconfig or ''}", f"--context={setup.context or ''}"]
                # The operator keeps its Leases in its kubeconfig's namespace, where no other operator may see them.
                self.kubeconfig = guest.write_kubeconfig([self.kubectl, *flags], self.namespace, self.folder / "config")
            else:
                self.plane = stack.enter_context(ControlPlane(binaries=setup.binaries))
                self.api, self.kubeconfig, self.namespace = self.plane.api, self.plane.kubeconfig, "default"
            self.fleet = FleetProcess(self.folder, network=setup.bmc_network, **PROFILES[setup.profile])
            stack.callback(self.fleet.kill)
            self.ca_file = setup.ca_file or self.folder / "bmc-ca.crt"
            self.ca_file.write_text(self.fleet.ca_pem)
            stack.callback(self.kill_operators)
            self.watch = HostWatch(self.api, self.namespace)
            stack.callback(self.watch.stop)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def kubectl(self) -> Path:
        own = (self.setup.kubeconfig or self.setup.context) and shutil.which("kubectl")
        return Path(own) if own else binary("kubectl", self.setup.binaries)

    def check(self) -> None:
        """Raise if one of the lab's processes has died."""
        if self.plane:
            self.plane.check()
        for child in (self.fleet, *self.operators):
            child.check()

    @cached_property
    def site(self) -> Site:
        """An agent image and a web server, made when first needed."""
        return self._stack.enter_context(Site(self.folder, initramfs_bytes=_INITRAMFS_BYTES))

    def start_operator(self, wait: bool = True, agent: bool = False, workers: int = 0) -> Operator:
        flags: list[object] = ["--namespaces", self.namespace, "--workers", workers or self.setup.workers]
        flags += ["--bmc-ca-file", self.ca_file]
        flags += ["--no-takedown-budget"]  # It would spread a benchmark's deprovisioning over hours.
        flags += self.site.flags() if agent else []
        self._started += 1
        operator = Operator(self.kubeconfig, self.folder / f"operator-{self._started}.log", flags)
        self.operators.append(operator)
        if wait:
            operator.wait_until(operator.ready)
        return operator

    def stop_operators(self) -> None:
        while self.operators:
            self.operators.pop().stop()

    def kill_operators(self) -> None:
        while self.operators:
            self.operators.pop().kill()

    def add_machines(self, count: int) -> list[Snapshot]:
        if not (kinds := self.setup.recordings):
            return self.fleet.add(count)
        added = (
            each for n, kind in enumerate(kinds) for each in self.fleet.add(len(range(n, count, len(kinds))), kind)
        )
        # All copies of a recording have its MAC, which only one host may boot from.
        return [replace(each, mac=(2 << 40 | each.number).to_bytes(6).hex(":")) for each in added]

    def create_secret(self, machine: Snapshot) -> None:
        trust = {"ca.crt": self.fleet.ca_pem} if self.setup.running_operator else {}
        secret = manifests.secret(f"{machine.name}-bmc", machine.username, machine.password, **trust)
        self.write("POST", "secrets", body=secret)

    def create_host(self, machine: Snapshot, inspect: bool) -> None:
        mode = "fast" if inspect else "disabled"
        host = manifests.host(machine.name, machine.address, machine.mac, inspectionMode=mode)
        self.write("POST", "baremetalhosts", body=host)

    def edit_host(self, name: str, **spec: Any) -> None:
        self.write("PATCH", "baremetalhosts", name, {"spec": spec})

    def delete_host(self, name: str) -> None:
        self.write("DELETE", "baremetalhosts", name)

    def write(self, method: str, plural: str, name: str = "", body: Json | None = None) -> None:
        # Edits do not queue behind the creation of a fleet, which is another user's work.
        with self._writers[method]:
            self.writes[plural] += 1
            self.api.send(method, path(plural, self.namespace, name), body)


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Turn the first SIGINT, SIGTERM or SIGHUP into KeyboardInterrupt, and ignore the rest so that clean-up ends."""
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    before = [signal.signal(number, interrupt) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
