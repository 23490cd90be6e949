"""The `shardctl` entry point, which is also the kubectl plugin."""

import importlib
import pkgutil

import click

from metalshard import __version__
from metalshard.shardctl import commands


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 120})
@click.version_option(__version__)
@click.option("--kubeconfig", metavar="FILE", help="As after the command.")
@click.option("--context", metavar="NAME", help="As after the command.")
@click.option("-n", "--namespace", metavar="NAME", help="As after the command.")
@click.pass_context
def main(ctx: click.Context, /, **early: str | None) -> None:
    """Run and steer metalshard, a sharded operator for fleets of bare-metal servers."""
    name, given = ctx.invoked_subcommand or "", {flag: value for flag, value in early.items() if value is not None}
    if alien := given.keys() - {parameter.name for parameter in main.commands[name].params}:
        raise click.UsageError(f"{name} takes no --{min(alien)}")
    ctx.default_map = {name: given}


for module in pkgutil.iter_modules(commands.__path__):
    main.add_command(importlib.import_module(f"{commands.__name__}.{module.name}").command)
