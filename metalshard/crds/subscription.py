"""The BMCEventSubscription kind."""

from typing import Annotated

from msgspec import field

from metalshard.crds.meta import ATOMIC, Model, Object, SecretReference


class SubscriptionSpec(Model, frozen=True, kw_only=True):
    host_name: str = ""
    """The host, in this namespace, whose BMC sends the alerts."""
    destination: str = ""
    """The URL that the BMC posts them to. It needs a path, if only a slash."""
    context: str = ""
    """Text that the BMC repeats in each alert."""
    http_headers_ref: Annotated[SecretReference, ATOMIC] | None = None
    """Secret whose keys and values the BMC sends as HTTP headers. Its namespace must be spelled out."""


class SubscriptionStatus(Model, frozen=True, kw_only=True):
    subscription_id: str = field(default="", name="subscriptionID")
    """The BMC's ID for the subscription."""
    error: str = ""
    """What went wrong, or empty."""


class BMCEventSubscription(Object, frozen=True, kw_only=True):
    """Has a host's BMC send its alerts to a URL."""

    spec: SubscriptionSpec = SubscriptionSpec()
    """The subscription. To change it, delete this object and make another."""
    status: SubscriptionStatus = SubscriptionStatus()
    """Whether the BMC has it."""
