"""Every admission rule, on a real API server. The tables of specs judge `checks` too, so the two cannot drift."""

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from metalshard.bench.api import Refused
from metalshard.crds import checks, names
from metalshard.crds.host import BareMetalHost
from tests.support import host, path

MAC = "52:54:00:aa:bb:cc"
MEDIA = "redfish-virtualmedia://bmc"
ISO = {"url": "http://images/a.iso", "format": "live-iso"}
NO_INSPECTION = {names.INSPECT: "disabled"}


def a(address=MEDIA, mac=MAC, *, name="a", annotations=None, **spec):
    return host(name, address, mac, metadata={"namespace": "default", "annotations": annotations or {}}, **spec)


def volume(**fields):
    return {"hardwareRAIDVolumes": [{"level": "1"}, {"level": "1", **fields}]}


GOOD_ADDRESSES = [
    "redfish://10.0.0.1/redfish/v1/Systems/1",
    "IDRAC-VirtualMedia+HTTP://BMC-1.example:8000",
    "ilo5-redfish+https://bmc:/",
    "redfish:bmc/redfish/v1",
    "redfish-uefihttp://[fd00::1]:8443/x",
    "redfish://[::ffff:10.0.0.1]",
    "redfish://[0:0:0:0:0:FFFF:a00:1]",
    "redfish://us_er:p[a]s@s@bmc/x?a_b#c",
    f"redfish://{'a' * 63}.example",
    "ipmi://bmc?privilegelevel=OPERATOR",
    "libvirt://10.0.0.1:6233/",
    "bmc.example",
    "10.0.0.1:623",
    "[fd00::1]:623",
]
BAD_HOSTS = ["a_b", "a.", ".a", "a..b", "-a", "a-.b", "a" * 64, "a b", "bmç", "fd00::1", "a:http", "[fd00::1"]
BAD_IPS = ["[fe80::1%25eth0]", "[10.0.0.1]", "[bmc]", "[1:2:3]", "[1::2::3]", "[]"]

VALID = {
    **{address: a(address) for address in GOOD_ADDRESSES},
    "no BMC": a("", ""),
    "a Go client's empty BMC": a("", "", bmc={"address": "", "credentialsName": ""}, inspectionMode="disabled"),
    "virtual media without a MAC": a(mac="", inspectionMode="fast"),
    "an EUI-64": a(mac=f"{MAC}:00:11"),
    "a bad MAC with no BMC": a("", f"x{MAC}"),
    "secure boot": a(bootMode="UEFISecureBoot"),
    "spec.firmware": a(firmware={"sriovEnabled": True}),
    "named disks": a(raid=volume(controller="c", physicalDisks=["a", "b"], numberOfPhysicalDisks=2)),
    "a count of disks": a(raid=volume(numberOfPhysicalDisks=2)),
    "null RAID lists": a("ipmi://bmc", raid={"hardwareRAIDVolumes": None, "softwareRAIDVolumes": None}),
    "one RAID list empty": a("ipmi://bmc", raid={"hardwareRAIDVolumes": [], "softwareRAIDVolumes": [{"level": "1"}]}),
    "empty hints": a(rootDeviceHints={}),
    "a kernel name": a(rootDeviceHints={"deviceName": "/dev/sda"}),
    "a by-path name": a(rootDeviceHints={"deviceName": "/dev/disk/by-path/pci-0000:00:1f.2-ata-1"}),
    "a live ISO": a(image=ISO),
    "an OCI image": a(image={"url": "oci://registry/os:1"}),
    "an image path": a(image={"url": "/images/a b.raw", "checksum": "00"}),
    "Secrets of its own": a(userData={"name": "u"}, metaData={"namespace": ""}, networkData={"namespace": "default"}),
    "always on": a(online=True, disablePowerOff=True),
    "born externally provisioned": a(externallyProvisioned=True),
    "an inspection request": a(annotations={names.INSPECT: ""}, inspectionMode="agent"),
    "details by annotation": a(annotations={names.HARDWARE_DETAILS: "{}"} | NO_INSPECTION),
    "details by mode": a(annotations={names.HARDWARE_DETAILS: "{}"}, inspectionMode="disabled"),
    "any status": a(annotations={names.STATUS: '{"operationalStatus": "servicing", "provisioningFailCount": 1}'}),
}
UNSAFE = {
    "a web address": (a("https://bmc/x"), "Unknown BMC type 'https' for address https://bmc/x"),
    "a retired driver": (a("ilo5://bmc"), "Unknown BMC type 'ilo5'"),
    "IPMI over HTTP": (a("ipmi+http://bmc"), "Unknown BMC type 'ipmi+http'"),
    "a bare name and port": (a("bmc:623"), "Unknown BMC type 'bmc'"),
    "an underscore": (a("redfish://a_b:8000/x"), "BMC address hostname/IP : [a_b] is invalid"),
    "a bare bad name": (a("a_b"), "BMC address hostname/IP : [a_b] is invalid"),
    **{f"host {name}": (a(f"redfish://{name}/x"), "BMC address hostname/IP") for name in BAD_HOSTS + BAD_IPS},
    "iPXE without a MAC": (a("redfish+http://bmc", ""), "BMC driver redfish requires a BootMACAddress value"),
    "HTTP boot without a MAC": (a("redfish-uefihttp://bmc", ""), "requires a BootMACAddress value"),
    "no inspection, no MAC": (a("bmc", "", inspectionMode="disabled"), "BMC driver ipmi requires a BootMACAddress"),
    "the same by annotation": (a(mac="", annotations=NO_INSPECTION), "requires a BootMACAddress value"),
    "a MAC with a tail": (a(mac=f"{MAC}:00"), "invalid MAC address"),
    "a MAC with a newline": (a(mac=f"{MAC}\n"), "invalid MAC address"),
    "IPMI secure boot": (a("ipmi://bmc", bootMode="UEFISecureBoot"), "BMC driver ipmi does not support secure boot"),
    "IPMI RAID": (a("libvirt://bmc", raid=volume()), "BMC driver libvirt does not support configuring RAID"),
    "both RAIDs": (a(raid=volume() | {"softwareRAIDVolumes": [{"level": "1"}]}), "can not be set at the same time"),
    "disks of no controller": (a(raid=volume(physicalDisks=["a"])), "'physicalDisks' specified without 'controller'"),
    "a wrong count": (
        a(raid=volume(controller="c", physicalDisks=["a"], numberOfPhysicalDisks=2)),
        "is not same for volume",
    ),
    "a relative device": (a(rootDeviceHints={"deviceName": "sda"}), "device name of root device hint must be"),
    "a by-id device": (a(rootDeviceHints={"deviceName": "/dev/disk/by-id/x"}), "root device hint must be"),
    **{
        f"image {url!r}": (a(image=ISO | {"url": url}), f"image URL {url} is invalid")
        for url in ("", "a.iso", "http://a b/x", "http://a:b/x", " http://a/x")
    },
    "no checksum": (a(image={"url": "http://a/b"}, customDeploy={"method": "m"}), "checksum is required for normal"),
    **{
        f"foreign {field}": (a(**{field: {"namespace": "other"}}), f"{field}: cross-namespace Secret references")
        for field in ("userData", "networkData", "metaData")
    },
    "off but never off": (a(disablePowerOff=True), "can't simultaneously have online set to false"),
}
HARMLESS = {
    "a UUID": (a(name="0f8fad5b-d9cb-469f-a165-70867728950e"), "resource name cannot be a UUID"),
    "a bare UUID": (a(name="0f8fad5bd9cb469fa16570867728950e"), "resource name cannot be a UUID"),
    "inspect: yes": (a(annotations={names.INSPECT: "yes"}), "invalid value for the inspect.metal3.io annotation"),
    "disabled and agent": (a(annotations=NO_INSPECTION, inspectionMode="agent"), "have contradicting values"),
    "disabled and fast": (a(annotations=NO_INSPECTION, inspectionMode="fast"), "have contradicting values"),
    "details and inspection": (a(annotations={names.HARDWARE_DETAILS: "{}"}), "inspection must be disabled"),
}
INVALID = UNSAFE | HARMLESS


def refusal(write, *arguments):
    """The API server's reason for refusing a write, or empty."""
    try:
        write(*arguments)
    except Refused as error:
        assert error.status == 422, error
        return str(error)
    return ""


def admit(api, body):
    return refusal(api.create, path("baremetalhosts", "default") + "?dryRun=All", body)


def problems(body):
    topics = ("address", "mac", "raid", "hint", "image", "secret", "power")
    model = msgspec.convert(body, BareMetalHost)
    return "; ".join(problem for topic in topics for problem in getattr(checks, f"{topic}_problems")(model))


@pytest.mark.parametrize("body", VALID.values(), ids=VALID)
def test_valid_hosts_pass_both(api, body):
    assert (admit(api, body), problems(body)) == ("", "")


@pytest.mark.parametrize(("body", "message"), UNSAFE.values(), ids=UNSAFE)
def test_unsafe_hosts_fail_both(api, body, message):
    assert message in admit(api, body)
    assert message in problems(body)


@pytest.mark.parametrize(("body", "message"), HARMLESS.values(), ids=HARMLESS)
def test_other_mistakes_are_refused(api, body, message):
    assert message in admit(api, body)


@pytest.mark.parametrize("address", ["redfish://", "redfish:///redfish/v1", "redfish://bmc:0", "redfish://bmc:70000"])
def test_what_metal3_admits_but_nobody_can_reach_is_left_to_the_worker(api, address):
    assert admit(api, a(address)) == ""
    assert "is invalid" in problems(a(address))


@settings(max_examples=200)
@given(st.lists(st.sampled_from(["a", "B1", "-", ".", "_", ":80", "[", "]", "fd00::1", "[::1]", "u@"]), min_size=1))
def test_admission_never_refuses_an_address_that_works(guarded, pieces):
    body = a(f"redfish://{''.join(pieces)}/x")
    assert problems(body) or not admit(guarded.api, body)


def test_refusals_keep_credentials_out(api):
    for address in ("https://root:hunter2@bmc", "redfish://root:hunter2@a_b", "root:hunter2@bmc"):
        body = a(address, "", inspectionMode="disabled", image={"url": "root:hunter2@\n", "checksum": "0"})
        for said in (admit(api, body), problems(body)):
            assert "image URL" in said
            assert "hunter2" not in said
            assert "root" not in said


def status(state, operational="OK"):
    provisioning = {"ID": "", "state": state}
    return {"operationalStatus": operational, "errorMessage": "", "poweredOn": False, "provisioning": provisioning}


MOVE = {"bmc": {"address": "redfish-virtualmedia://other", "credentialsName": "x"}}
EXTERNAL, OURS = {"externallyProvisioned": True}, {"externallyProvisioned": False}
ADOPTED = status("externally provisioned")
UPDATES = {
    "address, once registered": (a(), status("available"), MOVE, "BMC address can not be changed"),
    "address removed": (a(), status("provisioned"), {"bmc": None}, "BMC address can not be changed"),
    "spec removed": (a(), status("provisioned"), None, "BMC address can not be changed"),
    "address, while registering": (a(), status("registering", "error"), MOVE, ""),
    "address, while detached": (a(), status("provisioned", "detached"), MOVE, ""),
    "a first address": (a(""), status("unmanaged"), MOVE, ""),
    "a first address that needs a MAC": (a("", ""), None, a("redfish://bmc", "")["spec"], "requires a BootMAC"),
    "another Secret": (a(), status("provisioned"), {"bmc": {"credentialsName": "x"}}, ""),
    "a first MAC": (a(mac=""), status("available"), {"bootMACAddress": MAC}, ""),
    "the MAC's case": (a(), None, {"bootMACAddress": MAC.upper()}, ""),
    "another MAC": (a(), status("available", "detached"), {"bootMACAddress": MAC[::-1]}, "once it is set"),
    "MAC removed": (a(), None, {"bootMACAddress": None}, "bootMACAddress can not be changed once it is set"),
    "adopting an available host": (a(), status("available"), EXTERNAL, ""),
    "adopting a provisioned host": (a(), status("provisioned"), EXTERNAL, "only be enabled when in Available state"),
    "taking over with nothing": (a(**EXTERNAL), ADOPTED, OURS, "can not be changed from true to false"),
    "dropping the flag": (a(**EXTERNAL), ADOPTED, {"externallyProvisioned": None}, "from true to false"),
    "taking over with an image": (a(**EXTERNAL, image=ISO), ADOPTED, OURS, ""),
    "taking over with a step": (a(**EXTERNAL), ADOPTED, OURS | {"customDeploy": {"method": "m"}}, ""),
    "taking over as the image goes": (a(**EXTERNAL, image=ISO), ADOPTED, OURS | {"image": None}, "from true to false"),
    "a bad image": (a(image=ISO), None, {"image": {"format": "raw"}}, "checksum is required"),
    "a foreign Secret": (a(), None, {"userData": {"namespace": "other"}}, "cross-namespace"),
    "switching off": (a(online=True, disablePowerOff=True), None, {"online": False}, "can't simultaneously"),
}


@pytest.mark.parametrize(("body", "current", "change", "message"), UPDATES.values(), ids=UPDATES)
def test_updates(api, namespace, body, current, change, message):
    api.create(path("baremetalhosts", namespace), body | {"metadata": {"name": "a"}})
    url = path("baremetalhosts", namespace, "a")
    if current:
        api.patch(f"{url}/status", {"status": current})
    said = refusal(api.patch, url, {"spec": change})
    assert message in said if message else said == ""


def test_hosts_stored_under_metal3s_crds_stay_manageable_however_invalid(start_cluster, metal3_crds, install):
    plane = start_cluster(metal3_crds)
    api, urls = plane.api, []
    for number, (body, _) in enumerate(INVALID.values()):
        if body["spec"].get("inspectionMode") != "fast":
            name = f"h{number}" if body["metadata"]["name"] == "a" else body["metadata"]["name"]
            api.create(path("baremetalhosts", "default"), body | {"metadata": body["metadata"] | {"name": name}})
            urls.append(path("baremetalhosts", "default", name))
    install(plane, "--server-side", "--force-conflicts")

    ours = {"labels": {names.BUCKET_LABEL: "1"}, "annotations": {names.RECORD: "{}"}}
    for url in urls:
        api.patch(url, {"metadata": ours | {"finalizers": [names.HOST_FINALIZER]}})
        api.patch(f"{url}/status", {"status": status("registering")})
        api.patch(url, {"spec": {"architecture": "x86_64"}})
        api.delete(url)
        api.patch(url, {"metadata": {"finalizers": None}})
    assert api.items(path("baremetalhosts", "default")) == []


def subscription(**changes):
    spec = {"hostName": "a", "destination": "https://alerts/"} | changes
    return host("a") | {"kind": "BMCEventSubscription", "spec": spec}


SUBSCRIPTIONS = {
    "no spec": (subscription() | {"spec": None}, "hostName cannot be empty"),
    "no host": (subscription(hostName=""), "hostName cannot be empty"),
    "no destination": (subscription(destination=None), "destination cannot be empty"),
    "not a URL": (subscription(destination="alerts"), "destination is an invalid URL"),
    "no path": (subscription(destination="https://alerts"), "hostname-only destination must have a trailing slash"),
    "foreign headers": (subscription(httpHeadersRef={"name": "h", "namespace": "other"}), "own namespace"),
    "headers of no namespace": (subscription(httpHeadersRef={"name": "h"}), "own namespace"),
}


@pytest.mark.parametrize(("body", "message"), SUBSCRIPTIONS.values(), ids=SUBSCRIPTIONS)
def test_bad_subscriptions(api, body, message):
    assert message in refusal(api.create, path("bmceventsubscriptions", "default"), body)


def test_a_subscription_takes_a_finalizer_but_no_new_spec(api, namespace):
    body = subscription(context="", httpHeadersRef={"name": "h", "namespace": namespace})
    api.create(path("bmceventsubscriptions", namespace), body)
    url = path("bmceventsubscriptions", namespace, "a")
    api.patch(url, {"metadata": {"finalizers": [names.SUBSCRIPTION_FINALIZER]}, "spec": {"context": None}})
    api.patch(f"{url}/status", {"status": {"subscriptionID": "1"}})
    changes = [{"hostName": "b"}, {"destination": "https://b/"}, {"context": "c"}, None]
    changes += [{"httpHeadersRef": ref} for ref in (None, {"name": "g"}, {"namespace": "other"})]
    for change in changes:
        assert "subscriptions cannot be updated" in refusal(api.patch, url, {"spec": change})
