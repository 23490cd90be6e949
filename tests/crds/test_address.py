from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalshard.crds.address import BootMethod, normalise_mac, parse_address, redact
from metalshard.crds.buckets import BUCKETS, bucket_of
from metalshard.crds.meta import Key

SYSTEM = "/redfish/v1/Systems/1"
FORMS = {
    f"redfish://10.0.0.1{SYSTEM}": ("redfish", "https://10.0.0.1", 443, SYSTEM),
    "redfish+http://bmc": ("redfish", "http://bmc", 80, ""),
    "redfish+http://bmc:443": ("redfish", "http://bmc:443", 443, ""),
    "redfish+https://bmc:8443/": ("redfish", "https://bmc:8443", 8443, ""),
    "iDRAC-VirtualMedia://BMC.Example:/redfish/v1/": ("idrac-virtualmedia", "https://bmc.example", 443, ""),
    f"ilo5-redfish:bmc{SYSTEM}/": ("ilo5-redfish", "https://bmc", 443, f"{SYSTEM}/"),
    f"redfish://user:p@ss@bmc{SYSTEM}?query#fragment": ("redfish", "https://bmc", 443, SYSTEM),
    "redfish-uefihttp://[FD00:0:0::01]": ("redfish-uefihttp", "https://[fd00::1]", 443, ""),
    "redfish://[fd00::443]:8000": ("redfish", "https://[fd00::443]:8000", 8000, ""),
    "redfish://[::ffff:10.0.0.1]": ("redfish", "https://10.0.0.1", 443, ""),
    "redfish://bmc//other/path": ("redfish", "https://bmc", 443, "/other/path"),
}


@pytest.mark.parametrize(("text", "expected"), FORMS.items(), ids=FORMS)
def test_redfish_forms(text, expected):
    address = parse_address(text)
    assert (address.driver, address.origin, address.port, address.path) == expected
    assert address.redfish


@pytest.mark.parametrize(
    ("text", "driver", "endpoint"),
    [
        ("bmc.example", "ipmi", "bmc.example:623"),
        ("10.0.0.1:6230", "ipmi", "10.0.0.1:6230"),
        ("[fd00::1]:6230", "ipmi", "[fd00::1]:6230"),
        ("ipmi://bmc?privilegelevel=OPERATOR", "ipmi", "bmc:623"),
        ("libvirt://10.0.0.1:6233/", "libvirt", "10.0.0.1:6233"),
    ],
)
def test_ipmi_forms_parse_but_are_not_redfish(text, driver, endpoint):
    address = parse_address(text)
    assert (address.driver, address.endpoint, address.redfish) == (driver, endpoint, False)


@pytest.mark.parametrize(
    ("driver", "facts"),
    {
        "redfish": (BootMethod.IPXE, False, True, ("initrd",)),
        "ilo5-redfish": (BootMethod.IPXE, False, True, ("initrd",)),
        "idrac-redfish": (BootMethod.IPXE, True, True, ("initrd",)),
        "redfish-virtualmedia": (BootMethod.VIRTUAL_MEDIA, False, False, ("iso", "initrd")),
        "ilo5-virtualmedia": (BootMethod.VIRTUAL_MEDIA, False, False, ("iso", "initrd")),
        "idrac-virtualmedia": (BootMethod.VIRTUAL_MEDIA, True, False, ("iso", "initrd")),
        "redfish-uefihttp": (BootMethod.UEFI_HTTP, False, True, ("iso", "initrd")),
    }.items(),
)
def test_driver_facts(driver, facts):
    address = parse_address(f"{driver}://bmc")
    assert (address.boot_method, address.dell, address.needs_mac, address.accept_formats) == facts


@pytest.mark.parametrize(
    "text",
    [
        "https://root:hunter2@bmc",
        "root:hunter2@bmc",
        "redfish://root:hunter2@bad_host",
        "redfish://root:hunter2/x@bmc",
        "redfish://root:1/hunter2@bmc",
        "redfish://root:hunter2#@bmc",
        "redfish://root_hunter2/@bmc",
        "ilo4://bmc/?root=hunter2",
        "ilo4://bmc/?user=a@root&password=hunter2",
    ],
)
def test_errors_keep_credentials_out(text):
    with pytest.raises(ValueError, match="BMC") as raised:
        parse_address(text)
    assert "root" not in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_redact_keeps_the_rest():
    assert redact("https://user:secret@images:8443/a.iso?token=secret") == "https://images:8443/a.iso"


PIECES = st.sampled_from(["redfish", "://", ":", "/", "[", "]", "@", "::1", "a", ".", "80", "?", "\n", "é", "²", "%"])


@given(st.lists(PIECES).map("".join))
def test_any_text_has_a_bucket(text):
    assert 0 <= bucket_of(Key("a", "b"), text) < BUCKETS


def test_a_huge_address_is_refused_without_being_repeated():
    with pytest.raises(ValueError, match=r"^BMC address is longer than 2048 characters$"):
        parse_address("redfish://" + "a" * 10**6)


@pytest.mark.parametrize("text", ["AA:BB:CC:00:11:22", "aa-bb-cc-00-11-22", "aabb.cc00.1122", " AABBCC001122\n"])
def test_mac_spellings(text):
    assert normalise_mac(text) == "aa:bb:cc:00:11:22"


@pytest.mark.parametrize("text", ["", "N/A", "aa:bb:cc:00:11", "aa:bb:cc:00:11:22:33:44", "gg:bb:cc:00:11:22"])
def test_not_a_mac(text):
    assert normalise_mac(text) == ""


@pytest.mark.parametrize(
    ("address", "bucket"),
    [
        ("redfish://10.0.0.1", 174),
        (f"idrac-virtualmedia+https://user@10.0.0.1:443{SYSTEM}", 174),
        ("redfish://10.0.0.1:8000", 83),
        ("redfish://BMC.example", 200),
        ("redfish://[FD00:0::1]", 207),
        ("", 38),
        ("nonsense://10.0.0.1", 38),
    ],
)
def test_buckets_never_change_because_labels_store_them(address, bucket):
    assert bucket_of(Key("fleet", "host-1"), address) == bucket


def test_neighbouring_addresses_spread_over_all_buckets():
    counts = Counter(bucket_of(Key("", ""), f"redfish://10.0.{n // 256}.{n % 256}") for n in range(BUCKETS * 100))
    assert len(counts) == BUCKETS
    assert max(counts.values()) < 140
