"""A benchmark's results as a table, as JSON, and as a page that needs no other file."""

from collections.abc import Callable, Iterator
from pathlib import Path

import jinja2
import msgspec
from rich import box
from rich.table import Table

from metalshard.bench.results import Report, Result

Column = Callable[[Result, int], float | None]

COLUMNS: dict[str, Column] = {
    "total s": lambda result, hosts: result.seconds,
    "p50 s": lambda result, hosts: result.latency.p50 if result.latency else None,
    "p99 s": lambda result, hosts: result.latency.p99 if result.latency else None,
    "operator CPU s": lambda result, hosts: result.cpu_seconds.get("operator"),
    "API CPU s": lambda result, hosts: result.cpu_seconds.get("control plane"),
    "BMC CPU s": lambda result, hosts: result.cpu_seconds.get("simulator"),
    "operator MiB": lambda result, hosts: result.pss_mib.get("operator"),
    "writes a host": lambda result, hosts: (
        None if result.api_writes is None else sum(result.api_writes.values()) / hosts
    ),
    "BMC calls a host": lambda result, hosts: result.bmc_requests / hosts,
}


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


def _lines(report: Report) -> Iterator[list[str]]:
    """Figures for each host are over the hosts that the scenario acted on."""
    for row in report.rows:
        for label, result in ((row.scenario, row.operator), ("  floor", row.floor)):
            if result:
                acted = sum(result.failures.values()) + (result.latency.count if result.latency else 0)
                yield [label, *(_figure(column(result, acted or report.hosts)) for column in COLUMNS.values())]


def table(report: Report) -> Table:
    made = Table(title=f"{report.hosts:,} simulated hosts, {report.profile} BMCs", box=box.SIMPLE_HEAD, padding=0)
    made.add_column("scenario", no_wrap=True)
    for name in COLUMNS:
        made.add_column(name.replace(" ", "\n", 1), justify="right")
    for line in _lines(report):
        made.add_row(*line, style="dim" if line[0].startswith(" ") else None)
    return made


def save(report: Report, folder: Path) -> list[Path]:
    pages = jinja2.Environment(loader=jinja2.PackageLoader("metalshard.bench", ""), autoescape=True)
    pages.filters["figure"] = _figure
    page = pages.get_template("report.html.j2").render(report=report, columns=COLUMNS, lines=_lines(report))
    files = {
        folder / "report.json": msgspec.json.format(msgspec.json.encode(report)),
        folder / "report.html": page.encode(),
    }
    for file, content in files.items():
        file.write_bytes(content)
    return list(files)
