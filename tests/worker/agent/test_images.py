import pytest

from metalshard.bench.agent.site import RAW_DISK, Site
from metalshard.bench.process import free_port
from metalshard.crds.deployment import ChecksumType, DiskFormat, Image
from metalshard.worker.agent import images
from metalshard.worker.agent.values import CheckedImage
from metalshard.worker.faults import Passing, Standing
from metalshard.worker.media.web import is_link_local, open_session

MD5, SHA256, SHA512 = "a" * 32, "b" * 64, "c" * 128
IMAGE = Image(url="http://user:canary@images.invalid/os.img?canary", checksum="http://images.invalid/SUMS")
FORMATS = {"raw": RAW_DISK, "qcow2": b"QFI\xfb" + bytes(99), "vmdk": b"KDMV", "vdi": bytes(64) + b"\x7f\x10\xda\xbe"}
LISTINGS = {
    "bare": (f"{MD5}\n", MD5),
    "sha256sum": (f"# {MD5}  os.img\n{MD5}  other-os.img\n{SHA256}  os.img\n", SHA256),
    "binary mode": (f"{SHA512} *os.img", SHA512),
    "BSD": (f"SHA256 (os.img) = {SHA256}\r\n", SHA256),
}


@pytest.mark.parametrize(("name", "first"), FORMATS.items(), ids=FORMATS)
def test_formats(name, first):
    assert images.format_of(first, IMAGE) == name


@pytest.mark.parametrize(
    ("first", "cause"),
    [(b"\x1f\x8b", "compressed"), (b"<html>", "partition table"), (b"", "is not"), (b"QFI\xfb" * 4, "backing file")],
)
def test_what_is_no_disk_image_is_refused(first, cause):
    with pytest.raises(Standing, match=cause) as refusal:
        images.format_of(first, IMAGE)
    assert "canary" not in str(refusal.value)


def test_a_declared_format_must_be_true():
    with pytest.raises(Standing, match=r"is qcow2, but image\.format says raw"):
        images.format_of(FORMATS["qcow2"], Image(format=DiskFormat.RAW))


@pytest.mark.parametrize(("listing", "digest"), LISTINGS.values(), ids=LISTINGS)
def test_checksum_files(listing, digest):
    assert images.digest_in(listing, IMAGE) == digest


@pytest.mark.parametrize("listing", ["", "canary", f"{SHA256}  other.img", f"{SHA256.upper()}  os.img"])
def test_checksum_files_that_the_agent_cannot_use(listing):
    with pytest.raises(Standing, match=r"The checksum file http://images\.invalid/SUMS (has no|is in upper)"):
        images.digest_in(listing, IMAGE)


def test_digests():
    assert images.as_given(Image(url="http://a/b", checksum=MD5.upper())) == CheckedImage("http://a/b", "", "md5", MD5)
    for image, cause in (
        (Image(url="http://a/b", checksum="abc"), "digest in hex"),
        (Image(url="http://a/b", checksum=MD5, checksum_type=ChecksumType.SHA256), "checksumType says sha256"),
        (Image(url="file:///etc/passwd", checksum=MD5), "must start with http"),
    ):
        with pytest.raises(Standing, match=cause):
            images.as_given(image)


async def test_the_check_passes_on_nothing_that_it_fetched(tmp_path):
    with Site(tmp_path) as site:
        url = site.image()["url"]
        sums, huge = site.image("SUMS", SHA256.encode())["url"], site.image("huge", bytes(2 << 20))["url"]
        async with open_session("") as session:
            assert await images.check(session, Image(url=url, checksum=sums)) == CheckedImage(
                url, "raw", "sha256", sums
            )
            for image, fault, cause in (
                (
                    Image(url=f"{url}.gone?canary", checksum=MD5),
                    Standing,
                    r"os\.img\.gone cannot be fetched: HTTP 404$",
                ),
                (Image(url=url, checksum=huge), Standing, "larger than 1 MiB"),
                (Image(url="http://[bad", checksum=MD5), Standing, "is invalid"),
                (Image(url="http://[bad", checksum=sums), Standing, "is invalid"),
                (Image(url=f"http://127.0.0.1:{free_port()}/a", checksum=MD5), Passing, "no answer"),
            ):
                with pytest.raises(fault, match=cause):
                    await images.check(session, image)


def test_link_local_addresses_are_known_in_every_spelling():
    addresses = ("169.254.0.9", "::ffff:169.254.0.9", "fe80::9", "192.0.2.9", "127.0.0.1")
    assert [is_link_local(address) for address in addresses] == [True, True, True, False, False]
