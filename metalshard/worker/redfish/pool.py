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
LOGOUT_PAUSES = (0.03, 0.15, 0.5, 1, 1)
"""Between the tries of a logout, as shares of the longest backoff."""
HURRIED_SECONDS = 0.5
"""What those pauses shrink to once the worker is stopping."""
SWEEP_SECONDS = 60.0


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
        self._logins: dict[tuple[object, ...], _Shared] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._ending = asyncio.Event()
        self._logouts_from = self._sweep_due = 0.0

    def machine(self, access: Access) -> Machine:
        """Return a handle, to be released when done with. Nothing is sent yet."""
        key = _login_key(access)
        if key not in self._logins:
            name = access.address.endpoint
            if name not in self._bmcs:
                self._bmcs[name] = Bmc(name, self._settings)
            bmc = self._bmcs[name]
            bmc.logins += 1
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
            await _within(RELEASE_SECONDS, self._begin_closing(shared.client))

    def put_off_logouts(self, seconds: float) -> None:
        self._logouts_from = monotonic() + seconds

    async def close(self) -> None:
        logins, self._logins = self._logins, {}
        for shared in logins.values():
            self._begin_closing(shared.client)
        self._ending.set()
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._closing), CLOSE_SECONDS)

    def _begin_closing(self, client: Client) -> asyncio.Event:
        """Return what is set after the first try. A logout outlives a cancelled caller."""
        tried = asyncio.Event()
        self._closing.add(task := asyncio.create_task(self._close(client, tried)))
        task.add_done_callback(self._closing.discard)
        return tried

    async def _close(self, client: Client, tried: asyncio.Event) -> None:
        try:
            await asyncio.sleep(max(self._logouts_from - monotonic(), 0))
            pauses = iter(LOGOUT_PAUSES)
            while not await client.login.end() and (share := next(pauses, 0)):
                tried.set()
                pause = share * self._settings.bmc_backoff_max_seconds
                await asyncio.gather(_within(pause, self._ending), asyncio.sleep(min(pause, HURRIED_SECONDS)))
        finally:
            await client.login.close()
            self._let_go(client.bmc)
            tried.set()

    def _let_go(self, bmc: Bmc) -> None:
        bmc.logins -= 1
        if bmc.forgettable:
            del self._bmcs[bmc.name]
        # After a wrong password in a shared Secret, every BMC has refusals to remember.
        if monotonic() >= self._sweep_due:
            self._bmcs = {name: each for name, each in self._bmcs.items() if not each.forgettable}
            self._sweep_due = monotonic() + SWEEP_SECONDS


async def _within(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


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
