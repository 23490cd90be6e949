"""The client for agents' command API.

An agent is trusted by the fingerprint of its certificate alone, which holds however wrong the host's clock is. The
token travels in the URL, so no message here repeats what aiohttp says of a request.
"""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from http import HTTPStatus
from typing import TypeVar

import aiohttp
import msgspec
from prometheus_client import Counter

from metalshard.worker.agent import wire
from metalshard.worker.agent.inventory import Inventory
from metalshard.worker.agent.orders import Order
from metalshard.worker.agent.values import DeployStep, Endpoint, Outcome, Progress
from metalshard.worker.faults import Busy, Fault, Passing, Standing, Uncertain
from metalshard.worker.media.web import read_up_to
from metalshard.worker.shard import Fenced

T = TypeVar("T")

CONNECT_SECONDS = 10
READ_SECONDS = 30
COMMAND_SECONDS = 90
MAX_ANSWER = 512 << 10
"""For the inventory and the deploy steps."""
MAX_REPLY = 32 << 20
"""The list of commands echoes each config drive that the agent was given."""
LARGE_AT_ONCE = 2
"""Replies longer than `MAX_ANSWER` that one worker reads at a time."""
MAX_VALUES = 200_000
"""Decoded, a small JSON value takes many times its size."""
# The agent's server drops a connection after ten idle seconds.
KEEP_ALIVE_SECONDS = 8

REQUESTS = Counter("metalshard_agent_requests", "Requests to agents.", ["method", "result"])


class _Commands(msgspec.Struct):
    commands: list[wire.Record]


class _Step(msgspec.Struct):
    step: str
    priority: int = 0
    reboot_requested: bool = False


class _Steps(msgspec.Struct):
    deploy_steps: dict[str, list[_Step]]


class _Pin(aiohttp.Fingerprint):
    """aiohttp reuses a connection only for a pin that compares equal."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Pin) and other.fingerprint == self.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)


class AgentClient:
    def __init__(self, fence: Callable[[], AbstractContextManager[None]]) -> None:
        """`fence` is entered around each command, and raises if this worker may no longer give one."""
        self._fence = fence
        self._large = asyncio.Semaphore(LARGE_AT_ONCE)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def outcomes(self, agent: Endpoint) -> tuple[Outcome, ...]:
        """Return every command since the agent started, oldest first."""
        reply = _decode(await self._request(agent, None, Passing), _Commands)
        try:
            return tuple(map(wire.outcome, reply.commands))
        except msgspec.DecodeError:
            raise Standing("The agent's list of commands is malformed") from None

    async def inventory(self, agent: Endpoint) -> Inventory:
        return await self._ask(agent, "poll.get_hardware_info", {}, Inventory)

    async def deploy_steps(self, agent: Endpoint, uid: str) -> tuple[DeployStep, ...]:
        offered = await self._ask(agent, "deploy.get_deploy_steps", {"node": wire.node(uid), "ports": []}, _Steps)
        steps = (step for manager in offered.deploy_steps.values() for step in manager)
        return tuple(DeployStep(step.step, step.priority, step.reboot_requested) for step in steps)

    async def give(self, agent: Endpoint, uid: str, order: Order) -> None:
        """Start an order. What comes of it shows in `outcomes`."""
        await self._request(agent, await asyncio.to_thread(wire.command, uid, order), Uncertain)

    async def _ask(self, agent: Endpoint, name: str, params: wire.Json, result: type[T]) -> T:
        try:
            reply = await self._request(agent, {"name": name, "params": params}, Passing, MAX_ANSWER)
        except Fenced as closed:
            raise Busy(f"The agent may not be given a command now: {closed}") from None
        record = _decode(reply, wire.Record)
        if (outcome := wire.outcome(record)).progress is not Progress.SUCCEEDED:
            raise Standing(f"The agent failed to run {name}: {outcome.error}")
        return _decode(record.command_result, result)

    async def _request(
        self, agent: Endpoint, command: wire.Json | None, unanswered: type[Passing], limit: int = MAX_REPLY
    ) -> bytes:
        method = "POST" if command else "GET"
        try:
            with self._fence() if command else nullcontext():
                body = await self._exchange(agent, method, command, unanswered, limit)
        except Fault as fault:
            REQUESTS.labels(method, type(fault).__name__.lower()).inc()
            raise
        REQUESTS.labels(method, "ok").inc()
        return body

    async def _exchange(
        self, agent: Endpoint, method: str, command: wire.Json | None, unanswered: type[Passing], limit: int
    ) -> bytes:
        where = f"The agent at {agent.url}"
        data = msgspec.json.encode(command) if command else None
        try:
            async with self._session.request(
                method,
                f"{agent.url}/v1/commands/",
                params={"agent_token": agent.token},
                data=aiohttp.BytesPayload(data, content_type="application/json") if data else None,
                ssl=_Pin(bytes.fromhex(agent.fingerprint)),
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(
                    total=COMMAND_SECONDS if command else READ_SECONDS, connect=CONNECT_SECONDS
                ),
            ) as response:
                body = await self._read(response, limit)
        except aiohttp.ServerFingerprintMismatch:
            raise Passing(f"{where} shows another certificate than in its heartbeat") from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise Passing(f"{where} cannot be reached from the operator") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise unanswered(f"{where} gave no answer ({type(error).__name__})") from None
        if response.status == HTTPStatus.CONFLICT:
            raise Busy(f"{where} is running another command")
        if response.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise unanswered(f"{where} answered with HTTP {response.status}")
        if response.status != HTTPStatus.OK:
            raise Standing(f"{where} refused the request with HTTP {response.status}")
        if body is None:
            raise Standing(f"{where} sent more than {limit >> 10:,} KiB or {MAX_VALUES:,} values")
        return body

    async def _read(self, response: aiohttp.ClientResponse, limit: int) -> bytes | None:
        """Return None for a body past the limits, so that no fault's traceback keeps it alive."""
        body = await read_up_to(response, MAX_ANSWER + 1)
        if MAX_ANSWER < len(body) <= limit:
            async with self._large:
                body += await read_up_to(response, limit + 1 - len(body))
        return body if len(body) <= limit and sum(map(body.count, b",[{")) <= MAX_VALUES else None


def _decode(data: bytes | msgspec.Raw, model: type[T]) -> T:
    try:
        return msgspec.json.decode(data, type=model, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise Standing(f"The agent's answer is malformed: {error}") from None
