"""Writing ISO 9660 images by their POSIX paths."""

import io
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO

import pycdlib

SECTOR = 2048


class Iso:
    """An image with Rock Ridge and Joliet names. Its layout depends only on what is added, and in which order."""

    def __init__(self, label: str, publisher: str = "") -> None:
        self._iso = pycdlib.PyCdlib()
        self._iso.new(interchange_level=3, vol_ident=label, pub_ident_str=publisher, joliet=3, rock_ridge="1.09")
        self._plain_names = {PurePosixPath("/"): ""}

    def add(self, path: str, content: bytes | Path) -> None:
        names = self._names(PurePosixPath(path), suffix=".;1")
        if isinstance(content, Path):
            self._iso.add_file(str(content), **names)
        else:
            self._iso.add_fp(io.BytesIO(content), len(content), **names)

    def boot_from(self, path: str, *, uefi: bool) -> None:
        """Add an El Torito entry. A BIOS looks only at the first."""
        name = self._plain_names[PurePosixPath(path)]
        if uefi:
            self._iso.add_eltorito(name, efi=True, platform_id=0xEF)
        else:
            self._iso.add_eltorito(name, boot_info_table=True, boot_load_size=4)

    def write(self, file: BinaryIO) -> None:
        self._iso.write_fp(file)

    def span(self, path: str) -> range:
        """Where a file's bytes lie, once the image is written."""
        record = self._iso.get_record(rr_path=path)
        start = record.extent_location() * SECTOR
        return range(start, start + record.get_data_length())

    def _names(self, path: PurePosixPath, suffix: str = "") -> dict[str, Any]:
        if path.parent not in self._plain_names:
            self._iso.add_directory(**self._names(path.parent))
        self._plain_names[path] = f"{self._plain_names[path.parent]}/N{len(self._plain_names)}{suffix}"
        return {"iso_path": self._plain_names[path], "rr_name": path.name, "joliet_path": str(path)}
