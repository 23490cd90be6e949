"""The parts of Kubernetes' own kinds that we read."""

from datetime import datetime

import msgspec

from metalshard.crds.meta import Object


class Secret(Object, frozen=True, kw_only=True):
    data: dict[str, bytes] = msgspec.field(default_factory=dict)
    """Already decoded from base64."""
    type: str = ""

    def __repr__(self) -> str:
        return f"Secret({self.metadata.namespace}/{self.metadata.name})"


class ConfigMap(Object, frozen=True, kw_only=True):
    data: dict[str, str] = msgspec.field(default_factory=dict)


class LeaseSpec(msgspec.Struct, frozen=True, kw_only=True, rename="camel"):
    holder_identity: str = ""
    lease_duration_seconds: int = 15
    renew_time: datetime | None = None


class Lease(Object, frozen=True, kw_only=True):
    spec: LeaseSpec = LeaseSpec()
