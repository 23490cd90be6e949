import io
import os

import pycdlib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalshard.worker.faults import Standing
from metalshard.worker.media import scripts, template
from metalshard.worker.media.template import GRUB_CONFIG, INITRAMFS, KERNEL, NETWORK_DATA


def build(folder):
    folder.mkdir()
    parts = [folder / name for name in ("kernel", "initramfs", "esp", "bios")]
    for part in parts:
        part.write_bytes(part.name.encode() * 1001)
    return template.build(*parts, "our CAs")


def whole(built, files):
    return b"".join(
        part if isinstance(part, bytes) else os.pread(built.file.fileno(), len(part), part.start)
        for part in built.overlay(files)
    )


def test_an_overlay_gives_a_valid_iso_of_the_same_size(tmp_path):
    built = build(tmp_path / "one")
    image = whole(built, {NETWORK_DATA: b"{}", GRUB_CONFIG: b"boot"})
    assert len(image) == built.size
    iso = pycdlib.PyCdlib()
    iso.open_fp(io.BytesIO(image))

    def read(path):
        with iso.open_file_from_iso(rr_path=path) as file:
            return file.read()

    assert (read(GRUB_CONFIG).strip(), read(NETWORK_DATA).strip(), read(KERNEL)) == (b"boot", b"{}", b"kernel" * 1001)
    original, _, appended = read(INITRAMFS).partition(b"070701")
    assert original.rstrip(b"\0") == b"initramfs" * 1001
    assert len(original) % 4 == 0
    assert b"our CAs" in appended
    catalog = iso.eltorito_boot_catalog
    assert [catalog.validation_entry.platform_id, catalog.sections[0].platform_id] == [0, 0xEF]


def test_two_pods_lay_the_iso_out_alike(tmp_path):
    one, two = build(tmp_path / "one"), build(tmp_path / "two")
    assert (one.size, one.spans) == (two.size, two.spans)


@given(st.lists(st.binary(max_size=9)), st.integers(0, 60), st.integers(0, 60))
def test_cutting_segments_is_slicing_their_whole(segments, start, stop):
    assert b"".join(template.cut(segments, start, stop)) == b"".join(segments)[start:stop]


def test_arguments_stay_arguments():
    arguments = scripts.extra_arguments("ip=dhcp\nreboot a=$b;c{d} console=ttyS0,115200")
    assert (
        scripts.grub_config(arguments).decode().splitlines()[0].endswith("'reboot' 'a=$b;c{d}' 'console=ttyS0,115200'")
    )
    assert len(scripts.ipxe_script("http://gateway", "mac", arguments).splitlines()) == 4


@pytest.mark.parametrize(
    "text", ["a'b", 'a="b c"', "a\\", "a || shell", "a ; b", "a && b", "${x}", "#", "é", "a" * 1025]
)
def test_arguments_that_a_script_could_misread_are_refused(text):
    with pytest.raises(Standing, match="kernel arguments"):
        scripts.extra_arguments(text)
