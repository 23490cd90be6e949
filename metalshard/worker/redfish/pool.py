"""The machines that one worker speaks to. Those with the same BMC and credentials share one login."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic

from metalshard import __version__
from metalshard.settings.bmc import BmcSettings
from metalshard.worker.machine import Access
from metalshard.worker.redfish.bmc import Bmc
from metalshard.worker.redfish.client import Client
from metalshard.worker.redfish.machine import Machine
from metalshard.worker.redfish.wire import Fence

RELEASE_SECONDS = 5.0
"""How long a caller waits for its logout, which then goes on by itself."""
CLOSE_SECONDS = 15.0
"""How long the last logouts may take. A stopping worker is killed after 20 s."""


@dataclass(slots=True)
class _Shared:
    client: Client
    machines: set[Machine] = field(default_factory=set)


class Pool:
    """`fence` is entered just before each write leaves. What it raises reaches the caller untouched."""

    def __init__(self, settings: BmcSettings, fence: Fence, identity: str = "") -> None:
        self._settings = settings
        self._fence = fence
        self._user_agent = f"metalshard/{__version__} ({identity})" if identity else f"metalshard/{__version__}"
        self._bmcs: dict[str, Bmc] = {}
        self._unused: set[Bmc] = set()
        self._logins: dict[tuple[object, ...], _Shared] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._logouts_from = 0.0

    def machine(self, access: Access) -> Machine:
        """Return a handle, to be released when done with. Nothing is sent yet."""
        key = _login_key(access)
        if key not in self._logins:
            name = access.address.endpoint
            if name not in self._bmcs:
                self._bmcs[name] = Bmc(name, self._settings)
            bmc = self._bmcs[name]
            bmc.logins += 1
            self._unused.discard(bmc)
            self._logins[key] = _Shared(Client(bmc, access, self._user_agent, self._fence))
        shared = self._logins[key]
        machine = Machine(shared.client, access)
        shared.machines.add(machine)
        return machine

    async def release(self, machine: Machine) -> None:
        """Give a handle back. The last of a login logs out."""
        key = _login_key(machine.access)
        shared = self._logins.get(key)
        if shared is None or machine not in shared.machines:
            return
        shared.machines.remove(machine)
        if not shared.machines:
            del self._logins[key]
            await asyncio.wait([self._begin_closing(shared.client)], timeout=RELEASE_SECONDS)

    def put_off_logouts(self, seconds: float) -> None:
        self._logouts_from = monotonic() + seconds

    async def close(self) -> None:
        logins, self._logins = self._logins, {}
        for shared in logins.values():
            self._begin_closing(shared.client)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._closing), CLOSE_SECONDS)

    def _begin_closing(self, client: Client) -> asyncio.Task[None]:
        """A logout outlives a cancelled caller, who would else leave the login open."""
        self._closing.add(task := asyncio.create_task(self._close(client)))
        task.add_done_callback(self._closing.discard)
        return task

    async def _close(self, client: Client) -> None:
        try:
            await asyncio.sleep(max(self._logouts_from - monotonic(), 0))
            await client.close()
        finally:
            client.bmc.logins -= 1
            if not client.bmc.logins:
                self._unused.add(client.bmc)
            for bmc in [bmc for bmc in self._unused if bmc.forgettable]:
                self._unused.remove(bmc)
                del self._bmcs[bmc.name]


def _login_key(access: Access) -> tuple[object, ...]:
    return (
        access.address.origin,
        access.username,
        access.password,
        access.verify,
        access.ca,
        access.legacy_tls,
        access.keep_alive,
    )
