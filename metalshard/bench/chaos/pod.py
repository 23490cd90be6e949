"""One pod of the operator, and what its log says of its processes."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import orjson

from metalshard.bench.chaos.relay import Relay
from metalshard.bench.operator import Operator

LEADER = "leader"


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


class Pod(Operator):
    def __init__(self, kubeconfig: Path, log: Path, flags: Sequence[object], relay: Relay, gateway_port: int) -> None:
        super().__init__(kubeconfig, log, flags)
        self.relay, self.gateway_port = relay, gateway_port
        self.serving = False
        """Whether a Service would send it traffic."""
        self.defects: list[str] = []
        self._lives: list[Life] = []
        self._read_to = 0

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
