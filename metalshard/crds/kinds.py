"""The nine kinds: what the API server and kubectl call them, and how they are listed."""

from dataclasses import dataclass
from typing import Any

import msgspec

from metalshard.crds.firmware import FirmwareSchema, HostFirmwareComponents, HostFirmwareSettings, HostUpdatePolicy
from metalshard.crds.hardware import HardwareData
from metalshard.crds.host import BareMetalHost
from metalshard.crds.images import DataImage, PreprovisioningImage
from metalshard.crds.meta import Object
from metalshard.crds.subscription import BMCEventSubscription

GROUP = "metal3.io"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"


class Column(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    name: str
    json_path: str
    description: str
    type: str
    priority: int = 0
    """1 shows the column only with `-o wide`."""


@dataclass(frozen=True, slots=True)
class Kind:
    model: type[Object]
    plural: str
    short_names: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    status_subresource: bool = True

    @property
    def name(self) -> str:
        return self.model.__name__

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{GROUP}"


_AGE = Column("Age", ".metadata.creationTimestamp", "Time since creation", "date")
_READY = ".status.conditions[?(@.type=='Ready')]"

KINDS = (
    Kind(
        BareMetalHost,
        "baremetalhosts",
        ("bmh", "bmhost"),
        (
            Column("Status", ".status.operationalStatus", "How the host is faring", "string", priority=1),
            Column("State", ".status.provisioning.state", "Where it is in its lifecycle", "string"),
            Column("Consumer", ".spec.consumerRef.name", "What is using it", "string"),
            Column("BMC", ".spec.bmc.address", "Where its BMC is", "string", priority=1),
            Column("Online", ".spec.online", "Whether it should be on", "string"),
            Column("Error", ".status.errorType", "Which kind of work is failing", "string"),
            _AGE,
        ),
    ),
    Kind(
        BMCEventSubscription,
        "bmceventsubscriptions",
        ("bes", "bmcevent"),
        (Column("Error", ".status.error", "What went wrong", "string"), _AGE),
    ),
    Kind(DataImage, "dataimages"),
    Kind(FirmwareSchema, "firmwareschemas", status_subresource=False),
    Kind(HardwareData, "hardwaredata", ("hd",), (_AGE,), status_subresource=False),
    Kind(HostFirmwareComponents, "hostfirmwarecomponents"),
    Kind(HostFirmwareSettings, "hostfirmwaresettings", ("hfs",)),
    Kind(HostUpdatePolicy, "hostupdatepolicies", status_subresource=False),
    Kind(
        PreprovisioningImage,
        "preprovisioningimages",
        ("ppimg",),
        (
            Column("Ready", f"{_READY}.status", "Whether it can be booted", "string"),
            Column("Reason", f"{_READY}.reason", "Why, or why not", "string"),
        ),
    ),
)
KIND_OF = {kind.model: kind for kind in KINDS}


def manifest(obj: Object) -> dict[str, Any]:
    """Return the body that creates `obj`."""
    return {"apiVersion": API_VERSION, "kind": KIND_OF[type(obj)].name, **msgspec.to_builtins(obj)}
