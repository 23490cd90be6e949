"""The kinds that hold a host's BIOS settings and firmware versions, and say when they may change."""

from collections.abc import Mapping
from enum import StrEnum

from metalshard.crds.meta import Conditions, Model, Object, Time, always


class AttributeType(StrEnum):
    ENUMERATION = "Enumeration"
    STRING = "String"
    INTEGER = "Integer"
    BOOLEAN = "Boolean"
    PASSWORD = "Password"


class SettingSchema(Model, frozen=True, kw_only=True, rename=None):
    attribute_type: AttributeType | None = None
    """The type of the value. Unset, any value passes."""
    allowable_values: tuple[str, ...] = ()
    """The choices of an Enumeration."""
    lower_bound: int | None = None
    """The least value of an Integer."""
    upper_bound: int | None = None
    """The greatest value of an Integer."""
    min_length: int | None = None
    """The least length of a String."""
    max_length: int | None = None
    """The greatest length of a String."""
    read_only: bool | None = None
    """Whether the BIOS refuses changes to it."""
    unique: bool | None = None
    """Whether the value belongs to one machine, as a serial number does."""


class FirmwareSchemaSpec(Model, frozen=True, kw_only=True):
    schema: Mapping[str, SettingSchema] = always({})
    """The limits of each BIOS setting, by name."""
    hardware_vendor: str = ""
    """Maker of the first machine that reported this schema."""
    hardware_model: str = ""
    """Model of that machine."""


class FirmwareSchema(Object, frozen=True, kw_only=True):
    """The BIOS settings that a model of machine has. Like machines in a namespace share one."""

    spec: FirmwareSchemaSpec = FirmwareSchemaSpec()
    """The settings and their limits."""


class SchemaReference(Model, frozen=True, kw_only=True):
    name: str
    """Name of the FirmwareSchema."""
    namespace: str
    """Its namespace."""


class FirmwareSettingsSpec(Model, frozen=True, kw_only=True):
    settings: Mapping[str, int | str] = always({})
    """The values wanted, by name. Removing a name does not restore its old value."""


class FirmwareSettingsStatus(Model, frozen=True, kw_only=True):
    settings: Mapping[str, str] = always({})
    """The values in force, without passwords."""
    schema: SchemaReference | None = None
    """The FirmwareSchema that the spec is checked against."""
    conditions: Conditions = ()
    """ChangeDetected and Valid."""
    last_updated: Time | None = None
    """When the status last changed."""


class HostFirmwareSettings(Object, frozen=True, kw_only=True):
    """The BIOS settings of the host of the same name."""

    spec: FirmwareSettingsSpec = FirmwareSettingsSpec()
    """The settings to change."""
    status: FirmwareSettingsStatus = FirmwareSettingsStatus()
    """The settings that the BMC reports."""


class FirmwareUpdate(Model, frozen=True, kw_only=True):
    component: str
    """What to flash: bios, bmc or nic:ID."""
    url: str
    """Where the BMC can fetch the firmware."""


class ComponentStatus(Model, frozen=True, kw_only=True):
    component: str
    """bios, bmc or nic:ID."""
    initial_version: str = always("")
    """The version first seen."""
    current_version: str = ""
    """The version running now."""
    last_version_flashed: str = ""
    """The version that the last update installed."""
    updated_at: Time | None = None
    """When that was."""


class FirmwareComponentsSpec(Model, frozen=True, kw_only=True):
    updates: tuple[FirmwareUpdate, ...] = always(())
    """The firmware wanted. An entry is flashed when its URL differs from the one in the status."""


class FirmwareComponentsStatus(Model, frozen=True, kw_only=True):
    updates: tuple[FirmwareUpdate, ...] = ()
    """The updates that have succeeded."""
    components: tuple[ComponentStatus, ...] = ()
    """The versions of each component."""
    conditions: Conditions = ()
    """ChangeDetected and Valid."""
    last_updated: Time | None = None
    """When the status last changed."""


class HostFirmwareComponents(Object, frozen=True, kw_only=True):
    """The firmware of the host of the same name."""

    spec: FirmwareComponentsSpec = FirmwareComponentsSpec()
    """The firmware to flash."""
    status: FirmwareComponentsStatus = FirmwareComponentsStatus()
    """The firmware that the BMC reports."""


class UpdatePolicy(StrEnum):
    ON_PREPARING = "onPreparing"
    ON_REBOOT = "onReboot"


class UpdatePolicySpec(Model, frozen=True, kw_only=True):
    firmware_settings: UpdatePolicy | None = None
    """With onReboot, a deployed host takes new BIOS settings at its next reboot. Otherwise they wait for preparing."""
    firmware_updates: UpdatePolicy | None = None
    """With onReboot, a deployed host is flashed at its next reboot. Otherwise updates wait for preparing."""


class UpdatePolicyStatus(Model, frozen=True):
    pass


class HostUpdatePolicy(Object, frozen=True, kw_only=True):
    """Lets the host of the same name take firmware changes while it is deployed."""

    spec: UpdatePolicySpec = UpdatePolicySpec()
    """When each kind of change is applied."""
    status: UpdatePolicyStatus = UpdatePolicyStatus()
    """Always empty."""
