"""`shardctl crds`."""

import click


@click.command("crds")
def command() -> None:
    """Print the CRDs and their admission policies, for `kubectl apply -f -`."""
    import yaml

    from metalshard.crds.generate import crd_documents, policy_documents

    click.echo(yaml.safe_dump_all([*crd_documents(), *policy_documents()], sort_keys=False, width=120), nl=False)
