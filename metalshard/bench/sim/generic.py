"""The built-in model: a two-socket server that follows the standard."""

import functools
from collections.abc import Callable
from typing import Any, Literal

from metalshard.bench.sim.messages import Json
from metalshard.bench.sim.model import ROOT, SESSIONS, Model

SYSTEM, MANAGER, CHASSIS = f"{ROOT}/Systems/1", f"{ROOT}/Managers/1", f"{ROOT}/Chassis/1"
SERIAL, MAC_STEM = "SIM-SERIAL", "02:ee:ee:ee:ee"
"""Each machine replaces these with its own wherever they appear."""

_HEALTHY = {"Status": {"State": "Enabled", "Health": "OK"}}
_RESETS = ["On", "ForceOff", "GracefulShutdown", "GracefulRestart", "ForceRestart"]
_TARGETS = ["None", "Pxe", "Cd", "Hdd", "BiosSetup", "UefiHttp"]


def ref(path: str) -> Json:
    return {"@odata.id": path}


class Tree(dict[str, Json]):
    def add(self, path: str, schema: str, **fields: Any) -> Json:
        """Add a resource, and list it in its parent if that is a collection. `schema` is like `Bios.v1_2_0`."""
        parent, _, name = path.rpartition("/")
        kind = schema.partition(".")[0]
        self[path] = ref(path) | {"@odata.type": f"#{schema}.{kind}", "Id": name, "Name": f"{kind} {name}"} | fields
        if "Members" in self.get(parent, {}):
            self[parent]["Members"].append(ref(path))
            self[parent]["Members@odata.count"] += 1
        return ref(path)

    def collection(self, path: str, kind: str) -> Json:
        self.add(path, f"{kind}Collection", Members=[], **{"Members@odata.count": 0})
        return ref(path)


PARTS: list[Callable[[Tree], None]] = []
"""Run on each new tree, for a route module to add the documents that it serves."""


@functools.cache
def generic(
    *,
    media: Literal["system", "manager", "linked-manager", "patch", "none"] = "system",
    settings_object: bool = False,
    usb_cd: bool = False,
    boot_mode: bool = True,
    secure_boot: bool = True,
    holes: bool = False,
    twin: bool = False,
) -> Model:
    """Build the model, or a variant: `holes` has gaps in its inventory, and `twin` a second, inert system."""
    tree = Tree()
    _service(tree)
    system = _system(tree, usb_cd, boot_mode)
    _inventory(tree, holes)
    if media != "none":
        _media(tree, SYSTEM if media in ("system", "patch") else MANAGER, actions=media != "patch")
    if media == "linked-manager":
        system["Links"]["Managers"] = system["Links"].pop("ManagedBy")
    if secure_boot:
        off = {"SecureBootEnable": False, "SecureBootCurrentBoot": "Disabled", "SecureBootMode": "UserMode"}
        system["SecureBoot"] = tree.add(f"{SYSTEM}/SecureBoot", "SecureBoot.v1_1_0", **off)
    if settings_object:
        staged = tree.add(f"{SYSTEM}/Settings", "ComputerSystem.v1_16_0", Boot=system["Boot"])
        system["@Redfish.Settings"] = {"SettingsObject": staged}
        system["Boot"] = {name: value for name, value in system["Boot"].items() if "@" not in name}
    if twin:
        fields = {name: system[name] for name in ("Actions", "Boot", "PowerState", "SystemType")}
        fields["Actions"] = {"#ComputerSystem.Reset": {"target": f"{ROOT}/Systems/2/Actions/ComputerSystem.Reset"}}
        tree.add(f"{ROOT}/Systems/2", "ComputerSystem.v1_16_0", **fields)
    for part in PARTS:
        part(tree)
    return Model(tree, {"virtual_cd": "UsbCd"} if usb_cd else {})


def _service(tree: Tree) -> None:
    tree.add(
        ROOT,
        "ServiceRoot.v1_11_0",
        RedfishVersion="1.15.0",
        Vendor="metalshard",
        Product="Simulated BMC",
        Systems=tree.collection(f"{ROOT}/Systems", "ComputerSystem"),
        Managers=tree.collection(f"{ROOT}/Managers", "Manager"),
        Chassis=tree.collection(f"{ROOT}/Chassis", "Chassis"),
        Registries=tree.collection(f"{ROOT}/Registries", "MessageRegistryFile"),
        SessionService=tree.add(f"{ROOT}/SessionService", "SessionService.v1_1_8", Sessions=ref(SESSIONS)),
        Links={"Sessions": tree.collection(SESSIONS, "Session")},
        ProtocolFeaturesSupported={
            "ExpandQuery": {"ExpandAll": True, "NoLinks": True, "Links": True, "Levels": True, "MaxLevels": 1}
        },
    )
    served = {"ManagerForServers": [ref(SYSTEM)], "ManagerForChassis": [ref(CHASSIS)]}
    tree.add(MANAGER, "Manager.v1_14_0", ManagerType="BMC", FirmwareVersion="1.0.0", Links=served, **_HEALTHY)
    links = {"ComputerSystems": [ref(SYSTEM)], "ManagedBy": [ref(MANAGER)]}
    tree.add(CHASSIS, "Chassis.v1_16_0", ChassisType="RackMount", SerialNumber=SERIAL, Links=links, **_HEALTHY)


def _system(tree: Tree, usb_cd: bool, boot_mode: bool) -> Json:
    boot = {
        "BootSourceOverrideTarget": "None",
        "BootSourceOverrideTarget@Redfish.AllowableValues": _TARGETS + ["UsbCd"] * usb_cd,
        "BootSourceOverrideEnabled": "Disabled",
        "BootSourceOverrideEnabled@Redfish.AllowableValues": ["Disabled", "Once", "Continuous"],
        "HttpBootUri": None,
    }
    if boot_mode:
        boot |= {"BootSourceOverrideMode": "UEFI", "BootSourceOverrideMode@Redfish.AllowableValues": ["UEFI", "Legacy"]}
    reset = {"target": f"{SYSTEM}/Actions/ComputerSystem.Reset", "ResetType@Redfish.AllowableValues": _RESETS}
    tree.add(
        SYSTEM,
        "ComputerSystem.v1_16_0",
        SystemType="Physical",
        Manufacturer="Supermicro" if usb_cd else "metalshard",
        Model="Simulated Server",
        SerialNumber=SERIAL,
        UUID="eeeeeeee-eeee-4eee-8eee-eeeeeeeeeeee",
        BiosVersion="1.0.0",
        PowerState="Off",
        Boot=boot,
        ProcessorSummary={"Count": 2, "LogicalProcessorCount": 64, "Model": "Simulated CPU"},
        MemorySummary={"TotalSystemMemoryGiB": 256},
        Actions={"#ComputerSystem.Reset": reset},
        Links={"Chassis": [ref(CHASSIS)], "ManagedBy": [ref(MANAGER)]},
        **_HEALTHY,
    )
    return tree[SYSTEM]


def _inventory(tree: Tree, holes: bool) -> None:
    system = tree[SYSTEM]
    kinds = {"Processors": "Processor", "Memory": "Memory", "EthernetInterfaces": "EthernetInterface"}
    for name, kind in (kinds | {"Storage": "Storage"}).items():
        system[name] = tree.collection(f"{SYSTEM}/{name}", kind)
    drives = []
    for n in (1, 2):
        tree.add(
            f"{SYSTEM}/Processors/{n}",
            "Processor.v1_12_0",
            ProcessorType="CPU",
            ProcessorArchitecture="x86",
            InstructionSet="x86-64",
            Model="Simulated CPU",
            MaxSpeedMHz=3000,
            TotalCores=16,
            TotalThreads=32,
            **_HEALTHY,
        )
        tree.add(f"{SYSTEM}/Memory/{n}", "Memory.v1_11_0", MemoryType="DRAM", CapacityMiB=131072, **_HEALTHY)
        mac = "" if holes and n == 2 else f"{MAC_STEM}:0{n}"
        nic = {"MACAddress": mac, "PermanentMACAddress": mac, "SpeedMbps": 25000, "LinkStatus": "LinkUp"}
        tree.add(f"{SYSTEM}/EthernetInterfaces/{n}", "EthernetInterface.v1_8_0", **nic, **_HEALTHY)
        drive = tree.add(
            f"{SYSTEM}/Storage/1/Drives/{n}",
            "Drive.v1_13_0",
            CapacityBytes=None if holes and n == 2 else n * 480 * 10**9,
            MediaType="SSD",
            Protocol="SATA",
            Manufacturer="metalshard",
            Model="Simulated Disk",
            SerialNumber=f"{SERIAL}-D{n}",
            **_HEALTHY,
        )
        drives.append(drive)
    tree.add(f"{SYSTEM}/Storage/1", "Storage.v1_10_0", Drives=drives, **_HEALTHY)
    if holes:
        del system["Memory"], tree[f"{SYSTEM}/Processors/2"]


def _media(tree: Tree, owner: str, actions: bool) -> None:
    tree[owner]["VirtualMedia"] = tree.collection(f"{owner}/VirtualMedia", "VirtualMedia")
    for name in ("Floppy", "CD1", "CD2") if actions else ("RDOC1", "EXT1", "EXT2"):
        path = f"{owner}/VirtualMedia/{name}"
        types = ["Floppy"] if name == "Floppy" else ["CD", "DVD"]
        tree.add(path, "VirtualMedia.v1_4_0", MediaTypes=types, Image=None, Inserted=False, WriteProtected=True)
        if actions:
            verbs = ("VirtualMedia.InsertMedia", "VirtualMedia.EjectMedia")
            tree[path]["Actions"] = {f"#{verb}": {"target": f"{path}/Actions/{verb}"} for verb in verbs}
