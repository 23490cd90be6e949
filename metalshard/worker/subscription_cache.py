"""The BMCEventSubscriptions of this worker's buckets, by host. Unlike other companions they can have any name."""

from collections.abc import Callable, Sequence

from metalshard.crds.meta import Key
from metalshard.crds.subscription import BMCEventSubscription
from metalshard.kube.bucket_informer import BucketInformer
from metalshard.kube.client import Client
from metalshard.kube.resources import SUBSCRIPTIONS


class SubscriptionCache:
    def __init__(self, client: Client, namespaces: Sequence[str], wake: Callable[[Key], None]) -> None:
        self.informer = BucketInformer(client, SUBSCRIPTIONS, namespaces, self._on_change)
        self._wake = wake
        self._by_host: dict[Key, dict[str, BMCEventSubscription]] = {}

    def of(self, host: Key) -> tuple[BMCEventSubscription, ...]:
        found = self._by_host.get(host)
        return tuple(found[name] for name in sorted(found)) if found else ()

    def _on_change(self, key: Key, old: BMCEventSubscription | None, new: BMCEventSubscription | None) -> None:
        if old:
            host = Key(key.namespace, old.spec.host_name)
            del self._by_host[host][key.name]
            if not self._by_host[host]:
                del self._by_host[host]
        if new:
            host = Key(key.namespace, new.spec.host_name)
            self._by_host.setdefault(host, {})[key.name] = new
            # A failure that we report must not prompt its own retry.
            if (
                not old
                or old.status == new.status
                or old.metadata.deletion_timestamp != new.metadata.deletion_timestamp
            ):
                self._wake(host)
