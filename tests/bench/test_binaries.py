import platform

import pytest

from metalshard.bench import binaries
from metalshard.bench.errors import LabError


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv(binaries.FOLDER_VARIABLE, raising=False)


def test_a_named_folder_must_hold_the_program(monkeypatch, tmp_path):
    monkeypatch.setenv(binaries.FOLDER_VARIABLE, str(tmp_path))
    (tmp_path / "etcd").touch(0o755)
    assert binaries.binary("etcd") == tmp_path / "etcd"
    with pytest.raises(LabError, match="holds no executable named kubectl"):
        binaries.binary("kubectl")


def test_another_platform_is_told_the_way_out(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    with pytest.raises(LabError, match=r"riscv64.*--binaries"):
        binaries.binary("etcd")


def test_a_download_that_differs_from_the_pin_is_not_kept(monkeypatch, tmp_path):
    async def tampered(client, url, file):
        file.write_bytes(b"something else")

    monkeypatch.setattr(binaries, "download_to_path", tampered)
    monkeypatch.setattr(platform, "system", lambda: "Linux")
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    with pytest.raises(LabError, match="not the pinned"):
        binaries.binary("etcd")
    assert {file.suffix for file in (tmp_path / "cache/metalshard").iterdir()} <= {".lock"}
