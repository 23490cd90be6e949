"""`shardctl completion`."""

import click

_KUBECTL = """\
#!/bin/sh
# Save as kubectl_complete-metalshard on your PATH, and make it executable.
COMP_WORDS="shardctl $*" COMP_CWORD=$# _SHARDCTL_COMPLETE=bash_complete shardctl | sed -n 's/^plain,//p'"""


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish", "kubectl"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the completion script for a shell, or for `kubectl metalshard`.

    For bash: source <(shardctl completion bash)
    """
    from click.shell_completion import get_completion_class

    kind = get_completion_class(shell)
    click.echo(kind(ctx.find_root().command, {}, "shardctl", "_SHARDCTL_COMPLETE").source() if kind else _KUBECTL)
