"""`shardctl status`."""

import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from metalshard.shardctl import options

if TYPE_CHECKING:
    from metalshard.kube.client import Client

WATCH_SECONDS = 2


@click.command("status")
@options.selection
@click.option("-w", "--watch", is_flag=True, help=f"Look again every {WATCH_SECONDS} s, until interrupted.")
@options.check("a host is failing or there is a warning")
@options.output
@options.installation
def command(
    namespace: str | None,
    all_namespaces: bool,
    selector: str,
    watch: bool,
    check: bool,
    output: str | None,
    kubeconfig: str | None,
    context: str | None,
    operator_namespace: str | None,
) -> None:
    """Show hosts by state, errors by cause, and the workers."""
    import asyncio

    from metalshard.kube.errors import Unavailable
    from metalshard.shardctl import installation, overview
    from metalshard.shardctl.output import remark, show

    namespace = None if all_namespaces else namespace

    async def look(client: "Client") -> overview.Overview:
        found = await installation.find(client, operator_namespace, namespace)
        return await overview.take(client, found, namespace, selector)

    async def keep_looking(client: "Client") -> None:
        while True:
            try:
                seen = await look(client)
            except Unavailable as error:
                remark(f"Trying again: {error}")
            else:
                if not output:
                    click.clear()
                show(seen, output, overview.as_text)
                click.echo("---" if output == "yaml" else "")
            await asyncio.sleep(WATCH_SECONDS)

    if watch:
        with suppress(KeyboardInterrupt):
            options.in_cluster(kubeconfig, context, keep_looking)
        return
    seen = options.in_cluster(kubeconfig, context, look)
    show(seen, output, overview.as_text)
    if check and (seen.failing or seen.warnings):
        sys.exit(options.NEEDS_ATTENTION)
