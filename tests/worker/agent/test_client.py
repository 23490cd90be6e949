"""The client against an agent that misbehaves. How a sound one behaves is in `contract`."""

import asyncio
import contextlib
import hashlib
import json
import ssl

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from metalshard.worker.agent import client as agent_client
from metalshard.worker.agent.orders import Flush
from metalshard.worker.agent.values import Endpoint
from metalshard.worker.faults import Passing, Standing, Uncertain

CERTIFICATE = trustme.CA().issue_cert("127.0.0.1")


@contextlib.asynccontextmanager
async def agent_that(handler):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    CERTIFICATE.configure_cert(context)
    der = ssl.PEM_cert_to_DER_cert(CERTIFICATE.cert_chain_pems[0].bytes().decode())
    server = RawTestServer(handler, scheme="https")
    await server.start_server(ssl=context)
    async with contextlib.aclosing(agent_client.AgentClient(contextlib.nullcontext)) as client:
        yield client, Endpoint(f"https://127.0.0.1:{server.port}", hashlib.sha256(der).hexdigest(), "canary-token")
    await server.close()


def failed(name, kind, details):
    record = {"command_name": name, "command_status": "FAILED", "command_error": {"type": kind, "details": details}}
    return json.dumps({"commands": [record]})


@pytest.mark.parametrize(
    ("reply", "fault", "cause"),
    [
        ({"text": "canary"}, Standing, "malformed"),
        ({"text": " " * (33 << 20)}, Standing, "more than"),
        ({"status": 500, "text": "canary"}, Passing, "HTTP 500"),
        ({"status": 307, "headers": {"Location": "/canary"}}, Standing, "HTTP 307"),
    ],
)
async def test_bad_answers_are_named_and_not_quoted(reply, fault, cause):
    async def handler(request):
        return web.Response(**reply)

    async with agent_that(handler) as (client, agent):
        with pytest.raises(fault, match=cause) as raised:
            await client.outcomes(agent)
    assert "canary" not in str(raised.value)


async def test_an_unanswered_order_is_uncertain_and_is_not_sent_again():
    orders = []

    async def handler(request):
        if request.method == "GET":
            return web.json_response({"commands": []})
        orders.append(await request.read())
        request.transport.abort()
        await asyncio.sleep(0)
        return web.Response()

    async with agent_that(handler) as (client, agent):
        await client.outcomes(agent)  # A kept connection is the one that a client might retry on.
        with pytest.raises(Uncertain) as raised:
            await client.give(agent, "uid", Flush())
    assert (len(orders), "canary" in str(raised.value)) == (1, False)


@pytest.mark.parametrize(
    ("listing", "error"),
    [
        (
            failed("execute_deploy_step", "DeploymentError", "canary"),
            "DeploymentError; the agent's log on the host says more",
        ),
        (
            failed("execute_deploy_step", "InvalidImage", "(http://a:canary@web/os?canary"),
            "InvalidImage: http://web/os",
        ),
        (
            failed("execute_deploy_step", "DeploymentError", "Disk (canary) uses MBR partitioning and already has 4"),
            "the image has four primary partitions, and the config drive needs one",
        ),
        (failed("install_bootloader", "DeviceNotFound", "No EFI\npartition"), "DeviceNotFound: No EFI partition"),
    ],
    ids=["may echo user data", "holds a URL", "has a known phrase", "is about disks"],
)
async def test_an_agents_error_is_quoted_only_where_it_is_safe(listing, error):
    async def handler(request):
        return web.Response(text=listing)

    async with agent_that(handler) as (client, agent):
        assert [outcome.error for outcome in await client.outcomes(agent)] == [error]
