"""Carries out the operations on BIOS settings and firmware."""

from metalshard.crds.firmware import HostFirmwareComponents, HostFirmwareSettings, HostUpdatePolicy
from metalshard.kube.resources import FIRMWARE_COMPONENTS, FIRMWARE_SETTINGS, UPDATE_POLICIES
from metalshard.worker.context import Context, Services, answer, perform
from metalshard.worker.firmware.publisher import Publisher
from metalshard.worker.firmware.values import Bios, Installed, Route, Task
from metalshard.worker.lifecycle.firmware import operations as op
from metalshard.worker.redfish import bios, updates


def _unrecorded_tasks(_services: Services) -> dict[str, str]:
    """The path of each update's task, by host UID, from the BMC's answer until the host's record has it."""
    return {}


@answer.register
async def _(_query: op.ReadSettings, context: Context) -> HostFirmwareSettings | None:
    return await context.services.client.get(FIRMWARE_SETTINGS, context.host.metadata.key)


@answer.register
async def _(_query: op.ReadComponents, context: Context) -> HostFirmwareComponents | None:
    return await context.services.client.get(FIRMWARE_COMPONENTS, context.host.metadata.key)


@answer.register
async def _(_query: op.ReadPolicy, context: Context) -> HostUpdatePolicy | None:
    return await context.services.client.get(UPDATE_POLICIES, context.host.metadata.key)


@answer.register
async def _(_query: op.ReadBios, context: Context) -> Bios:
    return await context.services.shared(Publisher).bios(context)


@answer.register
async def _(_query: op.ReadInstalled, context: Context) -> Installed:
    return await updates.read_installed(await context.machine())


@answer.register
async def _(query: op.ReadVersion, context: Context) -> str:
    return await updates.read_version(await context.machine(), query.component)


@answer.register
async def _(query: op.ReadRoute, context: Context) -> Route:
    return await updates.read_route(await context.machine(), query.component)


@answer.register
async def _(query: op.ReadTask, context: Context) -> Task:
    tasks, uid = context.services.shared(_unrecorded_tasks), context.host.metadata.uid
    if tasks.get(uid) == query.path:
        del tasks[uid]
    task = await updates.read_task(await context.machine(), query.path or tasks.get(uid, ""))
    if not query.path and uid in tasks:
        tasks[uid] = task.path  # A job may have taken over.
    return task


@perform.register
async def _(action: op.StageSettings, context: Context) -> None:
    await bios.stage_settings(await context.machine(), dict(action.changes))


@perform.register
async def _(action: op.SendUpdate, context: Context) -> None:
    tasks, uid = context.services.shared(_unrecorded_tasks), context.host.metadata.uid
    tasks.pop(uid, None)
    tasks[uid] = await updates.send_update(await context.machine(), action.route, action.url)


@perform.register
async def _(_action: op.PublishSettings, context: Context) -> None:
    await context.services.shared(Publisher).settings(context)


@perform.register
async def _(action: op.PublishComponents, context: Context) -> None:
    await context.services.shared(Publisher).components(context, action.flashed)
