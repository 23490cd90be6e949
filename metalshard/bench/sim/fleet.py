"""The machines, and the sockets that their BMCs listen on."""

import asyncio
import contextlib
import ipaddress
import resource
import socket
import sys
from collections.abc import Coroutine
from typing import Any, Self

import msgspec

from metalshard.bench.errors import LabError
from metalshard.bench.sim import tls
from metalshard.bench.sim.generic import generic
from metalshard.bench.sim.ledger import Counters, Write
from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.model import Model
from metalshard.bench.sim.quirks import Quirks
from metalshard.bench.sim.routes import EQUIPMENT
from metalshard.bench.sim.wire import Connection

LOOPBACK = "127.16.0.0/12"


class Fleet:
    """An async context manager. `quirks` are the defaults of the machines that are added to it.

    Each BMC takes the next address of `network`, or a port of its own if that is a single address.
    """

    def __init__(self, *, network: str = LOOPBACK, tls: bool = True, keep_requests: bool = True, **quirks: Any) -> None:
        self.tls, self.keep_requests, self._quirks = tls, keep_requests, quirks
        try:
            self._network = ipaddress.ip_network(network)
        except ValueError as error:
            raise LabError(f"no address for simulated BMCs: {error}") from error
        self.machines: list[Machine] = []
        self.ledger: list[Write] = []
        self.connections: dict[Connection, None] = {}
        """Oldest first."""
        self._by_endpoint: dict[tuple[str, int], Machine] = {}
        self._listeners: list[socket.socket] = []
        self._tasks: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self.loop = asyncio.get_running_loop()
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with contextlib.suppress(ValueError):  # macOS refuses its own hard limit.
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        self._descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0] * 3 // 4
        return self

    async def __aexit__(self, *_: object) -> None:
        for listener in self._listeners:
            self.loop.remove_reader(listener.fileno())
            listener.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for connection in tuple(self.connections):
            connection.transport.abort()
        await asyncio.sleep(0)

    @property
    def ca_pem(self) -> str:
        return tls.ca_pem() if self.tls else ""

    def add(self, model: Model | None = None, **quirks: Any) -> Machine:
        """Add a machine, whose BMC answers at once. Any thread may call this."""
        model, number, single = model or generic(), len(self.machines), self._network.num_addresses == 1
        chosen = msgspec.convert(model.quirks | self._quirks | quirks, Quirks)
        if not single and number + 2 >= self._network.num_addresses:
            raise LabError(f"{self._network} has addresses for only {number} simulated BMCs")
        ip = str(self._network[0 if single else number + 1])
        machine = Machine(self, number, ip, self._port_for(ip), model, chosen)
        for equip in EQUIPMENT:
            equip(machine)
        self.machines.append(machine)
        self._by_endpoint[ip, machine.port] = machine
        return machine

    def counters(self) -> Counters:
        total = Counters()
        for name in total.__struct_fields__:
            values = [0, *(getattr(machine.counters, name) for machine in self.machines)]
            setattr(total, name, max(values) if name == "most_in_flight" else sum(values))
        return total

    @property
    def open_sessions(self) -> int:
        return sum(len(machine.sessions) for machine in self.machines)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run something for as long as the fleet lasts, at most."""
        task = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _port_for(self, ip: str) -> int:
        """On Linux one socket, bound to the loopback *device*, serves all of 127/8, so a BMC costs no descriptor."""
        shared = sys.platform == "linux" and self._network.is_loopback and self._network.num_addresses > 1
        if not (shared and self._listeners):
            try:
                listener = socket.socket(socket.AF_INET6 if ":" in ip else socket.AF_INET)
                self._listeners.append(listener)
                if shared:
                    listener.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")
                listener.bind(("" if shared else ip, 0))
                listener.listen(65535)
            except OSError as error:
                raise LabError(f"a simulated BMC cannot listen on {ip}: {error}") from error
            listener.setblocking(False)
            self.loop.call_soon_threadsafe(self.loop.add_reader, listener.fileno(), self._accept, listener)
        return int(self._listeners[-1].getsockname()[1])

    def _accept(self, listener: socket.socket) -> None:
        # Out of descriptors, drop the oldest connection, as a real BMC would drop an idle one.
        if self.connections and len(self.connections) + len(self._listeners) >= self._descriptors:
            oldest = next(iter(self.connections))
            del self.connections[oldest]
            oldest.transport.abort()
        try:
            client = listener.accept()[0]
        except OSError:
            return
        machine = self._by_endpoint.get(client.getsockname()[:2])
        if machine:
            machine.counters.connections += 1
        if machine is None or machine.quirks.dead == "refuses":
            client.close()
        else:
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.spawn(self._greet(machine, client))

    async def _greet(self, machine: Machine, client: socket.socket) -> None:
        secure = self.tls and not machine.quirks.dead  # A silent BMC does not even finish the handshake.
        context = tls.context(machine.ip, machine.quirks.old_tls) if secure else None
        with contextlib.suppress(OSError):  # The client gave up, or did not trust us.
            await self.loop.connect_accepted_socket(lambda: Connection(machine), client, ssl=context)
