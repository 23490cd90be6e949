"""What all the models share: their base, object metadata, references and conditions.

The docstring under a field is its description in the CRD. A field is required there when it has no default, or when
`always` gives it one.
"""

from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum
from typing import Annotated, NamedTuple, TypeVar

import msgspec
from msgspec import Meta, field

T = TypeVar("T")


def schema_only(**keywords: object) -> Meta:
    """Annotate a type with OpenAPI keywords that the API server checks, at no cost to decoding."""
    return Meta(extra_json_schema=keywords)


def always(default: T) -> T:
    """Give a required field a default. msgspec omits plain defaults when encoding, but not those from a factory."""
    return field(default_factory=lambda: default)


ATOMIC = Meta(extra_json_schema={"x-kubernetes-map-type": "atomic"})
INT64 = schema_only(format="int64")
Time = Annotated[datetime, Meta(tz=True)]
Natural = Annotated[int, Meta(ge=0)]
Mac = Annotated[str, Meta(pattern="[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}")]


class Model(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel", gc=False):
    """An immutable part of an API object. Unknown fields are ignored, so write by patch, never by replacing."""


class Key(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class OwnerReference(Model, frozen=True, kw_only=True):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False
    block_owner_deletion: bool = False


class ObjectMeta(Model, frozen=True, kw_only=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    finalizers: tuple[str, ...] = ()
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


class Object(Model, frozen=True, kw_only=True):
    """Anything that the API server stores."""

    metadata: ObjectMeta = ObjectMeta()


class SecretReference(Model, frozen=True, kw_only=True):
    name: str = ""
    """Name of the Secret."""
    namespace: str = ""
    """Namespace of the Secret. It cannot differ from this object's."""


class ObjectReference(Model, frozen=True, kw_only=True):
    api_version: str = ""
    """Group and version of the object."""
    kind: str = ""
    """Kind of the object."""
    namespace: str = ""
    """Namespace of the object."""
    name: str = ""
    """Name of the object."""
    uid: str = ""
    """UID of the object."""
    resource_version: str = ""
    """The version that is meant, if one is."""
    field_path: str = ""
    """The part of the object that is meant, if not all of it."""


class ConditionStatus(StrEnum):
    TRUE = "True"
    FALSE = "False"
    UNKNOWN = "Unknown"


_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_QUALIFIED_NAME = rf"^({_DNS_LABEL}(\.{_DNS_LABEL})*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$"
_REASON = "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"


class Condition(Model, frozen=True, kw_only=True):
    type: Annotated[str, schema_only(maxLength=316, pattern=_QUALIFIED_NAME)]
    """What the condition is about."""
    status: ConditionStatus
    """Whether it holds."""
    reason: Annotated[str, schema_only(minLength=1, maxLength=1024, pattern=_REASON)]
    """Why, as one CamelCase word for programs."""
    message: Annotated[str, schema_only(maxLength=32768)] = always("")
    """Why, for people. May be empty."""
    last_transition_time: Time
    """When `status` last changed."""
    observed_generation: Annotated[Natural, INT64] = 0
    """The `metadata.generation` that was judged."""


Conditions = Annotated[
    tuple[Condition, ...],
    Meta(extra_json_schema={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}),
]
