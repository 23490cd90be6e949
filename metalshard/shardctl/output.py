"""Results go to standard output, and remarks to standard error."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import click
import msgspec

T = TypeVar("T")

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def plain(text: object) -> str:
    """Keep what a BMC or a host says on its line, and away from the terminal's controls."""
    return _CONTROLS.sub(" ", str(text))


def remark(text: str) -> None:
    click.echo(plain(text), err=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{math.ceil(max(seconds, 0))}s"
    return f"{seconds / 60:.0f}m" if seconds < 7200 else f"{seconds / 3600:.0f}h"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Lay columns out as kubectl does. No line is cut or wrapped, so that grep works."""
    lines = [list(map(plain, row)) for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("   ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_yaml(documents: Iterable[object]) -> str:
    import yaml

    return str(yaml.dump_all(map(msgspec.to_builtins, documents), Dumper=yaml.CSafeDumper, sort_keys=False, width=120))


def show(value: T, output: str | None, as_text: Callable[[T], str]) -> None:
    if output == "json":
        click.echo(msgspec.json.format(msgspec.json.encode(value)).decode())
    else:
        click.echo(as_yaml([value]).rstrip("\n") if output == "yaml" else as_text(value))
