"""The agent that inspects, cleans and writes disks, and the gateway that boots it."""

import re
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta
from yarl import URL

DEFAULT_ARCHITECTURE = "x86_64"
_ADDRESS = r"^.*:\d{1,5}\Z"


class AgentImage(NamedTuple):
    """Where the parts of one architecture's agent are: each a URL, a path or empty."""

    kernel: str
    initramfs: str
    esp: str
    bios_loader: str


class AgentSettings(msgspec.Struct, frozen=True, kw_only=True):
    agent_kernel: Annotated[
        tuple[str, ...],
        Meta(description="URL or path of the agent's kernel, as [ARCH=]LOCATION. ARCH is x86_64 unless given."),
    ] = ()
    agent_initramfs: Annotated[
        tuple[str, ...], Meta(description="URL or path of the agent's initramfs, as [ARCH=]LOCATION.")
    ] = ()
    agent_esp: Annotated[
        tuple[str, ...],
        Meta(description="FAT image with GRUB that boots the agent's ISO under UEFI, as [ARCH=]LOCATION."),
    ] = ()
    agent_bios_loader: Annotated[
        str, Meta(description="URL or path of a GRUB El Torito image that boots the agent's ISO under legacy BIOS.")
    ] = ""
    agent_kernel_arguments: Annotated[str, Meta(description="More arguments for the agent's kernel.")] = ""
    agent_boot_timeout: Annotated[
        float, Meta(gt=0, description="Seconds from power-on for the agent to call. Its media URL then expires.")
    ] = 1800.0
    agent_work_timeout: Annotated[
        float, Meta(gt=0, description="Seconds for the agent to clean, build RAID or write an image.")
    ] = 4800.0
    preprovisioning_images: Annotated[
        Literal["off", "built-in", "external"],
        Meta(description="Whether hosts get a PreprovisioningImage, and who writes its status."),
    ] = "off"
    image_check: Annotated[
        bool, Meta(description="Check a host's image and checksum from the operator before any disk is wiped.")
    ] = True
    image_ca_file: Annotated[
        str, Meta(description="PEM file of CAs to trust for image servers, besides the public ones.")
    ] = ""
    gateway_url: Annotated[
        str, Meta(description="The https:// URL at which hosts and BMCs reach the gateway of any pod.")
    ] = ""
    gateway_address: Annotated[
        str, Meta(pattern=_ADDRESS, description="HOST:PORT on which the gateway serves HTTPS.")
    ] = ":6385"
    gateway_http_url: Annotated[
        str, Meta(description="The http:// URL of the gateway, for --media-over-http and --network-boot.")
    ] = ""
    gateway_http_address: Annotated[
        str,
        Meta(
            pattern=_ADDRESS, description="HOST:PORT on which the gateway serves plain HTTP, if it has an http:// URL."
        ),
    ] = ":6180"
    media_over_http: Annotated[
        bool, Meta(description="Offer the agent's ISO over plain HTTP. Whoever reads that traffic gets the token.")
    ] = False
    network_boot: Annotated[
        bool, Meta(description="Serve iPXE scripts. While a host boots, whoever knows its MAC can get its token.")
    ] = False
    lookup_by_mac: Annotated[
        bool,
        Meta(description="Boot ready-made agent ISOs. The first to ask with a booting host's MAC gets its token."),
    ] = False

    def __post_init__(self) -> None:
        if _by_architecture(self.agent_kernel).keys() != _by_architecture(self.agent_initramfs).keys():
            raise ValueError("--agent-kernel and --agent-initramfs must name the same architectures")
        if self.preprovisioning_images == "built-in" and not self.agent_kernel:
            raise ValueError("--preprovisioning-images built-in needs --agent-kernel and --agent-initramfs")
        if self.enabled and not _is_origin(self.gateway_url, "https"):
            raise ValueError("an agent image needs --gateway-url, as https://HOST[:PORT]")
        if (self.media_over_http or self.network_boot) and not _is_origin(self.gateway_http_url, "http"):
            raise ValueError("--media-over-http and --network-boot need --gateway-http-url, as http://HOST[:PORT]")

    @property
    def enabled(self) -> bool:
        """Whether there is an agent image: ours, or those that an outside controller names."""
        return bool(self.agent_kernel) or self.preprovisioning_images == "external"

    def image(self, architecture: str) -> AgentImage:
        kernel, initramfs, esp = (
            _by_architecture(entries).get(architecture, "")
            for entries in (self.agent_kernel, self.agent_initramfs, self.agent_esp)
        )
        return AgentImage(kernel, initramfs, esp, self.agent_bios_loader if architecture == "x86_64" else "")

    @property
    def architectures(self) -> tuple[str, ...]:
        return tuple(_by_architecture(self.agent_kernel))


def _by_architecture(entries: tuple[str, ...]) -> dict[str, str]:
    matches = ((re.match(r"(\w+)=(.*)", entry), entry) for entry in entries)
    return dict((match[1], match[2]) if match else (DEFAULT_ARCHITECTURE, entry) for match, entry in matches)


def _is_origin(text: str, scheme: str) -> bool:
    url = URL(text)
    return url.scheme == scheme and bool(url.host) and url.path_qs == "/" and not url.user
