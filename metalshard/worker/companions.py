"""The objects of other kinds that share a host's name, cached for this worker's buckets."""

from collections.abc import Callable, Sequence
from typing import Any

from metalshard.crds import names
from metalshard.crds.host import BareMetalHost
from metalshard.crds.kinds import API_VERSION
from metalshard.crds.meta import Key, Object, ObjectMeta, OwnerReference
from metalshard.kube.client import Client
from metalshard.kube.informer import BucketInformer
from metalshard.kube.resources import HARDWARE_DATA, PREPROVISIONING_IMAGES, Resource

KINDS: tuple[Resource[Any], ...] = (HARDWARE_DATA, PREPROVISIONING_IMAGES)


class Companions:
    def __init__(self, client: Client, namespaces: Sequence[str], wake: Callable[[Key], None]) -> None:
        self.informers: dict[type, BucketInformer[Any]] = {
            kind.model: BucketInformer(client, kind, namespaces, lambda key, _old, _new: wake(key)) for kind in KINDS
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
