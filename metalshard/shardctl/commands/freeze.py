"""`shardctl freeze`."""

from typing import TYPE_CHECKING

import click

from metalshard.shardctl import options

if TYPE_CHECKING:
    from metalshard.kube.client import Client

POLL_SECONDS = 0.1


@click.command("freeze")
@click.option("--reason", default="", help="Shown by `status` while the freeze lasts.")
@click.option("--timeout", type=click.FloatRange(0), default=60, help="Seconds to wait for the workers to confirm.")
@options.installation
def command(
    reason: str, timeout: float, kubeconfig: str | None, context: str | None, operator_namespace: str | None
) -> None:
    """Stop every change to machines, fleet-wide, until `thaw`.

    Returns once every worker has confirmed that it has no write in flight. Logins and observation go on, and so does
    work that a machine has already been given.
    """
    import asyncio
    import time

    from metalshard.kube import freeze, leases
    from metalshard.shardctl import installation
    from metalshard.shardctl.output import counted, duration, remark

    async def pull(client: "Client") -> None:
        namespace = (await installation.require(client, operator_namespace)).namespace
        brake, deadline = await freeze.freeze(client, namespace, reason), time.monotonic() + timeout
        remark(f"The freeze is recorded in {namespace}. Waiting for the workers to confirm it")
        while pending := await leases.unconfirmed(client, namespace, brake.id):
            if time.monotonic() > deadline:
                who = [
                    f"{each.spec.holder_identity} (heard {duration(installation.age(each))} ago)" for each in pending
                ]
                raise click.ClickException(
                    f"The freeze stands, but after {timeout:g} s it is not confirmed by {', '.join(who)}. "
                    "A live worker is still waiting for a BMC's answer. A silent one stops writing by itself when its "
                    f"Lease of {pending[0].spec.lease_duration_seconds} s runs out. Run freeze again to keep waiting"
                )
            await asyncio.sleep(POLL_SECONDS)
        if (await freeze.read(client, namespace)).id != brake.id:
            raise click.ClickException("The fleet was thawed meanwhile")
        if workers := await leases.workers(client, namespace):
            click.echo(f"Frozen: confirmed by {counted(len(workers), 'worker')}")
        elif (other := await installation.find(client, None)) and other.workers:
            raise click.ClickException(f"No worker runs in {namespace}. Those in {other.namespace} are NOT frozen")
        else:
            click.echo(f"No worker runs in {namespace}. Any that starts there will be frozen")

    options.in_cluster(kubeconfig, context, pull)
