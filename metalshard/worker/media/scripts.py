"""What GRUB and iPXE are told, and through them the agent. Arguments that users supply stay arguments."""

import re
from collections.abc import Sequence

from metalshard.worker.faults import Standing
from metalshard.worker.media.template import INITRAMFS, KERNEL, PUBLISHER

MAX_EXTRA = 1024
"""With our own arguments, this keeps within the 2,048 bytes that the kernel takes."""
FROM_CD = ("boot_method=vmedia", f"ir_pub_id={PUBLISHER}")
API_VERSION = "1.68"
"""The version of Ironic's API from which the agent serves TLS and sends its certificate."""

# iPXE has no way to quote what it would expand, or take for an operator or a comment.
_ARGUMENT = re.compile(r"""(?!#|;$|&&$|\|\|$)(?!.*\$\{)[!#-&(-\[\]-~]+""")


def extra_arguments(text: str) -> list[str]:
    arguments = text.split()
    if len(text) > MAX_EXTRA:
        raise Standing(f"The agent's kernel arguments are longer than {MAX_EXTRA} characters")
    if not all(map(_ARGUMENT.fullmatch, arguments)):
        raise Standing("The agent's kernel arguments must be ASCII, without quotes, backslashes, ${, #, ;, && or ||")
    return arguments


def agent_arguments(api_url: str, token: str, *, inspect: bool) -> list[str]:
    arguments = [f"ipa-api-url={api_url}", f"ipa-agent-token={token}", f"ipa-ironic-api-version={API_VERSION}"]
    if inspect:
        arguments += [
            f"ipa-inspection-callback-url={api_url}/v1/continue_inspection",
            "ipa-inspection-collectors=default,lldp",
        ]
    return arguments


def grub_config(arguments: Sequence[str]) -> bytes:
    quoted = " ".join(f"'{argument}'" for argument in (*FROM_CD, *arguments))
    return f"linux {KERNEL} {quoted}\ninitrd {INITRAMFS}\nboot\n".encode()


def ipxe_script(media_url: str, mac: str, arguments: Sequence[str]) -> str:
    return (
        "#!ipxe\n"
        f"kernel {media_url}/kernel initrd=initramfs BOOTIF={mac} {' '.join(arguments)}\n"
        f"initrd {media_url}/initramfs\n"
        "boot\n"
    )


IPXE_ENTRY = """#!ipxe
set index:int32 0
:next
isset ${net${index}/mac} || exit 1
chain --autofree ipxe/${net${index}/mac:hexhyp} ||
inc index
goto next
"""
"""What the site's DHCP server points at. It asks for each NIC's script, and gives up to the next boot device."""
