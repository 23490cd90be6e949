"""Carries out the operations that need only the API and a BMC. Importing this registers all the others too."""

import msgspec

import metalshard.worker.agent.performers
import metalshard.worker.dataimages
import metalshard.worker.firmware.performers
import metalshard.worker.raid
import metalshard.worker.subscriptions  # noqa: F401
from metalshard.crds import names
from metalshard.crds.hardware import Hardware, HardwareData, HardwareDataSpec
from metalshard.kube.patch import merge_patch
from metalshard.kube.resources import HARDWARE_DATA
from metalshard.worker.companions import metadata_for
from metalshard.worker.context import Context
from metalshard.worker.context import answer as answer
from metalshard.worker.context import perform as perform
from metalshard.worker.lifecycle import operations as op
from metalshard.worker.machine import SecureBoot, Slot, System


@answer.register
async def _(_query: op.ReadCredentials, context: Context) -> tuple[str, ...]:
    return (await context.read_login()).versions


@answer.register
async def _(query: op.IsCrdBeingDeleted, context: Context) -> bool:
    services = context.services
    return await (
        services.subscription_crd_deletion if query.of_subscriptions else services.crd_deletion
    ).is_under_way()


@answer.register
async def _(_query: op.ReadHardwareData, context: Context) -> HardwareData | None:
    return await context.services.client.get(HARDWARE_DATA, context.host.metadata.key)


@answer.register
async def _(_query: op.ReadSystem, context: Context) -> System:
    return await (await context.machine()).system()


@answer.register
async def _(_query: op.ReadInventory, context: Context) -> Hardware:
    return await (await context.machine()).inventory()


@answer.register
async def _(_query: op.ReadSlots, context: Context) -> tuple[Slot, ...]:
    return await (await context.machine()).slots()


@answer.register
async def _(_query: op.ReadSecureBoot, context: Context) -> SecureBoot:
    return await (await context.machine()).secure_boot()


@perform.register
async def _(action: op.SetPower, context: Context) -> None:
    await (await context.machine()).reset(action.reset)


@perform.register
async def _(action: op.SetBoot, context: Context) -> None:
    await (await context.machine()).set_boot(action.boot)


@perform.register
async def _(action: op.InsertMedia, context: Context) -> None:
    await (await context.machine()).insert(action.slot, action.url)


@perform.register
async def _(action: op.EjectMedia, context: Context) -> None:
    await (await context.machine()).eject(action.slot)


@perform.register
async def _(action: op.SetSecureBoot, context: Context) -> None:
    await (await context.machine()).set_secure_boot(action.enabled)


@perform.register
async def _(action: op.PublishHardware, context: Context) -> None:
    client, key = context.services.client, context.host.metadata.key
    spec = HardwareDataSpec(hardware=action.hardware)
    data = await client.get(HARDWARE_DATA, key)
    if data and data.metadata.deletion_timestamp:
        await _release(data, context)
        data = await client.get(HARDWARE_DATA, key)
    if data is None:
        metadata = metadata_for(context.host, controller=True, finalizers=(names.HARDWARE_DATA_FINALIZER,))
        data = await client.create(HARDWARE_DATA, key.namespace, HardwareData(metadata=metadata, spec=spec))
    elif patch := merge_patch(msgspec.to_builtins(data.spec), msgspec.to_builtins(spec)):
        data = await client.patch(HARDWARE_DATA, key, {"spec": patch})
    context.services.companions.store(data)


@perform.register
async def _(_action: op.ReleaseHardwareData, context: Context) -> None:
    if data := await context.services.client.get(HARDWARE_DATA, context.host.metadata.key):
        await _release(data, context)


async def _release(data: HardwareData, context: Context) -> None:
    others = [name for name in data.metadata.finalizers if name != names.HARDWARE_DATA_FINALIZER]
    patch = {"metadata": {"resourceVersion": data.metadata.resource_version, "finalizers": others}}
    await context.services.client.patch(HARDWARE_DATA, data.metadata.key, patch)
