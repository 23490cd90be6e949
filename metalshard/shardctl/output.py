"""Results go to standard output, and progress and remarks to standard error."""

import asyncio
import math
import re
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import click
import msgspec

T = TypeVar("T")
R = TypeVar("R")

PROGRESS_LINE_SECONDS = 10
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


async def each(title: str, items: Sequence[T], work: Callable[[T], Awaitable[R]], at_once: int) -> list[R]:
    """Work through the items with progress shown. After a failure no more are begun, and the first is raised."""
    results: dict[int, R] = {}
    failures: list[Exception] = []
    waiting = enumerate(items)

    async def lane(advance: Callable[[], None]) -> None:
        for index, item in waiting:
            if failures:
                return
            try:
                results[index] = await work(item)
            except Exception as failure:
                failures.append(failure)
            advance()

    with _progress(title, len(items)) as advance:
        await asyncio.gather(*(lane(advance) for _ in range(at_once)))
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


@contextmanager
def _progress(title: str, total: int) -> Iterator[Callable[[], None]]:
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import MofNCompleteColumn, Progress

        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
            bar = progress.add_task(title, total=total)
            yield lambda: progress.advance(bar)
        return
    done, due = 0, time.monotonic() + PROGRESS_LINE_SECONDS

    def advance() -> None:
        nonlocal done, due
        done += 1
        if time.monotonic() > due:
            due = time.monotonic() + PROGRESS_LINE_SECONDS
            remark(f"{title}: {done:,} of {total:,}")

    yield advance
