"""Carries out the operations of hardware RAID."""

from metalshard.worker.context import Context, answer, perform
from metalshard.worker.lifecycle.raid import CreateVolume, DeleteVolume, ReadControllers
from metalshard.worker.redfish import storage
from metalshard.worker.storage import Controller


@answer.register
async def _(_query: ReadControllers, context: Context) -> tuple[Controller, ...]:
    return await storage.read_controllers(await context.machine())


@perform.register
async def _(action: CreateVolume, context: Context) -> None:
    await storage.create_volume(await context.machine(), action.collection, action.volume, staged=action.staged)


@perform.register
async def _(action: DeleteVolume, context: Context) -> None:
    await storage.delete_volume(await context.machine(), action.path, staged=action.staged)
