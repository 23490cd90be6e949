"""The BareMetalHost kind and its spec."""

from enum import StrEnum
from typing import Annotated

from msgspec import field

# The spec's types can all be imported from here.
from metalshard.crds.deployment import BootMode as BootMode
from metalshard.crds.deployment import ChecksumType as ChecksumType
from metalshard.crds.deployment import CustomDeploy as CustomDeploy
from metalshard.crds.deployment import DiskFormat as DiskFormat
from metalshard.crds.deployment import FirmwareConfig as FirmwareConfig
from metalshard.crds.deployment import Image as Image
from metalshard.crds.deployment import Raid as Raid
from metalshard.crds.deployment import RootDeviceHints as RootDeviceHints
from metalshard.crds.meta import ATOMIC, Mac, Model, Object, ObjectReference, SecretReference, Time, always, schema_only
from metalshard.crds.status import HostStatus


class CleaningMode(StrEnum):
    METADATA = "metadata"
    DISABLED = "disabled"


class InspectionMode(StrEnum):
    DISABLED = "disabled"
    AGENT = "agent"
    FAST = "fast"


class Bmc(Model, frozen=True, kw_only=True):
    address: str = always("")
    """DRIVER[+http]://HOST[:PORT][/SYSTEM], such as redfish-virtualmedia://10.0.0.5/redfish/v1/Systems/1.

    Leave the path out if the BMC has one system. It can be changed only while the host is registering or detached.
    ipmi:// and libvirt:// are not supported yet.
    """
    credentials_name: str = always("")
    """Secret in this namespace with the keys `username`, `password` and, to trust a private CA, `ca.crt`."""
    disable_certificate_verification: bool = False
    """Accept any certificate, which lets whoever can intercept the connection read the password."""


class Taint(Model, frozen=True, kw_only=True):
    key: str
    """The taint's key."""
    value: str = ""
    """The taint's value."""
    effect: str
    """NoSchedule, PreferNoSchedule or NoExecute."""
    time_added: Time | None = None
    """When the taint was added."""


class HostSpec(Model, frozen=True, kw_only=True):
    online: bool = always(False)
    """Whether the machine should be on. Enforced while it is available or deployed. Provisioning waits for true."""
    bmc: Bmc | None = None
    """How to reach the machine's management controller. Without it the host is unmanaged."""
    boot_mac_address: Mac = field(default="", name="bootMACAddress")
    """MAC address of the NIC that the machine boots from, not the BMC's. It cannot be changed once set.

    Required unless the driver uses virtual media and inspection is enabled.
    """
    boot_mode: BootMode | None = None
    """How the machine boots, UEFI if unset. UEFISecureBoot turns Secure Boot on for the deployed image."""
    architecture: str = ""
    """Instruction set, such as x86_64 or aarch64. Inspection fills it in if it is empty."""
    inspection_mode: InspectionMode | None = None
    """How the inventory is taken: fast asks the BMC and boots nothing, agent boots the agent.

    Unset means agent if the operator has an agent image, else fast.
    """
    automated_cleaning_mode: Annotated[CleaningMode, schema_only(default="metadata")] = CleaningMode.METADATA
    """With metadata, the agent wipes the partition tables of ALL disks before and after a deployment.

    That needs an agent image. With disabled, disks keep their data.
    """
    image: Image | None = None
    """What to deploy. Setting it provisions an available host, and removing it deprovisions the host."""
    custom_deploy: CustomDeploy | None = None
    """Provision with a step of your own agent image."""
    root_device_hints: RootDeviceHints | None = None
    """Picks the disk for the image: the first that meets every hint. Unset, the hardware profile picks."""
    user_data: Annotated[SecretReference, ATOMIC] | None = None
    """Secret whose `userData` or `value` key becomes the config drive's user_data."""
    network_data: Annotated[SecretReference, ATOMIC] | None = None
    """Secret whose `networkData` or `value` key becomes the config drive's network_data.json."""
    meta_data: Annotated[SecretReference, ATOMIC] | None = None
    """Secret whose `metaData` or `value` key is laid over the config drive's meta_data.json."""
    preprovisioning_network_data_name: str = ""
    """Secret with the agent's network configuration. The config drive gets it too, unless `networkData` is set."""
    raid: Raid | None = None
    """Hardware or software RAID to build before the host becomes available. Rebuilding destroys the data."""
    firmware: FirmwareConfig | None = None
    """Common BIOS switches, mapped onto the vendor's attributes. HostFirmwareSettings reaches all the others."""
    externally_provisioned: bool = False
    """Something else installed the machine, so manage only its power.

    It can be set on a new or available host, and cleared on one that has an `image` or `customDeploy`.
    Clearing it wipes no disk.
    """
    disable_power_off: bool = False
    """Never switch the machine off: restart it instead. Needs `online: true`."""
    hardware_profile: str = ""
    """Deprecated source of root device hints. The default picks /dev/sda, and "empty" gives no hints."""
    consumer_ref: Annotated[ObjectReference, ATOMIC] | None = None
    """What is using the host, such as a Metal3Machine. For clients: it changes nothing on the machine."""
    description: str = ""
    """Your own notes."""
    taints: tuple[Taint, ...] = ()
    """Taints for the host's Node. For clients: the operator does not apply them."""


class BareMetalHost(Object, frozen=True, kw_only=True):
    """A physical server, managed through its BMC."""

    spec: HostSpec = HostSpec()
    """What the machine should be doing."""
    status: HostStatus = HostStatus()
    """What the operator has seen and done."""

    @property
    def address(self) -> str:
        """`spec.bmc.address` as written, or empty."""
        return self.spec.bmc.address if self.spec.bmc else ""
