"""Working through many items at once, with progress on standard error."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from metalshard.shardctl.output import remark

T = TypeVar("T")
R = TypeVar("R")

PROGRESS_LINE_SECONDS = 10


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
