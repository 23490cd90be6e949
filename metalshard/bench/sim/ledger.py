"""What was done to the machines: the evidence that tests and benchmarks judge by."""

import re
from typing import Any

import msgspec

_SECRET_NAME = re.compile("password|token|secret|httpheaders", re.IGNORECASE)
_USERINFO = re.compile(r"(?<=://)[^/]*@")


class Write(msgspec.Struct, frozen=True):
    """One authenticated request to change a machine, accepted or not. Logins and logouts are only counted."""

    time: float
    """By `time.time`, when it was carried out."""
    machine: str
    operation: str
    """An action's name, as `ComputerSystem.Reset`, or a method and schema, as `PATCH SecureBoot`."""
    path: str
    body: Any
    status: int
    effect: str
    """Empty if nothing changed."""
    login: str
    user_agent: str


class Counters(msgspec.Struct):
    connections: int = 0
    requests: int = 0
    logins: int = 0
    failed_logins: int = 0
    most_in_flight: int = 0


def without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: "***" if _SECRET_NAME.search(name) else without_secrets(item) for name, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item) for item in value]
    return _USERINFO.sub("***@", value) if isinstance(value, str) else value
