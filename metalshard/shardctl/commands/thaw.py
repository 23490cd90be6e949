"""`shardctl thaw`."""

from typing import TYPE_CHECKING

import click

from metalshard.shardctl import options

if TYPE_CHECKING:
    from metalshard.kube.client import Client


@click.command("thaw")
@options.installation
def command(kubeconfig: str | None, context: str | None, operator_namespace: str | None) -> None:
    """End a freeze. `plan` shows beforehand what will then happen."""
    from metalshard.kube import freeze
    from metalshard.shardctl import installation

    async def release(client: "Client") -> None:
        found = await installation.require(client, operator_namespace)
        if found.freeze.frozen:
            await freeze.thaw(client, found.namespace)
        click.echo(f"The operator in {found.namespace} {'is thawed' if found.freeze.frozen else 'was not frozen'}")

    options.in_cluster(kubeconfig, context, release)
