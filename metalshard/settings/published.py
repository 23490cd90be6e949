"""The settings that a worker publishes in its Lease, so that `shardctl plan` decides as the operator does."""

import re

import msgspec
from msgspec.structs import replace

from metalshard.settings.operator import Settings

ANNOTATION = "metalshard.io/settings"
HIDDEN = "hidden"


def publish(settings: Settings) -> str:
    """Keep what decisions depend on. Locations, which may hold credentials, only show that they are set."""
    agent = settings.agent
    agent = replace(
        agent,
        agent_kernel=_hidden(agent.agent_kernel),
        agent_initramfs=_hidden(agent.agent_initramfs),
        agent_esp=_hidden(agent.agent_esp),
        agent_bios_loader=agent.agent_bios_loader and HIDDEN,
        agent_kernel_arguments="",
        image_ca_file="",
        gateway_url=agent.gateway_url if agent.enabled else "",
        gateway_http_url=agent.gateway_http_url and f"http://{HIDDEN}",
    )
    shown = Settings(
        namespaces=settings.namespaces,
        lifecycle=settings.lifecycle,
        fleet=settings.fleet,
        firmware=settings.firmware,
        agent=agent,
    )
    return msgspec.json.encode(shown).decode()


def _hidden(entries: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(re.sub(r"(?s)\A(\w+=)?.*", rf"\1{HIDDEN}", entry) for entry in entries)
