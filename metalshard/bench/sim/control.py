"""A fleet in a process of its own, steered by JSON lines over a Unix socket."""

import asyncio
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import uvloop

from metalshard.bench.agent.server import Server
from metalshard.bench.errors import LabError
from metalshard.bench.process import Child
from metalshard.bench.sim.fleet import Fleet
from metalshard.bench.sim.ledger import Counters, Write
from metalshard.bench.sim.machine import Booted
from metalshard.bench.sim.model import recorded
from metalshard.bench.sim.quirks import Quirks


class Snapshot(msgspec.Struct, frozen=True):
    """One machine, as it was when asked about."""

    number: int
    name: str
    address: str
    mac: str
    username: str
    password: str
    power: str
    booted: Booted | None
    media: dict[str, str]
    sessions: int


def _show(fleet: Fleet, numbers: list[int] | None) -> list[Snapshot]:
    chosen = enumerate(fleet.machines) if numbers is None else ((n, fleet.machines[n]) for n in numbers)
    return [
        Snapshot(n, m.name, m.address(), m.mac, m.username, m.password, m.power, m.booted, m.media, len(m.sessions))
        for n, m in chosen
    ]


def _add(fleet: Fleet, count: int, dump: str | None, quirks: dict[str, Any]) -> list[Snapshot]:
    first = len(fleet.machines)
    for _ in range(count):
        fleet.add(recorded(Path(dump)) if dump else None, **quirks)
    return _show(fleet, list(range(first, first + count)))


def _set_quirks(fleet: Fleet, numbers: list[int], quirks: dict[str, Any]) -> None:
    for machine in (fleet.machines[n] for n in numbers):
        machine.quirks = msgspec.convert(msgspec.structs.asdict(machine.quirks) | quirks, Quirks)


def _set_power(fleet: Fleet, numbers: list[int], on: bool) -> None:
    for n in numbers:
        fleet.machines[n].set_power(on)


def _run_agents(fleet: Fleet, names: list[str], delays: dict[str, float]) -> None:
    chosen = set(names)
    for machine in (machine for machine in fleet.machines if machine.name in chosen):
        server = machine.state.get("server") or Server(machine)
        for name, seconds in delays.items():
            setattr(server, name, seconds)


COMMANDS: dict[str, Callable[..., object]] = {
    "add": _add,
    "show": _show,
    "set_quirks": _set_quirks,
    "set_power": _set_power,
    "run_agents": _run_agents,
    "ca_pem": lambda fleet: fleet.ca_pem,
    "counters": Fleet.counters,
    "ledger": lambda fleet, start: fleet.ledger[start:],
}


class FleetProcess(Child):
    """Takes the options of `Fleet`. Machines are named by their numbers, which count from 0 as they are added."""

    def __init__(self, folder: Path, **options: Any) -> None:
        self.socket = folder / "fleet.sock"
        command = [sys.executable, "-m", __name__, self.socket, msgspec.json.encode(options).decode()]
        super().__init__("the simulator", command, folder / "fleet.log")
        self.wait_until(self.socket.exists)
        self.ca_pem: str = self.ask("ca_pem")

    def add(self, count: int, dump: Path | None = None, **quirks: Any) -> list[Snapshot]:
        return msgspec.convert(self.ask("add", count, dump and str(dump), quirks), list[Snapshot])

    def show(self, numbers: list[int] | None = None) -> list[Snapshot]:
        return msgspec.convert(self.ask("show", numbers), list[Snapshot])

    def set_quirks(self, numbers: list[int], **quirks: Any) -> None:
        self.ask("set_quirks", numbers, quirks)

    def set_power(self, numbers: list[int], on: bool) -> None:
        self.ask("set_power", numbers, on)

    def run_agents(self, names: list[str], **delays: float) -> None:
        """Let the machines of these names boot the simulated agent, with these delays of its `Server`."""
        self.ask("run_agents", names, delays)

    def counters(self) -> Counters:
        return msgspec.convert(self.ask("counters"), Counters)

    def ledger(self, start: int = 0) -> list[Write]:
        return msgspec.convert(self.ask("ledger", start), list[Write])

    def ask(self, command: str, *arguments: object) -> Any:
        self.check()
        with socket.socket(socket.AF_UNIX) as line:
            line.settimeout(300)
            line.connect(str(self.socket))
            line.sendall(msgspec.json.encode([command, *arguments]))
            line.shutdown(socket.SHUT_WR)
            with line.makefile("rb") as reply:
                error, result = msgspec.json.decode(reply.read() or b'["it gave no answer", null]')
        if error:
            raise LabError(f"the simulator refused {command}: {error}")
        return result


async def _serve(path: Path, options: dict[str, Any]) -> None:
    async def obey(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        command, *arguments = msgspec.json.decode(await reader.read())
        try:
            writer.write(msgspec.json.encode([None, COMMANDS[command](fleet, *arguments)]))
        except Exception as error:  # The caller raises it.
            writer.write(msgspec.json.encode([str(error), None]))
        writer.close()

    async with Fleet(keep_requests=False, **options) as fleet:
        server = await asyncio.start_unix_server(obey, path.with_suffix(".new"))
        path.with_suffix(".new").rename(path)  # It appears only once it listens.
        await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_serve(Path(sys.argv[1]), msgspec.json.decode(sys.argv[2])))
