"""Writes a host's DataImage."""

from datetime import UTC, datetime

import msgspec
from msgspec.structs import replace

from metalshard.crds.images import AttachedImage, DataImage, DataImageError, DataImageStatus
from metalshard.kube.resources import DATA_IMAGES
from metalshard.worker.context import Context, perform
from metalshard.worker.lifecycle.companion_steps import SetImageFinalizers
from metalshard.worker.lifecycle.dataimage import ShowAttached, ShowImageOutcome


@perform.register
async def _(action: SetImageFinalizers, context: Context) -> None:
    services = context.services
    services.companions.store(await services.client.patch(DATA_IMAGES, context.host.metadata.key, action.patch))


@perform.register
async def _(action: ShowAttached, context: Context) -> None:
    await _write(context, replace(_status(context), attached_image=AttachedImage(url=action.url)))


@perform.register
async def _(action: ShowImageOutcome, context: Context) -> None:
    status = _status(context)
    count = status.error.count + 1 if action.error else 0
    await _write(context, replace(status, error=DataImageError(count=count, message=action.error)))


def _status(context: Context) -> DataImageStatus:
    image = context.services.companions.of(context.host.metadata.key).get(DataImage)
    return image.status if isinstance(image, DataImage) else DataImageStatus()


async def _write(context: Context, status: DataImageStatus) -> None:
    services = context.services
    now = datetime.now(UTC).replace(microsecond=0)
    fields = msgspec.to_builtins({"attachedImage": status.attached_image, "error": status.error, "lastReconciled": now})
    image = await services.client.patch(DATA_IMAGES, context.host.metadata.key, {"status": fields}, status=True)
    services.companions.store(image)
