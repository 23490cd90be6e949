"""Reading a CSV file of machines as people save it. No message quotes a cell: a shifted one may be a password."""

import csv
import difflib
import io
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from metalshard.crds import names
from metalshard.crds.address import MAC, normalise_mac
from metalshard.crds.host import BootMode, CleaningMode, InspectionMode
from metalshard.crds.rules import DEVICE_NAME
from metalshard.shardctl.enrolment.entrant import DNS_LABEL, Entrant, read_address, read_name

MAX_BYTES = 32 << 20
MAX_ROWS = 100_000
MAX_CELL = 2048
HEADER_WITHIN = 50
REQUIRED = ("name", "address", "username", "password")

_SEPARATORS = ",;\t|"
_LABEL_PART = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_LABEL = re.compile(rf"((?:(?=.{{1,253}}/){DNS_LABEL}(\.{DNS_LABEL})*/)?{_LABEL_PART})=({_LABEL_PART})?", re.ASCII)
_TRUTHS = dict.fromkeys(("true", "yes", "y", "on", "1"), True) | dict.fromkeys(("false", "no", "n", "off", "0"), False)


@dataclass(frozen=True, slots=True, order=True)
class Problem:
    row: int
    """As a spreadsheet numbers it."""
    column: str
    what: str

    def __str__(self) -> str:
        return f"row {self.row}{self.column and f', column {self.column}'}: {self.what}"


@dataclass(slots=True)
class Sheet:
    rows: dict[int, Entrant] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def _truth(text: str) -> bool:
    if text.lower() not in _TRUTHS:
        raise ValueError("must be true or false")
    return _TRUTHS[text.lower()]


def _one_of(kind: type[StrEnum]) -> Callable[[str], str]:
    def read(text: str) -> str:
        for member in kind:
            if member.lower() == text.lower():
                return member.value
        raise ValueError(f"must be one of {', '.join(kind)}")

    return read


def read_mac(text: str) -> str:
    if mac := normalise_mac(text) or (re.fullmatch(MAC, text) and text.lower()):
        return mac
    raise ValueError("is not a MAC address such as 52:54:00:12:34:56")


def read_namespace(text: str) -> str:
    if not re.fullmatch(DNS_LABEL, text.lower()):
        raise ValueError("is not the name of a namespace")
    return text.lower()


def _labels(text: str) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in filter(None, re.split(r"[,;\s]+", re.sub(r"\s*=\s*", "=", text))):
        key, _, value = pair.partition("=")
        if not _LABEL.fullmatch(pair) or labels.setdefault(key, value) != value or key == names.BUCKET_LABEL:
            raise ValueError("must be Kubernetes labels, each named once, such as rack=r7 role=worker")
    return labels


def _root_device(text: str) -> dict[str, str]:
    if not re.fullmatch(DEVICE_NAME, text):
        raise ValueError("must be /dev/NAME or /dev/disk/by-path/NAME")
    return {"deviceName": text}


def _login(text: str) -> str:
    if "\n" in text or "\r" in text:
        raise ValueError("has a line break: look for a stray quotation mark")
    return text


_FIELDS: dict[str, Callable[[str], Any]] = {
    "name": read_name,
    "address": read_address,
    "username": _login,
    "password": _login,
    "mac": read_mac,
    "namespace": read_namespace,
    "labels": _labels,
    "insecure": _truth,
}
_SPEC: dict[str, Callable[[str], Any]] = {
    "online": _truth,
    "externallyProvisioned": _truth,
    "bootMode": _one_of(BootMode),
    "inspectionMode": _one_of(InspectionMode),
    "automatedCleaningMode": _one_of(CleaningMode),
    "rootDeviceHints": _root_device,
    "description": str,
}
_READERS = _FIELDS | _SPEC
_COLUMNS = {column.lower(): column for column in _READERS} | {
    "hostname": "name",
    "bmcaddress": "address",
    "user": "username",
    "bmcusername": "username",
    "bmcpassword": "password",
    "macaddress": "mac",
    "bootmac": "mac",
    "bootmacaddress": "mac",
    "disablecertificateverification": "insecure",
    "cleaning": "automatedCleaningMode",
    "rootdevice": "rootDeviceHints",
}


def parse(text: str, defaults: dict[str, Any]) -> Sheet:
    """`defaults` are fields of `Entrant`, for cells that are empty or absent."""
    sheet, text = Sheet(), text.removeprefix("\ufeff")
    lines = io.StringIO(text, newline="")
    found = _find_header(lines)
    if found is None:
        sheet.problems.append(Problem(1, "", _no_header(text)))
        return sheet
    number, header, separator = found
    columns = _columns(header, number, sheet)
    if sheet.problems:
        return sheet
    # Spaces after the header's separators show that those in the rows are layout too.
    padded = all(title.startswith(" ") for title in header[1:] if title)
    first, rows = number + 1, csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
    try:
        for number, cells in enumerate(rows, first):
            if len(sheet.rows) + len(sheet.problems) >= MAX_ROWS and any(cells):
                return Sheet(problems=[Problem(number, "", f"is past the limit of {MAX_ROWS:,} rows: split the file")])
            if _holds_a_machine(cells, columns):
                _read_row(number, cells, columns, defaults, sheet)
    except csv.Error as error:
        sheet.problems.append(Problem(number + 1, "", f"is not valid CSV ({error}): look for a stray quotation mark"))
    return sheet


def _fold(title: str) -> str:
    return re.sub(r"[\W_]", "", title).lower()


def _readings(lines: io.StringIO) -> Iterator[tuple[int, list[str], str]]:
    for number, line in enumerate(itertools.islice(lines, HEADER_WITHIN), 1):
        for separator in _SEPARATORS:
            yield number, next(csv.reader([line[: 8 * MAX_CELL]], delimiter=separator), []), separator


def _lacking(titles: list[str]) -> list[str]:
    present = {_COLUMNS.get(_fold(title)) for title in titles}
    return [column for column in REQUIRED if column not in present]


def _find_header(lines: io.StringIO) -> tuple[int, list[str], str] | None:
    """Leave `lines` just after the first that names the required columns, whatever separates them."""
    return next((reading for reading in _readings(lines) if not _lacking(reading[1])), None)


def _no_header(text: str) -> str:
    readings = _readings(io.StringIO(text, newline=""))
    lacking = min((_lacking(titles) for _, titles, _ in readings), key=len, default=list(REQUIRED))
    return f"there is no header with {', '.join(lacking)} in the first {HEADER_WITHIN} rows"


def _columns(header: list[str], number: int, sheet: Sheet) -> list[str | None]:
    """Return each position's column: "" for one that is ignored, and None for one with no title."""
    columns: list[str | None] = []
    present = {_COLUMNS.get(_fold(title)) for title in header}
    unused = [title for title, column in _COLUMNS.items() if column not in present]
    for title in map(str.strip, header):
        column = _COLUMNS.get(_fold(title), "")
        if column and column in columns:
            sheet.problems.append(Problem(number, column, "appears twice"))
        elif not column and (meant := difflib.get_close_matches(_fold(title), unused, 1, cutoff=0.85)):
            sheet.problems.append(Problem(number, title, f"is unknown. Did you mean {_COLUMNS[meant[0]]}?"))
        elif title and not column:
            sheet.remarks.append(f"The column {title!r:.60} is ignored")
        columns.append(column if title else None)
    return columns


def _holds_a_machine(cells: list[str], columns: list[str | None]) -> bool:
    if not "".join(cells).strip() or (cells[0].lstrip().startswith("#") and columns[0] != "password"):
        return False
    return any(_COLUMNS.get(_fold(cell)) != column for cell, column in zip(cells, columns, strict=False) if column)


def _read_row(number: int, cells: list[str], columns: list[str | None], defaults: dict[str, Any], sheet: Sheet) -> None:
    last = max(index for index, column in enumerate(columns) if column is not None)
    if "".join(cells[last + 1 :]).strip():
        sheet.problems.append(Problem(number, "", "has more cells than the header: quote those that hold a separator"))
        return
    values, before = {}, len(sheet.problems)
    for column, cell in itertools.zip_longest(columns, cells[: len(columns)], fillvalue=""):
        try:
            if column and len(cell) > MAX_CELL:
                raise ValueError(f"is longer than {MAX_CELL} characters")
            if column and cell.strip():
                values[column] = _READERS[column](cell if column == "password" else cell.strip())
            elif column in REQUIRED:
                raise ValueError("is empty")
        except ValueError as error:
            sheet.problems.append(Problem(number, column or "", str(error)))
    if len(sheet.problems) == before:
        spec = {column: values.pop(column) for column in _SPEC if column in values}
        sheet.rows[number] = Entrant(**defaults | values, spec=spec)
