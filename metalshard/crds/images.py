"""The kinds that name media for a host: a data CD, and the agent's boot image."""

from enum import StrEnum

from metalshard.crds.meta import Conditions, Model, Object, Time, always


class DataImageSpec(Model, frozen=True, kw_only=True):
    url: str = always("")
    """Where the BMC can fetch the ISO."""


class AttachedImage(Model, frozen=True, kw_only=True):
    url: str = always("")
    """Its URL, or empty."""


class DataImageError(Model, frozen=True, kw_only=True):
    count: int = always(0)
    """Failures since the last success."""
    message: str = always("")
    """What went wrong, or empty."""


class DataImageStatus(Model, frozen=True, kw_only=True):
    attached_image: AttachedImage = AttachedImage()
    """The image in the virtual drive."""
    error: DataImageError = DataImageError()
    """Why the image could not be attached or removed."""
    last_reconciled: Time | None = None
    """When the drive was last acted on."""


class DataImage(Object, frozen=True, kw_only=True):
    """An ISO that the deployed host of the same name gets as a virtual CD at its next reboot."""

    spec: DataImageSpec = DataImageSpec()
    """The image to attach."""
    status: DataImageStatus = DataImageStatus()
    """What is attached."""


class ImageFormat(StrEnum):
    ISO = "iso"
    INITRD = "initrd"


class PreprovisioningImageSpec(Model, frozen=True, kw_only=True):
    architecture: str = ""
    """The instruction set to build for."""
    accept_formats: tuple[ImageFormat, ...] = ()
    """The formats that the host's driver can boot."""
    network_data_name: str = ""
    """Secret with the network configuration to build in."""


class SecretVersion(Model, frozen=True, kw_only=True):
    name: str = ""
    """Name of the Secret."""
    version: str = ""
    """Its resourceVersion."""


class PreprovisioningImageStatus(Model, frozen=True, kw_only=True):
    image_url: str = ""
    """Where the ISO or initrd is served."""
    kernel_url: str = ""
    """Where the kernel for an initrd is served."""
    extra_kernel_params: str = ""
    """More kernel arguments for an initrd."""
    format: ImageFormat | None = None
    """The format that was built."""
    architecture: str = ""
    """The instruction set that it was built for."""
    network_data: SecretVersion = SecretVersion()
    """The network configuration that was built in."""
    conditions: Conditions = ()
    """Ready and Error."""


class PreprovisioningImage(Object, frozen=True, kw_only=True):
    """Asks an image builder for the agent image of the host of the same name."""

    spec: PreprovisioningImageSpec = PreprovisioningImageSpec()
    """The image that the host needs."""
    status: PreprovisioningImageStatus = PreprovisioningImageStatus()
    """The builder's answer."""
