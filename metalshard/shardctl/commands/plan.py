"""`shardctl plan`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from metalshard.shardctl import options

if TYPE_CHECKING:
    from metalshard.kube.client import Client


@click.command("plan")
@click.option(
    "-f",
    "--filename",
    "files",
    multiple=True,
    type=click.Path(exists=True, allow_dash=True, path_type=Path),
    help="Show what applying this file or folder would do. - is standard input.",
)
@options.selection
@options.offline
@click.option(
    "--agent/--no-agent", default=None, help="Whether there is an agent image. Default: as installed, or else yes."
)
@options.bmc_ca_file
@options.check("a machine would be rebooted, switched off or wiped")
@options.output
@options.installation
def command(
    files: tuple[Path, ...],
    namespace: str | None,
    all_namespaces: bool,
    selector: str,
    offline: bool,
    agent: bool | None,
    bmc_ca_file: str | None,
    check: bool,
    output: str | None,
    kubeconfig: str | None,
    context: str | None,
    operator_namespace: str | None,
) -> None:
    """List what the operator would do to each host, wipes and reboots first.

    It only reads, and needs no installation: run it beside the Bare Metal Operator before switching over.
    """
    if files and selector:
        raise click.UsageError("-f names the hosts itself, so it cannot go with -l")

    from metalshard.shardctl import installation
    from metalshard.shardctl.foresight import plan
    from metalshard.shardctl.foresight.outlook import Outlook
    from metalshard.shardctl.output import show

    namespace = None if all_namespaces else namespace

    async def make(client: "Client") -> plan.Plan:
        outlook = Outlook(await installation.find(client, operator_namespace, namespace), offline, bmc_ca_file, agent)
        return await plan.make(client, outlook, namespace, selector, files)

    made = options.in_cluster(kubeconfig, context, make)
    show(made, output, plan.as_text)
    if check and made.disturbs:
        sys.exit(options.NEEDS_ATTENTION)
