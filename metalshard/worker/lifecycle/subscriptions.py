"""A host's event subscriptions. Their faults show on the subscription, and never on the host.

The BMC's own list is read before any is made, so one that was made and never recorded is found, not made again.
"""

import re
import zlib
from dataclasses import dataclass, field
from typing import ClassVar

from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.address import redact
from metalshard.crds.meta import SecretReference
from metalshard.crds.subscription import BMCEventSubscription, SubscriptionSpec, SubscriptionStatus
from metalshard.worker.faults import Fault
from metalshard.worker.lifecycle import companion_steps
from metalshard.worker.lifecycle.companion_steps import attempt
from metalshard.worker.lifecycle.errors import LONGEST_MESSAGE
from metalshard.worker.lifecycle.operations import IsCrdBeingDeleted, ObjectAction
from metalshard.worker.lifecycle.steps import Action, Query, Step
from metalshard.worker.lifecycle.view import View

CHECK_POLLS = 20
"""A subscription that is in place is looked for at one poll in so many."""
RETRY_POLLS = 4


@dataclass(frozen=True, slots=True)
class Destination:
    """A subscription as the BMC has it."""

    id: str
    path: str
    url: str = field(repr=False)
    context: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class ReadDestinations(Query[tuple[Destination, ...]]):
    pass


@dataclass(frozen=True, slots=True)
class CheckHeaders(Query[None]):
    """See that the Secret makes valid headers. They stay with the executor."""

    secret: SecretReference
    about_machine: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class Subscribe(Action):
    """Also records the new ID, if the BMC's answer gives it."""

    name: str
    spec: SubscriptionSpec = field(repr=False)

    def __str__(self) -> str:
        return f"create the event subscription {self.name}"


@dataclass(frozen=True, slots=True)
class Unsubscribe(Action):
    path: str

    def __str__(self) -> str:
        return f"delete the event subscription {self.path}"


@dataclass(frozen=True, slots=True)
class ShowSubscription(ObjectAction):
    name: str
    status: SubscriptionStatus

    def __str__(self) -> str:
        return f"write the status of the event subscription {self.name}"


def guard(view: View) -> Step | None:
    """Keep the finalizers right, in any state of the host and with no word to its BMC."""
    for each in view.subscriptions:
        on_bmc = bool(each.status.subscription_id or view.record.subscribing)
        if step := companion_steps.guard(view, each, on_bmc=on_bmc):
            return step
    return None


def tend(view: View) -> Step | None:
    if step := guard(view):
        return step
    for each in view.subscriptions:
        if _due(view, each) and (step := _reporting(view, each)):
            return step
    return None if _in_doubt(view) else view.remember(subscribing=None)


def dismiss(view: View) -> Step | None:
    """The host is being deleted, so its BMC stops sending. One try is made."""
    for each in view.subscriptions:
        if each.status.subscription_id and (step := _reporting(view, each)):
            return step
    return None


def _due(view: View, subscription: BMCEventSubscription) -> bool:
    meta, status = subscription.metadata, subscription.status
    if names.SUBSCRIPTION_FINALIZER not in meta.finalizers:
        return False
    begun = any(isinstance(each, ReadDestinations | Subscribe | Unsubscribe) for each in view.facts)
    if begun or meta.deletion_timestamp or view.record.subscribing:
        return True
    if not (status.error or status.subscription_id):
        return True
    # Each period holds one poll, so this paces and spreads the checks with nothing to remember.
    period = int(view.now.timestamp() / view.settings.lifecycle.poll_seconds) + zlib.crc32(
        view.host.metadata.uid.encode()
    )
    return period % (RETRY_POLLS if status.error else CHECK_POLLS) == 0


def _reporting(view: View, subscription: BMCEventSubscription) -> Step | None:
    leaving = view.deleted or subscription.metadata.deletion_timestamp
    try:
        return _remove(view, subscription) if leaving else _keep(view, subscription)
    except Fault as fault:
        return _show(view, subscription, subscription.status.subscription_id, str(fault)[:LONGEST_MESSAGE])


def _keep(view: View, subscription: BMCEventSubscription) -> Step | None:
    spec, recorded = subscription.spec, subscription.status.subscription_id
    subscribe, found = Subscribe(subscription.metadata.name, spec), _own(view, subscription)
    # A BMC does not show headers, so one with headers is trusted only if we are known to have sent it.
    sent = subscribe in view.facts or view.record.subscribing
    if found and (found[0].id == recorded or sent or not spec.http_headers_ref):
        return _show(view, subscription, found[0].id) or (view.act(Unsubscribe(found[1].path)) if found[1:] else None)
    if subscribe in view.facts:
        # What cannot be recognised would be made again and again, until the BMC is full.
        if garbled := [each for each in view.read(ReadDestinations()) if each.id == recorded]:
            return view.act(Unsubscribe(garbled[0].path))
    elif _in_doubt(view):
        return None
    elif recorded:
        return _show(view, subscription, "")
    if spec.http_headers_ref:
        view.read(CheckHeaders(spec.http_headers_ref))
    if found:
        return view.act(Unsubscribe(found[0].path))
    intent, after = replace(view.record, subscribing=view.clock), replace(view.record, subscribing=None)
    return view.act(subscribe, intent=intent, after=after)


def _remove(view: View, subscription: BMCEventSubscription) -> Step | None:
    if (found := _own(view, subscription)) and not view.read(IsCrdBeingDeleted(of_subscriptions=True)):
        return view.act(Unsubscribe(found[-1].path))
    return _show(view, subscription, "")


def _own(view: View, subscription: BMCEventSubscription) -> list[Destination]:
    """List what the BMC has for this object, the recorded one first. BMCs reuse IDs, and respell URLs."""
    spec, recorded = subscription.spec, subscription.status.subscription_id
    taken = {each.status.subscription_id for each in view.subscriptions if each is not subscription}
    listed = [each for each in view.read(ReadDestinations()) if _site(each.url) == _site(spec.destination)]
    known = [each for each in listed if each.id == recorded and spec.context.startswith(each.context)]
    alike = [each for each in listed if (each.url, each.context) == (spec.destination, spec.context)]
    return known + [each for each in alike if each.id != recorded and each.id not in taken]


def _site(url: str) -> str:
    return re.sub(r":(80|443)(?=/|$)", "", redact(url).lower(), count=1).rstrip("/")


def _in_doubt(view: View) -> bool:
    """Say whether the BMC may still be carrying out a request that got no answer."""
    sent = view.record.subscribing
    return sent is not None and view.seconds_since(sent) < view.settings.bmc.bmc_request_seconds


def _show(view: View, subscription: BMCEventSubscription, id_: str, error: str = "") -> Step | None:
    status = SubscriptionStatus(subscription_id=id_, error=error)
    return (
        None if status == subscription.status else attempt(view, ShowSubscription(subscription.metadata.name, status))
    )
