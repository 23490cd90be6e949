"""`shardctl bench`: the benchmark."""

from pathlib import Path
from typing import Any

import click

from metalshard.shardctl import lab

ALONE = {
    "chaos": "Processes, the API server and BMCs fail under steady change, and the machines' ledger is audited.",
    "recovery": "A worker or pod stops, dies or freezes, or a third of the BMCs die, while hosts are flipped.",
}
"""Scenarios that bring a lab of their own, and run only when named."""

_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


@click.command("bench", params=lab.options())
@click.argument("scenarios", nargs=-1)
@click.option("--list", "listing", is_flag=True, help="Describe the scenarios and exit.")
@click.option("--duration", type=click.FloatRange(1), default=60, help="Seconds that timed scenarios last.")
@click.option("--seed", type=int, default=0, help="Chooses the orders and faults of `chaos`.")
@click.option("--lease-seconds", type=click.IntRange(1, 60), default=15, help="Sets the pace of `chaos`'s faults.")
@click.option("--floor/--no-floor", default=True, help="Also measure a bare client that makes the least writes needed.")
@click.option("--running-operator", is_flag=True, help="Drive the operator that the cluster has, and start none.")
@click.option("--operator-pid", "operator_pids", type=int, multiple=True, help="Meter this process of that operator.")
@click.option("--recording", "recordings", type=_FILE, multiple=True, help="Model some BMCs on this recorded one.")
@click.option("--bmc-network", default="127.16.0.0/12", help="This machine's address or network for the BMCs.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default="bench-report", help="Report folder.")
def command(
    scenarios: tuple[str, ...], listing: bool, hosts: int, duration: float, floor: bool, out: Path, **given: Any
) -> None:
    """Measure how fast status follows what users ask of simulated machines. Runs SCENARIOS, or all of them."""
    seed, lease_seconds = given.pop("seed"), given.pop("lease_seconds")
    if ALONE.keys() & set(scenarios) and not listing:
        _run_alone(scenarios, out, given, hosts=hosts, seconds=duration, seed=seed, lease_seconds=lease_seconds)
        return
    with lab.imports():
        import locust  # noqa: F401  It patches the standard library for gevent, which must come first.

        # isort: split
        from rich.console import Console

        from metalshard.bench import benchmark, report
        from metalshard.bench.lab import Setup, interruptible
        from metalshard.bench.scenarios import SCENARIOS

    if listing:
        for name, description in ({name: each.description for name, each in SCENARIOS.items()} | ALONE).items():
            click.echo(f"{name:14} {description}")
        return
    with lab.errors(), interruptible():
        setup = Setup(**given, ca_file=out.resolve() / "bmc-ca.crt" if given["running_operator"] else None)
        names = benchmark.choose(scenarios, setup)
        _make_folder(out)
        found = benchmark.run(setup, names, hosts, duration, floor, lambda line: click.echo(line, err=True))
    Console().print(report.table(found))
    click.echo("Wrote " + " and ".join(map(str, report.save(found, out))))
    if found.failed:
        raise click.ClickException("some hosts did not do as they were asked: the report says which")


def _run_alone(scenarios: tuple[str, ...], out: Path, given: dict[str, Any], **plan: Any) -> None:
    if len(scenarios) > 1 or given["kubeconfig"] or given["context"] or given["running_operator"]:
        raise click.ClickException(f"{' and '.join(ALONE)} each run alone, on a cluster that they start themselves")
    with lab.imports():
        from metalshard.bench.chaos import main, soak
        from metalshard.bench.lab import interruptible

    _make_folder(out)
    chosen = soak.Plan(workers=given["workers"] or 2, profile=given["profile"], **plan)
    with lab.errors(), interruptible():
        main.run(scenarios[0], chosen, out, given["binaries"], click.echo)


def _make_folder(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise click.FileError(str(out), error.strerror) from None
