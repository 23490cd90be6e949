"""Sessions, Basic authentication and lockout."""

import secrets
import time

from aiohttp import BasicAuth

from metalshard.bench.sim.machine import Machine, Session
from metalshard.bench.sim.messages import Refusal, Reply, Request
from metalshard.bench.sim.model import SESSIONS


def authenticate(request: Request) -> str:
    """Return the ID of the request's session, or "basic"."""
    machine, now = request.machine, time.monotonic()
    session = machine.sessions.get(request.headers.get("x-auth-token", ""))
    if session and now < session.used + machine.quirks.session_seconds:
        session.used = now
        return session.id
    if machine.quirks.basic and "authorization" in request.headers:
        try:
            given = BasicAuth.decode(request.headers["authorization"], "utf-8")
        except ValueError:
            raise Refusal(401, "NoValidSession") from None
        _check(machine, given.login, given.password)
        return "basic"
    raise Refusal(401, "NoValidSession")


def log_in(request: Request) -> Reply:
    machine, quirks, body, now = request.machine, request.machine.quirks, request.json(), time.monotonic()
    if not quirks.sessions:
        raise Refusal(405, "OperationNotAllowed")
    _check(machine, body.get("UserName"), body.get("Password"))
    machine.sessions = {key: each for key, each in machine.sessions.items() if now < each.used + quirks.session_seconds}
    if len(machine.sessions) >= quirks.session_slots:
        raise Refusal(503, "IDRAC.2.8.RAC0218")
    machine.counters.logins += 1
    token, name = secrets.token_hex(16), str(machine.counters.logins)
    machine.sessions[token] = Session(name, request.headers.get("user-agent", ""), now)
    document = {"@odata.id": f"{SESSIONS}/{name}", "@odata.type": "#Session.v1_3_0.Session", "Id": name, "Name": name}
    return Reply(201, document, {"X-Auth-Token": token, "Location": document["@odata.id"]})


def log_out(request: Request) -> Reply:
    for token, session in request.machine.sessions.items():
        if request.path == f"{SESSIONS}/{session.id}":
            del request.machine.sessions[token]
            return Reply()
    raise Refusal(404, "ResourceMissingAtURI", request.path)


def _check(machine: Machine, username: object, password: object) -> None:
    now = time.monotonic()
    if now >= machine.locked_until and (username, password) == (machine.username, machine.password):
        machine.failures = 0
        return
    machine.failures += 1
    machine.counters.failed_logins += 1
    if 0 < machine.quirks.lockout_after <= machine.failures:
        machine.locked_until = now + machine.quirks.lockout_seconds
    raise Refusal(401, "ResourceAtUriUnauthorized")
