"""One login to one BMC, shared by every request made with the same credentials."""

import asyncio
import hashlib
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from time import monotonic

from metalshard.worker.faults import REFUSED, Denied, Fault, Passing, Standing
from metalshard.worker.machine import Access
from metalshard.worker.redfish.bmc import Bmc
from metalshard.worker.redfish.documents import Doc, canonical, local_path
from metalshard.worker.redfish.metrics import LOGINS
from metalshard.worker.redfish.replies import Reply
from metalshard.worker.redfish.wire import Fence, Wire

ROOT = "/redfish/v1/"
SESSIONS = "/redfish/v1/SessionService/Sessions"
FULL_SECONDS = 600.0
"""How long Basic authentication stands in after the BMC had no free login."""

_FULL = ("SessionLimitExceeded", "RAC0218", "CreateLimitReachedForResource", "maximum number of")


@dataclass(slots=True)
class _Token:
    value: str = field(repr=False)
    path: str
    rejected: bool = False


class Login:
    def __init__(self, bmc: Bmc, access: Access, user_agent: str) -> None:
        self._bmc = bmc
        self._access = access
        self._wire = Wire(bmc, access, user_agent)
        self._account = bmc.account(access.username)
        self._digest = hashlib.sha256(access.password.encode()).digest()
        self._sessions = SESSIONS
        self._token: _Token | None = None
        self._spent: _Token | None = None
        """One that is no longer used, and whose logout has yet to succeed."""
        self._basic_until = 0.0
        self._opening: asyncio.Task[None] | None = None
        self._closing = False

    async def send(
        self, method: str, path: str, body: object, headers: Mapping[str, str], fence: Fence | None, limit: int
    ) -> Reply:
        """Send with credentials. A request refused for a dead token was not carried out, and goes once more."""
        for _ in range(2):
            if (self._token is None or self._token.rejected) and monotonic() >= self._basic_until:
                await self._renew()
            if (token := self._token) is None:
                return await self._send_basic(method, path, body, headers, fence, limit)
            reply = await self._wire.send(
                method, path, body, {**headers, "X-Auth-Token": token.value}, fence=fence, limit=limit
            )
            if reply.status != 401 and not (reply.status == 403 and reply.mentions("NoValidSession")):
                return reply
            token.rejected = True
        raise self._refused()

    def inherit(self, *, proven: bool, refused_seconds_ago: float | None) -> None:
        now = monotonic()
        refused_at = None if refused_seconds_ago is None else now - refused_seconds_ago
        self._account.lockout.inherit(self._digest, now, proven=proven, refused_at=refused_at)

    def fault(self, reply: Reply) -> Fault:
        """Return the fault that a refusal amounts to, and back off if it may pass."""
        kind, way_out = reply.remedy()
        secrets = (self._access.password, self._basic(), self._token.value if self._token else "")
        message = f"BMC {self._bmc.name} answered {reply.request} with {reply.complaint(secrets)}; {way_out}"
        if not issubclass(kind, Passing):
            return kind(message)
        asked = reply.headers.get("Retry-After", "")[:6]
        pause = self._bmc.backoff(reply.method).fail(at_least=int(asked) if asked.isdecimal() else 0)
        if reply.status == 429:
            self._bmc.rest(pause, message)
        return kind(message, retry_after=pause)

    async def end(self) -> bool:
        """Log out for good. Return False if the BMC may still hold the login, and a later call may help."""
        self._closing = True
        if self._opening:
            await asyncio.wait([self._opening])
        return await self._log_out()

    async def close(self) -> None:
        if self._opening:
            self._opening.cancel()
            await asyncio.wait([self._opening])
        await self._wire.close()

    async def _renew(self) -> None:
        """Share one attempt among all who wait. It outlives a cancelled caller, who would else leak the token."""
        if self._closing:  # As for a survey that is still reading when its host's password changes.
            raise Passing(f"the login to BMC {self._bmc.name} has been closed")
        if self._opening is None:
            self._opening = asyncio.create_task(self._open())
            self._opening.add_done_callback(self._opened)
        await asyncio.shield(self._opening)

    def _opened(self, task: asyncio.Task[None]) -> None:
        self._opening = None
        if not task.cancelled():
            task.exception()  # Nobody may be left to collect it.

    async def _open(self) -> None:
        await self._log_out()
        async with self._account.turn:
            self._refuse_while_paused()
            reply = await self._post_credentials()
            if reply.status in (400, 401, 403, 404, 405, 501) and not reply.mentions(*_FULL):
                reply = await self._look_for_sessions(reply)
            token = reply.headers.get("X-Auth-Token", "")
            if reply.ok and token and token.isascii() and token.isprintable():
                path = local_path(reply.headers.get("Location", "")) or (reply.parse() or Doc()).href()
                self._token = _Token(token, path)
                self._account.lockout.accepted(self._digest)
                LOGINS.labels("session").inc()
            elif reply.mentions(*_FULL):
                self._use_basic(FULL_SECONDS)
            elif reply.ok or reply.status in (404, 405, 501) or not self._sessions or reply.mentions("ServiceDisabled"):
                self._use_basic(inf)
            elif reply.status in (400, 401, 403):
                raise self._refused()
            else:
                fault = self.fault(reply)  # Whatever it is, a login changes nothing on the machine.
                raise (Passing if isinstance(fault, Passing) else Standing)(str(fault), retry_after=fault.retry_after)

    async def _post_credentials(self) -> Reply:
        credentials = {"UserName": self._access.username, "Password": self._access.password}
        try:
            return await self._wire.send("POST", self._sessions, credentials)
        except Passing as fault:
            raise Passing(str(fault), retry_after=fault.retry_after) from None

    async def _look_for_sessions(self, refusal: Reply) -> Reply:
        """Ask the service root, which needs no credentials, whether logins are elsewhere or nowhere."""
        missing = refusal.status in (404, 405, 501)
        try:
            answer = await self._wire.send("GET", ROOT)
        except Fault:
            if missing:
                raise
            return refusal
        root = answer.parse() if answer.ok else None
        if not root:
            return refusal
        sessions = root["Links"].link("Sessions")
        if missing and sessions and canonical(sessions) != canonical(self._sessions):
            self._sessions = sessions
            return await self._post_credentials()
        if not sessions and "SessionService" not in root:
            self._sessions = ""
        return refusal

    def _use_basic(self, seconds: float) -> None:
        self._basic_until = monotonic() + seconds
        LOGINS.labels("basic").inc()

    async def _send_basic(
        self, method: str, path: str, body: object, headers: Mapping[str, str], fence: Fence | None, limit: int
    ) -> Reply:
        """Each such request is a try of the password, so they go one at a time."""
        async with self._account.turn:
            self._refuse_while_paused()
            headers = {**headers, "Authorization": f"Basic {self._basic()}"}
            reply = await self._wire.send(method, path, body, headers, fence=fence, limit=limit)
            if reply.status == 401:
                if self._sessions:  # A BMC that was only starting up may have sessions by the next try.
                    self._basic_until = 0.0
                raise self._refused()
            if reply.ok and canonical(path) != canonical(ROOT):
                self._account.lockout.accepted(self._digest)
            return reply

    def _basic(self) -> str:
        return b64encode(f"{self._access.username}:{self._access.password}".encode()).decode()

    async def _log_out(self) -> bool:
        token = self._spent = self._token or self._spent
        self._token = None
        if not token or "session" not in token.path.lower():  # The DELETE is not fenced, so it goes to nothing else.
            return True
        with suppress(Fault):
            reply = await self._wire.send("DELETE", token.path, headers={"X-Auth-Token": token.value}, repeatable=True)
            if reply.ok or not issubclass(reply.remedy()[0], Passing):
                self._spent = None
        return self._spent is None

    def _refuse_while_paused(self) -> None:
        lockout, now = self._account.lockout, monotonic()
        if pause := lockout.pause(self._digest, now):
            raise self._denied(pause)
        if hold := lockout.hold(self._digest, now):
            raise Denied(
                f"BMC {self._bmc.name} has just refused other passwords for this user; this one will be tried after "
                "a pause, so that the account is not locked",
                retry_after=hold,
            )

    def _refused(self) -> Denied:
        LOGINS.labels("refused").inc()
        now = monotonic()
        self._account.lockout.refused(self._digest, now)
        return self._denied(self._account.lockout.pause(self._digest, now))

    def _denied(self, pause: float) -> Denied:
        return Denied(
            f"BMC {self._bmc.name} {REFUSED}; correct the BMC Secret. Until it changes, "
            "tries are spaced out so that the account is not locked",
            retry_after=pause,
        )
