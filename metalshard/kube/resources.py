"""The kinds that we read and write: where each is served, and what it decodes to."""

from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import quote

from metalshard.crds.firmware import FirmwareSchema, HostFirmwareComponents, HostFirmwareSettings, HostUpdatePolicy
from metalshard.crds.hardware import HardwareData
from metalshard.crds.host import BareMetalHost
from metalshard.crds.images import DataImage, PreprovisioningImage
from metalshard.crds.kinds import API_VERSION
from metalshard.crds.meta import Object
from metalshard.crds.subscription import BMCEventSubscription
from metalshard.kube.errors import Invalid
from metalshard.kube.objects import ConfigMap, Lease, Secret

T = TypeVar("T", bound=Object)
U = TypeVar("U", bound=Object)


@dataclass(frozen=True, slots=True)
class Resource(Generic[T]):
    api_version: str
    plural: str
    model: type[T]
    metadata_only: bool = False
    """Ask the server to leave out everything but `metadata`."""
    kind: str = ""

    def decoded_as(self, model: type[U], *, metadata_only: bool = False) -> "Resource[U]":
        """The same objects as a slimmer or a fuller model."""
        return Resource(self.api_version, self.plural, model, metadata_only, self.kind)

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"/namespaces/{_segment(namespace)}" if namespace else ""
        return f"/{root}/{self.api_version}{scope}/{self.plural}" + ("" if name is None else f"/{_segment(name)}")


def _segment(name: str) -> str:
    # Names come from users' specs, and must not reach another object's path.
    if name in ("", ".", "..") or "/" in name or "%" in name:
        raise Invalid(f"{name!r} is not a valid name for a Kubernetes object")
    return quote(name, safe="")


def _metal3(plural: str, model: type[T]) -> Resource[T]:
    return Resource(API_VERSION, plural, model, kind=model.__name__)


HOSTS = _metal3("baremetalhosts", BareMetalHost)
HARDWARE_DATA = _metal3("hardwaredata", HardwareData)
FIRMWARE_SETTINGS = _metal3("hostfirmwaresettings", HostFirmwareSettings)
FIRMWARE_COMPONENTS = _metal3("hostfirmwarecomponents", HostFirmwareComponents)
FIRMWARE_SCHEMAS = _metal3("firmwareschemas", FirmwareSchema)
UPDATE_POLICIES = _metal3("hostupdatepolicies", HostUpdatePolicy)
PREPROVISIONING_IMAGES = _metal3("preprovisioningimages", PreprovisioningImage)
DATA_IMAGES = _metal3("dataimages", DataImage)
SUBSCRIPTIONS = _metal3("bmceventsubscriptions", BMCEventSubscription)

SECRETS = Resource("v1", "secrets", Secret, kind="Secret")
SECRET_METADATA = SECRETS.decoded_as(Object, metadata_only=True)
CONFIG_MAPS = Resource("v1", "configmaps", ConfigMap, kind="ConfigMap")
EVENTS = Resource("v1", "events", Object, kind="Event")
LEASES = Resource("coordination.k8s.io/v1", "leases", Lease, kind="Lease")
CRDS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions", Object, kind="CustomResourceDefinition")
