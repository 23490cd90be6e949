"""The CEL rules in the CRDs.

A rule lets an update pass unless it changes what the rule reads. So an object that is already invalid can still take a
status, labels and annotations, and lose its finalizer.

The API server refuses a CRD with a rule that could cost too much on a string of 3 MB, and a `maxLength` would refuse
objects that Metal3 accepts. That leaves each rule about 120 characters of regular expression. It also has to know the
size of whatever is searched, which it loses track of through `orValue`: hence `has` for the new object's strings.

Every write runs every rule, status writes included, and most of the time goes on looking fields up in large objects
such as the spec. So a rule starts with the one lookup that settles it for most hosts.
"""

from typing import Any, NamedTuple

from metalshard.crds.address import DRIVERS, MAC, SCHEME, SCHEMES
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Object
from metalshard.crds.subscription import BMCEventSubscription

Rule = dict[str, Any]


class Field(NamedTuple):
    """CEL for one field's new and old values, in which absent is the same as empty."""

    new: str
    old: str

    @property
    def same(self) -> str:
        return f"{self.new} == {self.old}"


def _optional(root: str, path: str, default: str) -> str:
    return f"{root}.?{path.replace('.', '.?')}.orValue({default})"


def _text(path: str) -> Field:
    steps = path.split(".")
    present = " && ".join(f"has(self.{'.'.join(steps[: depth + 1])})" for depth in range(len(steps)))
    return Field(f"({present} ? self.{path} : '')", _optional("oldSelf", path, "''"))


def _flag(path: str) -> Field:
    return Field(_optional("self", path, "false"), _optional("oldSelf", path, "false"))


_WHOLE = Field("self", "oldSelf.value()")


def _rule(holds: str, message: str, reads: tuple[Field, ...], *, unless: str = "", detailed: str = "") -> Rule:
    """A rule for creation, and for updates of the fields that it reads.

    `unless` is a cheap test that lets an object pass at once. `detailed` is CEL for a better message.
    """
    unchanged = " && ".join(["oldSelf.hasValue()", *(field.same for field in reads)])
    expression = " || ".join(filter(None, (unless, unchanged, holds)))
    rule = {"rule": expression, "optionalOldSelf": True, "message": message}
    return rule | {"messageExpression": detailed} if detailed else rule


def _transition(holds: str, message: str) -> Rule:
    """A rule for updates alone."""
    return {"rule": holds, "message": message}


def _driver(address: str) -> str:
    """CEL for the driver that an address names, which is empty for a bare host."""
    return f"{address}.find('^{SCHEME}:').lowerAscii().find('^[^+:]*')"


def _quotable(url: str, part: str) -> str:
    """CEL for a part of a URL to put in a message, or for nothing if the URL could hold credentials."""
    return f"({url}.matches('[@?]') ? '' : {part})"


def _bmc_rules() -> list[Rule]:
    address = (Field("self.address", "oldSelf.value().address"),)
    scheme = f"self.address.find('^{SCHEME}:').lowerAscii()"
    which = f"""" '" + {scheme}.find('[^:]*') + "' for address " + self.address"""
    authority = "self.address.find('^[^/?#]*(//[^/?#]*)?')"
    dns_name = r"([a-z\d]([a-z\d-]{0,61}[a-z\d])?(\.\b|\b))+"
    # Close enough, as the worker parses it properly. CEL's isIP needs Kubernetes 1.31, and refuses IPv4-mapped forms.
    group = r"([\da-f]{1,4}:)"
    ipv6 = rf"({group}{{6,7}}|({group}+|:):{group}*)[\da-f.]*"
    bracketed = rf"{authority}.find(r'\[[^@]*$')"
    host = rf"{authority}.find('[^/]*$').find(r'^\[.*]|^[^:]*')"
    return [
        _rule(
            f"{scheme} in {['', *(f'{name}:' for name in SCHEMES)]}",
            "Unknown BMC type",
            address,
            detailed=f"'Unknown BMC type' + {_quotable('self.address', which)}",
        ),
        _rule(
            rf"{authority}.matches(r'(?i)(^|^\pL[^:]*:(//)?|@)({dns_name}|\[.*])?(:\d*)?$')",
            "BMC address hostname/IP is invalid",
            address,
            detailed=f"'BMC address hostname/IP : [' + {_quotable('self.address', host)} + '] is invalid'",
        ),
        _rule(
            rf"{bracketed}.matches(r'(?i)^$|^\[{ipv6}]')",
            "BMC address hostname/IP is invalid: brackets must hold an IPv6 address with no zone",
            address,
        ),
    ]


def _spec_rules() -> list[Rule]:
    address, mac, boot_mode = _text("bmc.address"), _text("bootMACAddress"), _text("bootMode")
    inspection, online, keep_on = _text("inspectionMode"), _flag("online"), _flag("disablePowerOff")
    has_volumes = Field(
        *(f"(size({_optional(root, 'raid.hardwareRAIDVolumes', '[]')}) > 0)" for root in ("self", "oldSelf"))
    )
    driver = _driver("self.bmc.address")
    named = f"'BMC driver ' + ({driver} == '' ? 'ipmi' : {driver})"
    need_mac = [name for name, facts in DRIVERS.items() if facts.needs_mac]
    ipmi = ["", *(name for name, facts in DRIVERS.items() if not facts.redfish)]
    no_bmc = f"{address.new} == ''"

    def of_driver(refused: object, complaint: str, *reads: Field, unless: str) -> Rule:
        return _rule(
            f"{no_bmc} || !({driver} in ({refused}))",
            f"BMC driver {complaint}",
            (address, *reads),
            unless=unless,
            detailed=f"{named} + ' {complaint}'",
        )

    return [
        of_driver(
            f"{inspection.new} == 'disabled' ? {['', *DRIVERS]} : {need_mac}",
            "requires a BootMACAddress value",
            mac,
            inspection,
            unless="has(self.bootMACAddress)",
        ),
        of_driver(ipmi, "does not support secure boot", boot_mode, unless=f"{boot_mode.new} != 'UEFISecureBoot'"),
        of_driver(ipmi, "does not support configuring RAID", has_volumes, unless=f"!{has_volumes.new}"),
        _rule(
            f"{no_bmc} || self.bootMACAddress.matches('^{MAC}$')",
            "bootMACAddress is an invalid MAC address",
            (address, mac),
            # The schema's pattern is not anchored, but leaves no room for anything else in 17 characters.
            unless="size(self.?bootMACAddress.orValue('')) in [0, 17]",
        ),
        _rule(
            online.new,
            "node can't simultaneously have online set to false and have power off disabled",
            (online, keep_on),
            unless=f"!{keep_on.new}",
        ),
    ]


def _raid_rules() -> list[Rule]:
    hardware, software = (_optional("self", f"{kind}RAIDVolumes", "[]") for kind in ("hardware", "software"))
    disks = "size(v.?physicalDisks.orValue([]))"
    each_volume = f"!has(self.hardwareRAIDVolumes) || self.hardwareRAIDVolumes.all(v, {disks} == 0 || "
    return [
        _rule(
            f"size({hardware}) == 0 || size({software}) == 0",
            "hardwareRAIDVolumes and softwareRAIDVolumes can not be set at the same time",
            (_WHOLE,),
        ),
        _rule(
            f"{each_volume}has(v.controller) && v.controller != '')",
            "'physicalDisks' specified without 'controller' in a hardware RAID volume",
            (_WHOLE,),
        ),
        _rule(
            f"{each_volume}!has(v.numberOfPhysicalDisks) || v.numberOfPhysicalDisks == {disks})",
            "the 'numberOfPhysicalDisks' and number of 'physicalDisks' is not same for volume",
            (_WHOLE,),
        ),
    ]


DEVICE_NAME = "/dev/(disk/by-path/)?[^/]*"
DEVICE_NAME_MESSAGE = "device name of root device hint must be a path in /dev/ or /dev/disk/by-path/"
CHECKSUM_MESSAGE = "checksum is required for normal images"


def _hint_rules() -> list[Rule]:
    name = _text("deviceName")
    return [_rule(f"{name.new}.matches('^({DEVICE_NAME})?$')", DEVICE_NAME_MESSAGE, (name,))]


def _image_rules() -> list[Rule]:
    url, checksum, disk_format = _text("url"), _text("checksum"), _text("format")
    return [
        _rule(
            "isURL(self.url)",
            "image URL is invalid",
            (url,),
            detailed=f"'image URL ' + {_quotable('self.url', 'self.url')} + ' is invalid'",
        ),
        _rule(
            f"{checksum.new} != '' || {disk_format.new} == 'live-iso' || self.url.startsWith('oci://')",
            CHECKSUM_MESSAGE,
            (url, checksum, disk_format),
        ),
    ]


def _host_rules() -> list[Rule]:
    address, mac, external = (
        _text("spec.bmc.address"),
        _text("spec.bootMACAddress"),
        _flag("spec.externallyProvisioned"),
    )
    state, standing = _text("status.provisioning.state").old, _text("status.operationalStatus").old
    old_mac = "oldSelf.spec.bootMACAddress"
    requested = f"{_text('spec.image.url').new} != '' || {_text('spec.customDeploy.method').new} != ''"

    def kept(path: str) -> str:
        """Fewer lookups than `Field.same`. Unlike `==`, `in` is not charged by the unknown size of its operands."""
        return f"self.?spec.?{path}.orValue('') in [oldSelf.?spec.?{path}.orValue('')]"

    return [
        _rule(
            "!self.metadata.name.matches('^([0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$')",
            "BareMetalHost resource name cannot be a UUID",
            (),
        ),
        _transition(
            f"{kept('bmc.?address')} || {address.old} == '' || {state} == 'registering' || {standing} == 'detached'",
            "BMC address can not be changed if the BMH is not in the Registering state, or if the BMH is not detached",
        ),
        _transition(
            f"{kept('bootMACAddress')} || {mac.old} == '' || {mac.new}.lowerAscii() == {old_mac}.lowerAscii()",
            "bootMACAddress can not be changed once it is set",
        ),
        _transition(
            f"!{external.old} || {external.new} || {requested}",
            "externallyProvisioned can not be changed from true to false on a host with no image or customDeploy",
        ),
        _transition(
            f"!{external.new} || {external.old} || {state} == 'available'",
            "externallyProvisioned can only be enabled when in Available state",
        ),
    ]


def _subscription_rules() -> list[Rule]:
    host, destination = _text("spec.hostName"), _text("spec.destination")
    others = [_text(f"spec.{path}") for path in ("context", "httpHeadersRef.name", "httpHeadersRef.__namespace__")]
    return [
        _rule(f"{host.new} != ''", "hostName cannot be empty", ()),
        _rule(f"{destination.new} != ''", "destination cannot be empty", ()),
        _rule(f"{destination.new} == '' || isURL(self.spec.destination)", "destination is an invalid URL", ()),
        _rule(
            f"!isURL({destination.new}) || size(url(self.spec.destination).getEscapedPath()) > 0",
            "hostname-only destination must have a trailing slash",
            (),
        ),
        _transition(
            " && ".join(field.same for field in (host, destination, *others)),
            "subscriptions cannot be updated, please recreate it",
        ),
    ]


def rules_of(model: type[Object]) -> dict[tuple[str, ...], list[Rule]]:
    """Return a kind's rules, by the path of the object that they stand on. An absent object costs nothing."""
    if model is BareMetalHost:
        return {
            (): _host_rules(),
            ("spec",): _spec_rules(),
            ("spec", "bmc"): _bmc_rules(),
            ("spec", "raid"): _raid_rules(),
            ("spec", "rootDeviceHints"): _hint_rules(),
            ("spec", "image"): _image_rules(),
        }
    return {(): _subscription_rules()} if model is BMCEventSubscription else {}
