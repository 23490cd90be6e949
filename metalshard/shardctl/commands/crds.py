"""`shardctl crds`."""

import click


@click.command("crds")
@click.option("--policies/--no-policies", default=True, help="Leave them out where the chart or release installs them.")
def command(policies: bool) -> None:
    """Print the CRDs and their admission policies, for `kubectl apply -f -`."""
    import yaml

    from metalshard.crds.generate import policy_documents
    from metalshard.deploy.manifests import crds

    documents = [*crds(), *(policy_documents() if policies else ())]
    click.echo(yaml.safe_dump_all(documents, sort_keys=False, width=120), nl=False)
