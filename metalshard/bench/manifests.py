"""The objects that a user would write to enrol a machine."""

from typing import Any

from metalshard.bench.api import METAL3, Json

LIVE_ISO = {"url": "http://images.example/live.iso", "format": "live-iso"}
"""A simulated BMC notes the URL and downloads nothing."""


def secret(name: str, username: str = "admin", password: str = "password", **data: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name},
        "stringData": {"username": username, "password": password, **data},
    }


def host(name: str, address: str = "", mac: str = "", *, metadata: Json | None = None, **spec: Any) -> Json:
    """Return a powered-off host that needs no cleaning. With an address, it uses the Secret `NAME-bmc`."""
    base: Json = {"online": False, "automatedCleaningMode": "disabled"}
    if address:
        base["bmc"] = {"address": address, "credentialsName": f"{name}-bmc"} | spec.pop("bmc", {})
    if mac:
        base["bootMACAddress"] = mac
    return {
        "apiVersion": METAL3,
        "kind": "BareMetalHost",
        "metadata": {"name": name} | (metadata or {}),
        "spec": base | spec,
    }
