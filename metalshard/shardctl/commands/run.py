"""`shardctl run`: the operator."""

from typing import Any

import click

from metalshard.settings.operator import Settings
from metalshard.shardctl import flags


@click.command("run", params=list(flags.options(Settings)))
def command(**values: Any) -> None:
    """Run the operator: a candidate for leader, and workers. Run it again elsewhere to share the fleet."""
    settings = flags.settings_from(Settings, values)

    import asyncio

    from metalshard.kube import credentials
    from metalshard.kube.errors import ConfigError
    from metalshard.leader import child, endpoints
    from metalshard.leader.main import run_pod
    from metalshard.worker import main as worker

    others: dict[str, child.Role] = {}
    if settings.agent.enabled:
        from metalshard.worker.gateway import main as gateway

        others["gateway"] = child.until_stopped(gateway.serve)

    # What no restart can mend ends the command here, before there are processes to restart.
    try:
        asyncio.run(credentials.load(settings.kubeconfig, settings.context))
        endpoints.tls_context(settings)
        listener = endpoints.listen(settings.http_address)
    except ConfigError as error:
        raise click.ClickException(str(error)) from None
    except (OSError, OverflowError) as error:
        scheme = f"HTTPS with {settings.http_tls_cert_file}" if settings.http_tls_cert_file else "HTTP"
        raise click.ClickException(f"cannot serve {scheme} on {settings.http_address}: {error}") from None
    run_pod(settings, listener, worker.serve, others)
