"""What all the logins to one BMC share: its limits, its backoff and its accounts. BMCs share nothing."""

import asyncio
import random
from dataclasses import dataclass, field
from time import monotonic

from aiolimiter import AsyncLimiter

from metalshard.settings.bmc import BmcSettings
from metalshard.worker.faults import Passing
from metalshard.worker.redfish.lockout import Lockout
from metalshard.worker.redfish.metrics import LIMITER_WAIT


@dataclass(slots=True)
class Backoff:
    """A pause that doubles, with jitter. Failures within one pause count as one."""

    first: float
    longest: float
    _step: float = 0.0
    _until: float = 0.0

    def fail(self, at_least: float = 0.0) -> float:
        now = monotonic()
        if now >= self._until:
            self._step = min(self._step * 2 or self.first, self.longest)
            self._until = now + self._step * random.uniform(0.5, 1)
        self._until = max(self._until, now + min(at_least, self.longest))
        return self._until - now

    def reset(self) -> None:
        self._step = self._until = 0.0


@dataclass(slots=True)
class Account:
    lockout: Lockout
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while a password is on the wire, so that a refusal is counted before the next try."""


class Bmc:
    """Enter it to take a turn at sending one request."""

    def __init__(self, name: str, settings: BmcSettings) -> None:
        self.name = name
        self.settings = settings
        self.vendor = "unknown"
        self.expand: str | None = None
        """The query that expands a collection; empty where there is none that works, None until known."""
        self.logins = 0
        self._in_flight = asyncio.Semaphore(settings.bmc_concurrency)
        self._rate = AsyncLimiter(settings.bmc_burst, settings.bmc_burst / settings.bmc_rate)
        # Reads and writes back off apart: a BMC that answers polls may go on refusing a write.
        self._reads = Backoff(settings.bmc_backoff_seconds, settings.bmc_backoff_max_seconds)
        self._writes = Backoff(settings.bmc_backoff_seconds, settings.bmc_backoff_max_seconds)
        self._rest_until = 0.0
        self._rest_reason = ""
        self._accounts: dict[str, Account] = {}

    async def __aenter__(self) -> None:
        self._refuse_while_resting()
        started = monotonic()
        await self._in_flight.acquire()
        try:
            await self._rate.acquire()
            if (waited := monotonic() - started) > 0.001:
                LIMITER_WAIT.inc(waited)
            self._refuse_while_resting()
        except BaseException:
            self._in_flight.release()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._in_flight.release()

    def backoff(self, method: str) -> Backoff:
        return self._reads if method == "GET" else self._writes

    def rest(self, seconds: float, reason: str) -> None:
        """Send nothing for a while. Requests fail at once with the reason."""
        self._rest_until, self._rest_reason = monotonic() + seconds, reason

    def account(self, username: str) -> Account:
        if username not in self._accounts:
            lockout = Lockout(self.settings.bmc_relogin_seconds, self.settings.bmc_lockout_seconds)
            self._accounts[username] = Account(lockout)
        return self._accounts[username]

    @property
    def forgettable(self) -> bool:
        """Refusals are remembered past the last host, or recreating one would be a way round the pause."""
        now = monotonic()
        return not self.logins and not any(account.lockout.matters(now) for account in self._accounts.values())

    def _refuse_while_resting(self) -> None:
        if (left := self._rest_until - monotonic()) > 0:
            raise Passing(self._rest_reason, retry_after=left)
