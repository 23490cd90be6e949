"""The operator as the lab runs it: a `shardctl run` process, the stand-in for one pod, and what its log says."""

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import orjson
import psutil
import urllib3

from metalshard.bench.process import Child, free_port


@dataclass(slots=True)
class Life:
    """One process, from its start to its end."""

    name: str
    pid: int
    group: int
    holder: str = ""
    """How it signs its Leases and its requests to BMCs."""
    leases: list[str] = field(default_factory=list)
    exit_code: int | None = None

    def signal(self, number: int) -> None:
        """Do nothing if it has ended, when its number may be a stranger's."""
        with contextlib.suppress(ProcessLookupError):
            if os.getpgid(self.pid) == self.group:
                os.kill(self.pid, number)


class Operator(Child):
    def __init__(
        self, kubeconfig: Path, log: Path, flags: Sequence[object] = (), env: Mapping[str, str] | None = None
    ) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        command = [sys.executable, "-m", "metalshard.shardctl", "run", "--kubeconfig", kubeconfig]
        super().__init__("the operator", [*command, "--http-address", address, *flags], log, env)
        self.defects: list[str] = []
        self._lives: list[Life] = []
        self._read_to = 0

    def ready(self) -> bool:
        try:
            return urllib3.request("GET", f"{self.url}/readyz", retries=False, timeout=10).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def metrics(self) -> str:
        return urllib3.request("GET", f"{self.url}/metrics", timeout=30).data.decode()

    def children(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children(recursive=True)

    def lives(self) -> list[Life]:
        with self.log.open("rb") as log:
            log.seek(self._read_to)
            for line in log:
                if line.endswith(b"\n"):
                    self._read_to += len(line)
                    self._take_in(line)
        return self._lives

    def processes(self) -> dict[str, Life]:
        """Return the latest process of each name."""
        return {life.name: life for life in self.lives()}

    def workers(self) -> list[Life]:
        return [life for name, life in self.processes().items() if name.startswith("worker")]

    def has_joined(self) -> bool:
        self.check()
        return any(life.leases for life in self.workers())

    def _take_in(self, line: bytes) -> None:
        if b"Traceback" in line and b"metalshard/" in line:  # uvloop has its own, for a handshake that we gave up.
            self.defects.append(f"{self.log.name}: {line.decode(errors='replace')[-600:].strip()}")
        with contextlib.suppress(orjson.JSONDecodeError):
            entry = orjson.loads(line)
            life = next((life for life in reversed(self._lives) if life.name == entry.get("process")), None)
            if entry["event"] == "process started":
                self._lives.append(Life(entry["process"], entry["pid"], self.pid))
            elif life and entry["event"] == "process ended":
                life.exit_code = entry["code"]
            elif life and entry["event"] in ("joined", "standing for election"):
                life.holder = entry["holder"]
                life.leases += [entry["lease"]] if "lease" in entry else []
