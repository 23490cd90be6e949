"""`shardctl demo`: the operator and a simulated fleet, on this machine."""

from typing import Any

import click

from metalshard.shardctl import lab


@click.command("demo", params=lab.options())
@click.option("--once", is_flag=True, help="Exit as soon as every host is available.")
def command(hosts: int, once: bool, **setup: Any) -> None:
    """Run the operator on a real API server with simulated machines, and leave nothing behind."""
    with lab.imports():
        from metalshard.bench import demo
        from metalshard.bench.lab import Setup, interruptible

    try:
        with lab.errors(), interruptible():
            demo.run(Setup(**setup), hosts, once)
    except KeyboardInterrupt:
        if once:
            raise
        click.echo("\nStopped, and removed the lab.")
