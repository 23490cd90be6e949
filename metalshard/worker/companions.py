"""The objects of other kinds that share a host's name, cached for this worker's buckets."""

from collections.abc import Callable, Sequence
from typing import Any

from metalshard.crds import names
from metalshard.crds.firmware import HostFirmwareComponents, HostFirmwareSettings
from metalshard.crds.host import BareMetalHost
from metalshard.crds.kinds import API_VERSION
from metalshard.crds.meta import Key, Object, ObjectMeta, OwnerReference
from metalshard.kube import resources
from metalshard.kube.client import Client
from metalshard.kube.informer import BucketInformer
from metalshard.kube.resources import Resource
from metalshard.worker.lifecycle.firmware.verdicts import asks, summarise

KINDS: tuple[Resource[Any], ...] = (
    resources.HARDWARE_DATA,
    resources.PREPROVISIONING_IMAGES,
    resources.FIRMWARE_SETTINGS,
    resources.FIRMWARE_COMPONENTS,
    resources.UPDATE_POLICIES,
    resources.DATA_IMAGES,
)


class Companions:
    def __init__(self, client: Client, namespaces: Sequence[str], wake: Callable[[Key], None]) -> None:
        def changed(key: Key, old: Object | None, new: Object | None) -> None:
            # Filling an object in is no reason to look at the machine again.
            if not (_asks_nothing(new) and (old is None or _same_spec(old, new))):
                wake(key)

        self.informers: dict[type, BucketInformer[Any]] = {
            kind.model: BucketInformer(
                client, kind, namespaces, changed, keep=summarise if kind.model is HostFirmwareSettings else None
            )
            for kind in KINDS
        }

    def of(self, key: Key) -> dict[type, Object]:
        return {model: item for model, informer in self.informers.items() if (item := informer.items.get(key))}

    def store(self, item: Object) -> None:
        """Cache the response to a write or a live read."""
        self.informers[type(item)].store(item)


def metadata_for(host: BareMetalHost, *, controller: bool, finalizers: tuple[str, ...] = ()) -> ObjectMeta:
    """Return a new companion's metadata, complete, so that the leader has nothing to add."""
    meta = host.metadata
    owner = OwnerReference(
        api_version=API_VERSION, kind=BareMetalHost.__name__, name=meta.name, uid=meta.uid, controller=controller
    )
    return ObjectMeta(
        name=meta.name,
        namespace=meta.namespace,
        labels={names.BUCKET_LABEL: meta.labels[names.BUCKET_LABEL]},
        owner_references=(owner,),
        finalizers=finalizers,
    )


def _asks_nothing(item: Object | None) -> bool:
    return isinstance(item, HostFirmwareSettings | HostFirmwareComponents) and not asks(item)


def _same_spec(old: Object, new: Object | None) -> bool:
    return new is not None and (old.metadata.uid, old.metadata.generation) == (
        new.metadata.uid,
        new.metadata.generation,
    )
