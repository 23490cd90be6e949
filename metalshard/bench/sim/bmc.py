"""A BMC's handling of one request, from its faults to its ledger."""

import asyncio
import contextlib
import inspect
import time

from metalshard.bench.sim import hostile, logins, reading
from metalshard.bench.sim.ledger import Write, without_secrets
from metalshard.bench.sim.messages import Answer, Json, Refusal, Reply, Request
from metalshard.bench.sim.model import ROOT, SESSIONS, kind_of
from metalshard.bench.sim.routes import ROUTES


def waits(request: Request) -> bool:
    """Say whether the request needs `intercept`. All others are served without a task, which is much cheaper."""
    return bool(request.machine.interceptors or request.machine.quirks.write_hold)


async def intercept(request: Request) -> Answer:
    try:
        for interceptor in tuple(request.machine.interceptors):
            answer = interceptor(request)
            if inspect.isawaitable(answer):
                answer = await answer
            if answer is not None:
                return answer
    except Refusal as refusal:
        return _error(request, refusal)
    if request.method != "GET" and not request.path.startswith(SESSIONS):
        await asyncio.sleep(request.machine.quirks.write_hold)
    return serve(request)


def serve(request: Request) -> Answer:
    """Carry a request out now."""
    quirks = request.machine.quirks
    if quirks.hostile:
        return hostile.REPLIES[quirks.hostile]()
    if quirks.redirect_to:
        return Reply(307, headers={"Location": quirks.redirect_to + request.target})
    path, mark, query = request.target.partition("?")
    if quirks.slash_redirect and not path.endswith("/"):
        return Reply(quirks.slash_redirect, headers={"Location": f"{path}/{mark}{query}"})
    try:
        if (request.method, request.path) == ("POST", SESSIONS):
            return logins.log_in(request)
        if (request.method, request.path) != ("GET", ROOT):
            request.login = logins.authenticate(request)
        if request.method == "GET":
            return reading.get(request)
        if request.method == "DELETE" and request.path.startswith(SESSIONS):
            return logins.log_out(request)
        return _write(request)
    except Refusal as refusal:
        return _error(request, refusal)


def _write(request: Request) -> Reply:
    machine, document = request.machine, request.machine.document(request.path)
    subject, resource = machine.model.actions.get(request.path) or (kind_of(document or {}), request.path)
    try:
        route = ROUTES.get((request.method, subject))
        if route is None:
            raise Refusal(405, "OperationNotAllowed") if subject else Refusal(404, "ResourceMissingAtURI", request.path)
        if request.method == "PATCH":
            _check_etag(request)
        reply = route(request, resource)
    except Refusal as refusal:
        reply = _error(request, refusal)
    body: Json = {}
    with contextlib.suppress(Refusal):
        body = without_secrets(request.json())
    write = Write(
        time=time.time(),
        machine=machine.name,
        operation=subject[1:] if subject.startswith("#") else f"{request.method} {subject}",
        path=request.path,
        body=body,
        status=reply.status,
        effect=reply.effect,
        login=request.login,
        user_agent=request.headers.get("user-agent", ""),
    )
    machine.writes.append(write)
    machine.fleet.ledger.append(write)
    return reply


def _check_etag(request: Request) -> None:
    policy, given = request.machine.quirks.etag, request.headers.get("if-match")
    if given is None:
        if policy.startswith("required"):
            raise Refusal(428, "PreconditionRequired")
    elif policy == "rejects-any" or given not in ("*", reading.etag(request.machine, request.path).removeprefix("W/")):
        raise Refusal(412, "PreconditionFailed")


def _error(request: Request, refusal: Refusal) -> Reply:
    name, arguments = refusal.message_id.rpartition(".")[2], list(refusal.arguments)
    message = f"{name}: {', '.join(arguments)}" if arguments else name
    info: Json = {"MessageId": refusal.message_id, "Message": message, "MessageArgs": arguments, "Severity": "Warning"}
    if arguments and name.startswith(("Property", "ActionParameter")):
        info["RelatedProperties"] = [f"#/{arguments[-1]}"]
    extended = info if request.machine.quirks.error_as_object else [info]
    error = {"code": refusal.message_id, "message": message, "@Message.ExtendedInfo": extended}
    return Reply(refusal.status, {"error": error})
