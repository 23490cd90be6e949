"""Steps on a host's companions whose failure must not become the host's."""

from dataclasses import dataclass

from metalshard.crds import names
from metalshard.crds.images import DataImage
from metalshard.crds.subscription import BMCEventSubscription
from metalshard.worker.lifecycle.operations import ObjectAction
from metalshard.worker.lifecycle.steps import Act, Action
from metalshard.worker.lifecycle.view import View


@dataclass(frozen=True, slots=True)
class SetFinalizers(ObjectAction):
    name: str
    version: str
    finalizers: tuple[str, ...]

    @property
    def patch(self) -> dict[str, object]:
        return {"metadata": {"resourceVersion": self.version, "finalizers": self.finalizers}}

    def __str__(self) -> str:
        return f"change the finalizers of {self.name}"


class SetImageFinalizers(SetFinalizers):
    pass


class SetSubscriptionFinalizers(SetFinalizers):
    pass


def attempt(view: View, action: Action) -> Act | None:
    """Carry an action out once in a pass, and go on whatever came of it."""
    return None if action in view.facts else view.act(action)


def guard(view: View, companion: DataImage | BMCEventSubscription, *, on_bmc: bool) -> Act | None:
    """Hold a companion with its finalizer until it is deleted and has left nothing on a BMC that we manage."""
    if isinstance(companion, DataImage):
        kind: type[SetFinalizers] = SetImageFinalizers
        ours = names.DATA_IMAGE_FINALIZER
    else:
        kind, ours = SetSubscriptionFinalizers, names.SUBSCRIPTION_FINALIZER
    meta = companion.metadata
    if meta.deletion_timestamp is None:
        finalizers = tuple(dict.fromkeys((*meta.finalizers, ours)))
    elif on_bmc and names.DETACHED not in view.annotations:
        return None
    else:
        finalizers = tuple(name for name in meta.finalizers if name != ours)
    return None if finalizers == meta.finalizers else attempt(view, kind(meta.name, meta.resource_version, finalizers))
