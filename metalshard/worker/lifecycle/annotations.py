"""The annotations with which users and clients steer a host."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import msgspec

from metalshard.crds import names


class Reboot(msgspec.Struct, frozen=True):
    mode: Literal["", "soft", "hard"] = ""
    force: bool = False
    """Reboot a host that is not deployed, too. It does not mean hard."""


@dataclass(frozen=True, slots=True)
class Reboots:
    requests: Mapping[str, Reboot]
    """By annotation. The bare one asks for one reboot; one with a suffix holds the machine off."""
    problem: str = ""
    """What is wrong with the first annotation that cannot be read."""


class Detach(msgspec.Struct, frozen=True, rename="camel"):
    delete_action: str = ""
    force: bool = False


def reboots(annotations: Mapping[str, str]) -> Reboots:
    requests, problem = {}, ""
    for key in sorted(key for key in annotations if key.partition("/")[0] == names.REBOOT):
        try:
            requests[key] = msgspec.json.decode(annotations[key] or "{}", type=Reboot)
        except (msgspec.DecodeError, RecursionError):
            problem = problem or (
                f'The annotation {key} is not obeyed. It must be empty, or JSON such as {{"mode": "hard"}} '
                'with a mode of "soft" or "hard"'
            )
    return Reboots(requests, problem)


def detach(annotations: Mapping[str, str]) -> Detach | None:
    if names.DETACHED not in annotations:
        return None
    try:
        return msgspec.json.decode(annotations[names.DETACHED], type=Detach)
    except (msgspec.DecodeError, RecursionError):
        return Detach()  # Clients use the value to sign their request.
