"""The few fields that the index decodes.

Whatever a user can write freely is read as plain text here, so that no host is ever too malformed to be indexed.
"""

from typing import Any

from msgspec import field, to_builtins

from metalshard.crds import names
from metalshard.crds.kinds import API_VERSION
from metalshard.crds.meta import Key, Model, Object, Time


class Labels(Model, frozen=True):
    bucket: str | None = field(default=None, name=names.BUCKET_LABEL)
    environment: str | None = field(default=None, name=names.SECRET_LABEL)
    move: str | None = field(default=None, name=names.MOVE_LABEL)


class Annotations(Model, frozen=True):
    paused: str | None = field(default=None, name=names.PAUSED)
    delete_for_move: str | None = field(default=None, name=names.DELETE_FOR_MOVE)
    status: str = field(default="", name=names.STATUS)
    record: str = field(default="", name=names.RECORD)
    grant: str = field(default="", name=names.GRANT)


class Owner(Model, frozen=True):
    """An owner reference that encodes as it was read, as `false` and unset differ to the API server."""

    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool | None = None
    block_owner_deletion: bool | None = None

    @property
    def is_host(self) -> bool:
        return self.kind == "BareMetalHost" and self.api_version.startswith("metal3.io/")

    @classmethod
    def host(cls, name: str, uid: str) -> "Owner":
        return cls(API_VERSION, "BareMetalHost", name, uid)


class Metadata(Model, frozen=True, kw_only=True):
    """Without annotations, in which `kubectl apply` leaves a copy of a Secret's values."""

    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: Labels = Labels()
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[Owner, ...] = ()
    deletion_timestamp: Time | None = None

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


class Stub(Object, frozen=True, kw_only=True):
    metadata: Metadata = Metadata()  # type: ignore[assignment]  # It has all that an informer reads.


class SubscriptionSpec(Model, frozen=True):
    host_name: str = ""


class SubscriptionStatus(Model, frozen=True):
    error: str = ""


class Subscription(Stub, frozen=True, kw_only=True):
    spec: SubscriptionSpec = SubscriptionSpec()
    status: SubscriptionStatus = SubscriptionStatus()


class HostMetadata(Metadata, frozen=True, kw_only=True):
    annotations: Annotations = Annotations()
    creation_timestamp: Time | None = None


class Bmc(Model, frozen=True):
    address: str = ""
    credentials_name: str = ""


class Spec(Model, frozen=True):
    bmc: Bmc = Bmc()
    boot_mac: str = field(default="", name="bootMACAddress")
    preprovisioning_network_data_name: str = ""


class Named(Model, frozen=True):
    name: str = ""


class Credentials(Model, frozen=True):
    credentials: Named | None = None


class Provisioning(Model, frozen=True):
    state: str = ""
    id: str = field(default="", name="ID")


class Status(Model, frozen=True):
    good_credentials: Credentials | None = None
    provisioning: Provisioning = Provisioning()
    error_type: str = ""
    last_updated: str | None = None


class Host(Stub, frozen=True, kw_only=True):
    metadata: HostMetadata = HostMetadata()
    spec: Spec = Spec()
    status: Status = Status()


def conditional(version: str, metadata: dict[str, Any]) -> dict[str, Any]:
    """Return a merge patch that applies only to this version of an object."""
    return {"metadata": {"resourceVersion": version, **to_builtins(metadata)}}
