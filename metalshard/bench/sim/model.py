"""A kind of machine: the Redfish documents that all of its kind share, to which routes add each one's state."""

import functools
import gzip
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import orjson

from metalshard.bench.sim.messages import Json

ROOT = "/redfish/v1"
SESSIONS = f"{ROOT}/SessionService/Sessions"

# A recording holds only the answers to GET. This is how each vendor is known to treat the rest.
_VENDOR_QUIRKS: dict[str, dict[str, Any]] = {
    "dell": {"redundant_reset_status": 409, "error_as_object": True, "eject_empty_fails": True},
    "hpe": {"redundant_reset_status": 400, "etag": "rejects-weak", "eject_needs_body": True},
    "lenovo": {"once_only": True},
    "supermicro": {"virtual_cd": "UsbCd", "boot_fields": "resets-to-once", "lockout_after": 3},
    "nvidia-dgx": {"etag": "required", "expand": "broken", "boot_fields": "together"},
    "gigabyte": {"etag": "required", "boot_fields": "together", "insert_requires": ("TransferProtocolType",)},
    "openbmc": {"lockout_after": 5},
}


def link(value: Json | None) -> str:
    return str((value or {}).get("@odata.id", "")).rstrip("/")


def kind_of(document: Json) -> str:
    """Return the schema's name: `Bios` for `#Bios.v1_1_0.Bios`."""
    return str(document.get("@odata.type", "")).rpartition(".")[2]


def _actions(node: Json) -> Iterator[tuple[str, str]]:
    for name, value in node.items():
        if isinstance(value, dict):
            if "target" in value:
                yield value["target"].rstrip("/"), "#" + name.rpartition("#")[2]
            else:
                yield from _actions(value)


class Model:
    def __init__(self, documents: dict[str, Json], quirks: Mapping[str, Any] | None = None) -> None:
        self.documents, self.quirks = documents, dict(quirks or {})
        systems = [link(member) for member in documents[f"{ROOT}/Systems"]["Members"]]
        self.system = next(path for path in systems if "Boot" in documents[path] and "HGX" not in path)
        system = documents[self.system]
        settings = link(system.get("@Redfish.Settings", {}).get("SettingsObject"))
        self.settings = settings if settings in documents else ""
        staged = "BootSourceOverrideTarget" in documents.get(settings, {}).get("Boot", {})
        self.boot_path = settings if staged else self.system
        """The one resource on which the boot override can be set."""
        self.boot: Json = system["Boot"] | documents[self.boot_path]["Boot"]
        self.slots = {path: doc for path, doc in documents.items() if kind_of(doc) == "VirtualMedia"}
        self.actions = {
            target: (name, path) for path, doc in documents.items() for target, name in _actions(doc.get("Actions", {}))
        }
        """An action's target path -> its name and the resource that it acts on."""
        for path in self.slots:
            if f"{path}/Actions/VirtualMedia.InsertMedia" in self.actions:
                self.actions.setdefault(f"{path}/Actions/VirtualMedia.EjectMedia", ("#VirtualMedia.EjectMedia", path))
        nics = documents.get(link(system.get("EthernetInterfaces")), {}).get("Members", [])
        macs = (documents.get(link(nic), {}).get("MACAddress") or "" for nic in nics)
        self.mac = next((mac.lower() for mac in macs if re.fullmatch(r"(\w\w:){5}\w\w", mac)), "")

    def of_kind(self, kind: str) -> list[str]:
        return [path for path, document in self.documents.items() if kind_of(document) == kind]


@functools.cache
def recorded(file: Path) -> Model:
    """Load a gzipped JSON object of paths and bodies, whose file name starts with the vendor's."""
    documents = orjson.loads(gzip.decompress(file.read_bytes()))
    expands = documents[ROOT].get("ProtocolFeaturesSupported", {}).get("ExpandQuery", {})
    quirks: dict[str, Any] = {"expand": "works" if expands.get("NoLinks") or expands.get("ExpandAll") else "off"}
    for vendor, known in _VENDOR_QUIRKS.items():
        if file.name.startswith(vendor):
            quirks |= known
    return Model(documents, quirks)
