"""A machine that is to be enrolled, and the objects that enrol it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from metalshard.crds import names
from metalshard.crds.address import BmcAddress, parse_address
from metalshard.crds.kinds import API_VERSION
from metalshard.worker.machine import Access

DEFAULT_DRIVER = "redfish-virtualmedia"
DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
SECRET_SUFFIX = "-bmc"

_LONGEST_NAME = 253 - len(SECRET_SUFFIX)
_WEB_SCHEMES = {"": DEFAULT_DRIVER, "https": DEFAULT_DRIVER, "http": f"{DEFAULT_DRIVER}+http"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Entrant:
    name: str
    address: BmcAddress
    username: str = field(repr=False)
    password: str = field(repr=False)
    namespace: str = ""
    mac: str = ""
    insecure: bool = False
    ca: str = field(default="", repr=False)
    legacy_tls: bool = False
    labels: Mapping[str, str] = field(default_factory=dict)
    spec: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the host's spec."""

    @property
    def secret_name(self) -> str:
        return self.name + SECRET_SUFFIX

    @property
    def access(self) -> Access:
        """The login as a worker will read it from the Secret."""
        login = self.username.strip(), self.password.strip()
        return Access(self.address, *login, verify=not self.insecure, ca=self.ca.encode(), legacy_tls=self.legacy_tls)

    @property
    def secret_data(self) -> dict[str, str]:
        return _stated({"username": self.username, "password": self.password, "ca.crt": self.ca})

    def secret(self) -> dict[str, Any]:
        labels = {names.SECRET_LABEL: names.SECRET_LABEL_VALUE}
        metadata = _stated({"name": self.secret_name, "namespace": self.namespace, "labels": labels})
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": self.secret_data}

    def host(self) -> dict[str, Any]:
        annotations = {names.BMC_OPTIONS: "legacy-tls"} if self.legacy_tls else {}
        metadata = {"name": self.name, "namespace": self.namespace, "labels": self.labels, "annotations": annotations}
        bmc = {
            "address": spell(self.address),
            "credentialsName": self.secret_name,
            "disableCertificateVerification": self.insecure,
        }
        spec = {"online": False, **_stated({"bmc": _stated(bmc), "bootMACAddress": self.mac}), **self.spec}
        return {"apiVersion": API_VERSION, "kind": "BareMetalHost", "metadata": _stated(metadata), "spec": spec}


def _stated(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def spell(address: BmcAddress) -> str:
    return f"{address.driver}{'' if address.tls else '+http'}://{address.origin.partition('://')[2]}{address.path}"


def read_address(text: str) -> BmcAddress:
    """Also take a bare host or a web URL. The ValueError never quotes the text, which may be a misplaced password."""
    scheme, _, rest = text.rpartition("://")
    if "@" in rest:
        raise ValueError("must not hold a user name or password")
    try:
        address = parse_address(f"{_WEB_SCHEMES.get(scheme.lower(), scheme)}://{rest}")
    except ValueError:
        raise ValueError(f"is not of the form [DRIVER://]HOST[:PORT][/SYSTEM], as in {DEFAULT_DRIVER}://bmc7") from None
    if not address.redfish:
        raise ValueError(f"has the driver {address.driver}, which is not supported yet: use a Redfish one")
    return address


def read_name(text: str) -> str:
    if len(text) > _LONGEST_NAME or not re.fullmatch(rf"{DNS_LABEL}(\.{DNS_LABEL})*", text.lower()):
        raise ValueError("is not a DNS name: use letters, digits, hyphens and dots")
    return text.lower()
