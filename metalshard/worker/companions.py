"""The objects of other kinds that share a host's name, cached for this worker's buckets.

Their lists are longer than the hosts' own, so a host that has work to do does not wait for them.
"""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from metalshard.crds import names
from metalshard.crds.firmware import HostFirmwareComponents, HostFirmwareSettings
from metalshard.crds.host import BareMetalHost
from metalshard.crds.kinds import API_VERSION
from metalshard.crds.meta import Key, Object, ObjectMeta, OwnerReference
from metalshard.kube import resources
from metalshard.kube.bucket_informer import BucketInformer
from metalshard.kube.client import Client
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
        def changed(model: type, key: Key, old: Object | None, new: Object | None) -> None:
            if (item := new or old) and self.informers[model].awaits(item.metadata):
                return
            # Filling an object in is no reason to look at the machine again.
            if not (_asks_nothing(new) and (old is None or _same_spec(old, new))):
                wake(key)

        self._wake = wake
        self._read_ahead: set[Key] = set()
        self.informers: dict[type, BucketInformer[Any]] = {
            kind.model: BucketInformer(
                client,
                kind,
                namespaces,
                partial(changed, kind.model),
                keep=summarise if kind.model is HostFirmwareSettings else None,
                gentle=True,
            )
            for kind in KINDS
        }

    def set_buckets(self, buckets: frozenset[int]) -> None:
        for informer in self.informers.values():
            informer.set_buckets(buckets)

    async def load(self) -> None:
        """Wait for the lists, and wake the hosts that went ahead of them and so may have missed a change."""
        for informer in self.informers.values():
            await informer.synced.wait()
        while self._read_ahead:
            self._wake(self._read_ahead.pop())

    def are_listed(self, host: ObjectMeta) -> bool:
        return not any(informer.awaits(host) for informer in self.informers.values())

    async def read_ahead(self, host: ObjectMeta) -> None:
        """Make `of` right for one host, whether or not the lists have arrived."""
        if late := [informer for informer in self.informers.values() if informer.is_behind(host)]:
            self._read_ahead.add(host.key)
            await asyncio.gather(*(informer.read_ahead(host) for informer in late))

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
