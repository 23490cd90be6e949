"""`shardctl explain`."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from metalshard.shardctl import options

if TYPE_CHECKING:
    from metalshard.kube.client import Client

COMPLETION_SECONDS = 5


def _host_names(ctx: click.Context, _: click.Parameter, start: str) -> list[str]:
    import asyncio

    from metalshard.crds.meta import Object
    from metalshard.kube.resources import HOSTS

    given = ctx.find_root().params | {flag: value for flag, value in ctx.params.items() if value}

    async def names(client: "Client") -> list[str]:
        async with asyncio.timeout(COMPLETION_SECONDS):
            resource = HOSTS.decoded_as(Object, metadata_only=True)
            hosts = await client.list(resource, given.get("namespace") or client.namespace)
        return [host.metadata.name for host in hosts if host.metadata.name.startswith(start)]

    with suppress(click.ClickException, TimeoutError):
        return options.in_cluster(given.get("kubeconfig"), given.get("context"), names)
    return []


@click.command("explain")
@click.argument("host", shell_complete=_host_names)
@options.namespace("the context's")
@options.offline
@options.bmc_ca_file
@options.output
@options.installation
def command(
    host: str,
    namespace: str | None,
    offline: bool,
    bmc_ca_file: str | None,
    output: str | None,
    kubeconfig: str | None,
    context: str | None,
    operator_namespace: str | None,
) -> None:
    """Say who tends a host, what it waits for, and what happens next.

    HOST is a name, or NAMESPACE/NAME.
    """
    from metalshard.crds.meta import Key
    from metalshard.shardctl import installation
    from metalshard.shardctl.foresight import explanation
    from metalshard.shardctl.foresight.outlook import Outlook
    from metalshard.shardctl.output import show

    prefix, _, name = host.rpartition("/")
    if prefix.partition(".")[0] in ("bmh", "baremetalhost", "baremetalhosts"):  # As `kubectl get -o name` prints it.
        prefix = ""

    async def make(client: "Client") -> explanation.Explanation:
        key = Key(prefix or namespace or client.namespace, name)
        found = await installation.find(client, operator_namespace, key.namespace)
        return await explanation.make(client, Outlook(found, offline, bmc_ca_file), key)

    show(options.in_cluster(kubeconfig, context, make), output, explanation.as_text)
