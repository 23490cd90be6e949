"""`shardctl bench`: the benchmark."""

from pathlib import Path
from typing import Any

import click

from metalshard.shardctl import lab


@click.command("bench", params=lab.options())
@click.argument("scenarios", nargs=-1)
@click.option("--list", "listing", is_flag=True, help="Describe the scenarios and exit.")
@click.option("--duration", type=click.FloatRange(1), default=60, help="Seconds that `idle` and `churn` last.")
@click.option("--floor/--no-floor", default=True, help="Also measure a bare client that makes the least writes needed.")
@click.option("--running-operator", is_flag=True, help="Drive the operator that the cluster has, and start none.")
@click.option("--bmc-network", default="127.16.0.0/12", help="This machine's address or network for the BMCs.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="bench-report", help="Report folder.")
def command(
    scenarios: tuple[str, ...], listing: bool, hosts: int, duration: float, floor: bool, out: Path, **given: Any
) -> None:
    """Measure how fast status follows what users ask of simulated machines. Runs SCENARIOS, or all of them."""
    with lab.imports():
        import locust  # noqa: F401  It patches the standard library for gevent, which must come first.

        # isort: split
        from rich.console import Console

        from metalshard.bench import benchmark, report
        from metalshard.bench.lab import Setup, interruptible
        from metalshard.bench.scenarios import SCENARIOS

    if listing:
        for name, scenario in SCENARIOS.items():
            click.echo(f"{name:14} {scenario.description}")
        return
    with lab.errors(), interruptible():
        setup = Setup(**given)
        names = benchmark.choose(scenarios, setup)
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise click.FileError(str(out), error.strerror) from None
        found = benchmark.run(setup, names, hosts, duration, floor, lambda line: click.echo(line, err=True))
    Console().print(report.table(found))
    click.echo("Wrote " + " and ".join(map(str, report.save(found, out))))
    if found.failed:
        raise click.ClickException("some hosts did not do as they were asked: the report says which")
