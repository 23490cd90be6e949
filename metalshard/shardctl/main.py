"""The `shardctl` entry point, which is also the kubectl plugin."""

import importlib
import pkgutil

import click

from metalshard import __version__
from metalshard.shardctl import commands


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 120})
@click.version_option(__version__)
def main() -> None:
    """Run and steer metalshard, a sharded operator for fleets of bare-metal servers."""


for module in pkgutil.iter_modules(commands.__path__):
    main.add_command(importlib.import_module(f"{commands.__name__}.{module.name}").command)
