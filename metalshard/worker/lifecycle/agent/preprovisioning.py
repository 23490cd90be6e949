"""Which agent image a host boots, and the PreprovisioningImage through which an outside controller can choose it."""

from msgspec.structs import replace

from metalshard.crds.address import BootMethod, parse_address, redact
from metalshard.crds.images import (
    ImageFormat,
    PreprovisioningImage,
    PreprovisioningImageSpec,
    PreprovisioningImageStatus,
    SecretVersion,
)
from metalshard.crds.meta import Condition, ConditionStatus
from metalshard.settings.agent import DEFAULT_ARCHITECTURE
from metalshard.worker.agent.values import Source
from metalshard.worker.faults import Standing, Unsupported
from metalshard.worker.lifecycle.agent.operations import AnswerImage, CheckNetworkData, RequestImage
from metalshard.worker.lifecycle.operations import ReadInventory
from metalshard.worker.lifecycle.status import stamp
from metalshard.worker.lifecycle.steps import Step, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.media import scripts

AWAITING_BUILDER = Wait("the host's PreprovisioningImage to become ready")
_ALIASES = {"amd64": "x86_64", "arm64": "aarch64"}


def architecture(view: View) -> str:
    """Ask the BMC only when nobody has said, and there is a choice."""
    offered, hardware = view.settings.agent.architectures, view.status.hardware
    known = view.spec.architecture or (hardware.cpu.arch if hardware else "")
    if not known and len(offered) > 1:
        image = view.companion(PreprovisioningImage)
        known = image.spec.architecture if image else view.read(ReadInventory()).cpu.arch
    return _ALIASES.get(known, known) or (offered[0] if len(offered) == 1 else DEFAULT_ARCHITECTURE)


def publish(view: View, *, for_boot: bool = False) -> Step | None:
    """Keep the PreprovisioningImage in step with its host. Only before a boot is the network data looked at anew."""
    mode, image = view.settings.agent.preprovisioning_images, view.companion(PreprovisioningImage)
    # Nothing can be created in a namespace that is being deleted.
    if mode == "off" or view.deleted:
        return None
    labels = view.host.metadata.labels
    spec = PreprovisioningImageSpec(
        architecture=architecture(view),
        accept_formats=parse_address(view.host.address).accept_formats,
        network_data_name=view.spec.preprovisioning_network_data_name,
    )
    if image is None or image.spec != spec or not labels.items() <= image.metadata.labels.items():
        return view.once(RequestImage(spec, labels))
    if mode == "external" or (_holds(image, "Ready") and not for_boot):
        return None
    status = _built_in(view, image)
    return None if status == image.status else view.once(AnswerImage(image.status, status))


def choose(view: View) -> Source | Step:
    """Return whose image to boot, or raise what keeps the host from booting any."""
    settings, method = view.settings.agent, parse_address(view.host.address).boot_method
    if step := publish(view, for_boot=True):
        return step
    if method is BootMethod.IPXE and not (settings.network_boot and view.spec.boot_mac_address):
        raise Unsupported(
            "This driver boots the agent by iPXE, which needs --network-boot and spec.bootMACAddress. "
            "Or use a virtual media driver"
        )
    if settings.preprovisioning_images != "external":
        _check_ours(view)
        _network_data(view)
        return Source.OURS
    image = view.companion(PreprovisioningImage)
    if image and (error := _holds(image, "Error")):
        raise Standing(f"The host's PreprovisioningImage reports {error.reason}: {error.message}")
    if image and _usable(view, image):
        return _check_theirs(view, image.status)
    if view.deleted:
        raise Standing("The host's PreprovisioningImage is not ready")
    return AWAITING_BUILDER


def ready_made_url(view: View) -> str:
    image = view.companion(PreprovisioningImage)
    if image is None or image.status.format is not ImageFormat.ISO:
        raise Standing("The host's PreprovisioningImage no longer names an ISO")
    return image.status.image_url


def _check_ours(view: View) -> None:
    if (wanted := architecture(view)) not in view.settings.agent.architectures:
        raise Unsupported(f"The operator has no agent image for {wanted[:32]}. Add one to --agent-kernel")
    scripts.extra_arguments(view.settings.agent.agent_kernel_arguments)


def _check_theirs(view: View, status: PreprovisioningImageStatus) -> Source:
    settings = view.settings.agent
    if status.format is ImageFormat.ISO:
        if not (settings.lookup_by_mac and view.spec.boot_mac_address):
            raise Unsupported("A ready-made agent ISO needs --lookup-by-mac and spec.bootMACAddress")
        return Source.ISO
    if not status.kernel_url:
        _check_ours(view)
    if not all(url.startswith(("http://", "https://")) for url in (status.image_url, status.kernel_url or "http://")):
        raise Standing("The URLs of the host's PreprovisioningImage must start with http:// or https://")
    scripts.extra_arguments(f"{settings.agent_kernel_arguments} {status.extra_kernel_params}")
    return Source.INITRD


def _usable(view: View, image: PreprovisioningImage) -> bool:
    status = image.status
    return (
        _holds(image, "Ready") is not None
        and status.architecture == architecture(view)
        and status.format in image.spec.accept_formats
        and (view.deleted or status.network_data == _network_data(view))
    )


def _holds(image: PreprovisioningImage, kind: str) -> Condition | None:
    wanted = (kind, ConditionStatus.TRUE, image.metadata.generation)
    return next((c for c in image.status.conditions if (c.type, c.status, c.observed_generation) == wanted), None)


def _network_data(view: View) -> SecretVersion:
    name = "" if view.deleted else view.spec.preprovisioning_network_data_name
    return SecretVersion(name=name, version=view.read(CheckNetworkData(name))) if name else SecretVersion()


def _built_in(view: View, image: PreprovisioningImage) -> PreprovisioningImageStatus:
    ours = view.settings.agent.image(image.spec.architecture)
    reason, message, status = "ImageBuildInvalid", "", PreprovisioningImageStatus()
    try:
        _check_ours(view)
        reason = "MissingNetworkData"
        status = PreprovisioningImageStatus(
            image_url=redact(ours.initramfs),
            kernel_url=redact(ours.kernel),
            format=ImageFormat.INITRD,
            architecture=image.spec.architecture,
            network_data=_network_data(view),
        )
        reason = "ImageSuccess"
    except Standing as fault:
        message = str(fault)
    since = {(old.type, old.status): old.last_transition_time for old in image.status.conditions}
    truth = {True: ConditionStatus.TRUE, False: ConditionStatus.FALSE}
    conditions = tuple(
        Condition(
            type=kind,
            status=holds,
            reason=reason,
            message=message,
            observed_generation=image.metadata.generation,
            last_transition_time=since.get((kind, holds), stamp(view)),
        )
        for kind, holds in (("Ready", truth[not message]), ("Error", truth[bool(message)]))
    )
    return replace(status, conditions=conditions)
