"""Carries out the lifecycle's operations that concern the agent."""

from typing import Self

import msgspec
from async_lru import alru_cache
from msgspec.structs import replace

from metalshard.crds.deployment import Image
from metalshard.crds.images import PreprovisioningImage
from metalshard.crds.meta import Key
from metalshard.kube.errors import Conflict
from metalshard.kube.patch import merge_patch
from metalshard.kube.resources import HOSTS, PREPROVISIONING_IMAGES
from metalshard.worker.agent import images, secrets
from metalshard.worker.agent.client import AgentClient
from metalshard.worker.agent.inventory import Inventory
from metalshard.worker.agent.values import CheckedImage, ConfigDrive, DeployStep, Outcome
from metalshard.worker.companions import metadata_for
from metalshard.worker.context import Context, Services, answer, perform
from metalshard.worker.faults import Fault, Passing
from metalshard.worker.gateway.keys import ISO_NAME, SECRET_NAME, Keys, Ticket
from metalshard.worker.lifecycle.agent import operations as op
from metalshard.worker.lifecycle.steps import Impact
from metalshard.worker.media.web import open_session

CHECKED_IMAGES = 1024
CHECK_HOLDS_SECONDS = 10
"""However many hosts want an image, a worker asks its server this seldom."""


class _Tools:
    """What a worker's hosts share. It is made when the first of them needs the agent."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._web = open_session(services.settings.agent.image_ca_file)
        self.agents = AgentClient(services.shard.writing)
        self.keys = alru_cache(1)(self._read_keys)
        self.check = alru_cache(CHECKED_IMAGES, ttl=CHECK_HOLDS_SECONDS)(self._check)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.check.cache_close()
        await self.agents.aclose()
        await self._web.close()

    async def _read_keys(self) -> Keys:
        if keys := await Keys.read(self._services.client):
            return keys
        raise Passing(f"The gateway has not created its Secret {SECRET_NAME}. See the operator's log")

    async def _check(self, image: Image) -> CheckedImage | Fault:
        try:
            return await images.check(self._web, image)
        except Fault as fault:
            return fault


def _tools(context: Context) -> _Tools:
    return context.services.shared(_Tools)


@answer.register
async def _(query: op.Derive, context: Context) -> op.Derived:
    settings, keys = context.services.settings.agent, await _tools(context).keys()
    ticket = Ticket.of(context.host.metadata, query.boot)
    base = settings.gateway_http_url if settings.media_over_http else settings.gateway_url
    url = f"{base.rstrip('/')}{keys.path('media', ticket)}/{ISO_NAME}"
    return op.Derived(url, keys.token(ticket), keys.unseal(ticket, query.sealed))


@answer.register
async def _(query: op.CheckImage, context: Context) -> CheckedImage:
    if not context.services.settings.agent.image_check:
        return images.as_given(query.image)
    checked = await _tools(context).check(query.image)
    if isinstance(checked, Fault):
        raise checked.with_traceback(None)
    return checked


@answer.register
async def _(_query: op.ReadConfigDrive, context: Context) -> ConfigDrive:
    return await secrets.config_drive(context.services.client, context.host)


@answer.register
async def _(query: op.CheckNetworkData, context: Context) -> str:
    key = Key(context.host.metadata.namespace, query.name)
    _, secret = await secrets.agent_network_data(context.services.client, key)
    return secret.metadata.resource_version


@answer.register
async def _(query: op.ReadOutcomes, context: Context) -> tuple[Outcome, ...]:
    return await _tools(context).agents.outcomes(query.agent)


@answer.register
async def _(query: op.ReadAgentInventory, context: Context) -> Inventory:
    return await _tools(context).agents.inventory(query.agent)


@answer.register
async def _(query: op.ReadDeploySteps, context: Context) -> tuple[DeployStep, ...]:
    return await _tools(context).agents.deploy_steps(query.agent, context.host.metadata.uid)


@perform.register
async def _(action: op.Give, context: Context) -> None:
    metadata = context.host.metadata
    if action.impact is Impact.DESTROY:
        # The job was recorded minutes ago, and the cache may have missed a pause or a spared disk since.
        live = await context.services.client.get(HOSTS, metadata.key)
        if live is None or live.metadata.resource_version != metadata.resource_version:
            raise Conflict("the host has changed")
    await _tools(context).agents.give(action.agent, metadata.uid, action.order)


@perform.register
async def _(action: op.RequestImage, context: Context) -> None:
    client, key = context.services.client, context.host.metadata.key
    if image := await client.get(PREPROVISIONING_IMAGES, key):
        spec = merge_patch(msgspec.to_builtins(image.spec), msgspec.to_builtins(action.spec))
        image = await client.patch(PREPROVISIONING_IMAGES, key, {"metadata": {"labels": action.labels}, "spec": spec})
    else:
        metadata = replace(metadata_for(context.host, controller=True), labels=action.labels)
        new = PreprovisioningImage(metadata=metadata, spec=action.spec)
        image = await client.create(PREPROVISIONING_IMAGES, key.namespace, new)
    context.services.companions.store(image)


@perform.register
async def _(action: op.AnswerImage, context: Context) -> None:
    client, key = context.services.client, context.host.metadata.key
    patch = {"status": merge_patch(msgspec.to_builtins(action.old), msgspec.to_builtins(action.new))}
    context.services.companions.store(await client.patch(PREPROVISIONING_IMAGES, key, patch, status=True))
