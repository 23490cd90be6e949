"""Carries out the operations on event subscriptions. The headers go from their Secret to the BMC and nowhere else."""

import re

from metalshard.crds.meta import Key, SecretReference
from metalshard.crds.subscription import SubscriptionStatus
from metalshard.kube.resources import SECRETS, SUBSCRIPTIONS
from metalshard.worker.context import Context, answer, perform
from metalshard.worker.faults import Standing
from metalshard.worker.lifecycle import subscriptions as op
from metalshard.worker.lifecycle.companion_steps import SetSubscriptionFinalizers
from metalshard.worker.redfish import events
from metalshard.worker.redfish.documents import MAX_URL

MOST_HEADER_BYTES = 16 << 10
_HEADER_VALUE = re.compile(rb"[\t\x20-\x7e]*")


@answer.register
async def _(_query: op.ReadDestinations, context: Context) -> tuple[op.Destination, ...]:
    return tuple(
        op.Destination(events.id_of(doc.path), doc.path, doc.text("Destination", MAX_URL), doc.text("Context", MAX_URL))
        for doc in await events.read_subscriptions((await context.machine()).client)
    )


@answer.register
async def _(query: op.CheckHeaders, context: Context) -> None:
    await _headers(query.secret, context)


@perform.register
async def _(action: op.Subscribe, context: Context) -> None:
    spec = action.spec
    headers = await _headers(spec.http_headers_ref, context) if spec.http_headers_ref else {}
    if id_ := await events.subscribe((await context.machine()).client, spec.destination, spec.context, headers):
        await perform(op.ShowSubscription(action.name, SubscriptionStatus(subscription_id=id_)), context)


@perform.register
async def _(action: op.Unsubscribe, context: Context) -> None:
    await events.unsubscribe((await context.machine()).client, action.path)


@perform.register
async def _(action: op.ShowSubscription, context: Context) -> None:
    status = {"subscriptionID": action.status.subscription_id or None, "error": action.status.error or None}
    await _patch(context, action.name, {"status": status}, status=True)


@perform.register
async def _(action: SetSubscriptionFinalizers, context: Context) -> None:
    await _patch(context, action.name, action.patch, status=False)


async def _patch(context: Context, name: str, patch: dict[str, object], *, status: bool) -> None:
    services, key = context.services, Key(context.host.metadata.namespace, name)
    services.subscriptions.informer.store(await services.client.patch(SUBSCRIPTIONS, key, patch, status=status))


async def _headers(reference: SecretReference, context: Context) -> dict[str, str]:
    namespace, named = context.host.metadata.namespace, f"The headers Secret {reference.name!r:.260}"
    if reference.namespace != namespace:
        raise Standing(f"httpHeadersRef.namespace must be the subscription's own, {namespace}")
    secret = await context.services.client.get(SECRETS, Key(namespace, reference.name))
    if secret is None:
        raise Standing(f"{named} does not exist in namespace {namespace}")
    if sum(len(name) + len(value) for name, value in secret.data.items()) > MOST_HEADER_BYTES:
        raise Standing(f"{named} holds more than {MOST_HEADER_BYTES >> 10} KiB")
    for name, value in secret.data.items():
        if not _HEADER_VALUE.fullmatch(value.strip()):
            raise Standing(f"{named} has a value for {name!r} that is not one line of ASCII text")
    return {name: value.strip().decode() for name, value in secret.data.items()}
