"""A host's status. Any value of these types encodes to one that the API server accepts."""

from enum import StrEnum
from typing import Annotated

from msgspec import field

from metalshard.crds.deployment import BootMode, CustomDeploy, FirmwareConfig, Image, Raid, RootDeviceHints
from metalshard.crds.hardware import Hardware
from metalshard.crds.meta import ATOMIC, Conditions, Model, SecretReference, Time, always, schema_only


class State(StrEnum):
    NONE = ""
    UNMANAGED = "unmanaged"
    REGISTERING = "registering"
    INSPECTING = "inspecting"
    PREPARING = "preparing"
    AVAILABLE = "available"
    PROVISIONING = "provisioning"
    PROVISIONED = "provisioned"
    EXTERNALLY_PROVISIONED = "externally provisioned"
    DEPROVISIONING = "deprovisioning"
    POWERING_OFF_BEFORE_DELETE = "powering off before delete"
    DELETING = "deleting"
    # Never written, but a restored status may hold them.
    READY = "ready"
    MATCH_PROFILE = "match profile"


class OperationalStatus(StrEnum):
    NONE = ""
    OK = "OK"
    DISCOVERED = "discovered"
    ERROR = "error"
    DELAYED = "delayed"
    DETACHED = "detached"
    SERVICING = "servicing"


class ErrorType(StrEnum):
    PROVISIONED_REGISTRATION = "provisioned registration error"
    REGISTRATION = "registration error"
    INSPECTION = "inspection error"
    PREPARATION = "preparation error"
    PROVISIONING = "provisioning error"
    POWER_MANAGEMENT = "power management error"
    SERVICING = "servicing error"


REGISTRATION_ERRORS = (ErrorType.REGISTRATION, ErrorType.PROVISIONED_REGISTRATION)


class Provisioning(Model, frozen=True, kw_only=True):
    state: str = always("")
    """Where the host is in its lifecycle, such as registering, available or provisioned."""
    id: str = field(default_factory=str, name="ID")
    """Identifies the machine. Set at registration."""
    image: Image | None = None
    """The image that was deployed."""
    custom_deploy: CustomDeploy | None = None
    """The custom deploy step that was run."""
    root_device_hints: RootDeviceHints | None = None
    """The hints in force, from the spec or else the hardware profile."""
    boot_mode: BootMode | None = None
    """The boot mode in force."""
    raid: Raid | None = None
    """The RAID layout that was applied."""
    firmware: FirmwareConfig | None = None
    """The `spec.firmware` that was applied."""


class Credentials(Model, frozen=True, kw_only=True):
    credentials: Annotated[SecretReference, ATOMIC] | None = None
    """The BMC Secret."""
    credentials_version: str = ""
    """Its resourceVersion at the time."""


class Interval(Model, frozen=True, kw_only=True):
    start: Annotated[Time, schema_only(nullable=True)] | None = None
    """When it began."""
    end: Annotated[Time, schema_only(nullable=True)] | None = None
    """When it ended. Unset while it runs."""


class OperationHistory(Model, frozen=True, kw_only=True):
    register: Interval = Interval()
    """The last registration."""
    inspect: Interval = Interval()
    """The last inspection."""
    provision: Interval = Interval()
    """The last provisioning."""
    deprovision: Interval = Interval()
    """The last deprovisioning."""


class HostStatus(Model, frozen=True, kw_only=True):
    operational_status: OperationalStatus = always(OperationalStatus.NONE)
    """How the host is faring, whatever its state."""
    error_type: ErrorType | None = None
    """Which kind of work is failing. It stays until a retry succeeds."""
    error_message: str = always("")
    """What went wrong, or empty."""
    error_count: Annotated[int, schema_only(default=0)] = always(0)
    """Failures since the last success."""
    powered_on: bool = always(False)
    """Whether the machine was on when its BMC last answered."""
    provisioning: Provisioning = always(Provisioning())
    """The lifecycle state, and what has been put on the machine."""
    hardware: Hardware | None = None
    """The inventory, inspected or supplied."""
    hardware_profile: str = ""
    """The hardware profile chosen at registration. Deprecated."""
    good_credentials: Credentials = Credentials()
    """The credentials that the BMC last accepted."""
    tried_credentials: Credentials = Credentials()
    """The credentials that were last offered to the BMC."""
    operation_history: OperationHistory = OperationHistory()
    """When each long operation last ran."""
    conditions: Annotated[Conditions, schema_only(maxItems=32)] = ()
    """Manageable, AvailableForProvisioning, Provisioned, Ready, Progressing and Healthy."""
    last_updated: Time | None = None
    """When the status last changed. It is not a heartbeat."""
