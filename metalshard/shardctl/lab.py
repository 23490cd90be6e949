"""What `demo` and `bench` share: the lab's flags, and its errors as the command line's."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import click


def options() -> list[click.Parameter]:
    """Return flags that are named as the fields of the lab's `Setup`."""
    file = click.Path(exists=True, dir_okay=False, path_type=Path)
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    return [
        click.Option(["--hosts"], type=click.IntRange(1, 65_000), default=1000, help="Simulated machines."),
        click.Option(["--workers"], type=click.IntRange(0, 256), default=0, help="Workers. 0 means one for each CPU."),
        click.Option(
            ["--profile"],
            type=click.Choice(["ideal", "realistic"]),
            default="ideal",
            help="Ideal BMCs answer in 100 ms. Realistic ones take 300 ms, drop idle connections and switch in 4 s.",
        ),
        click.Option(["--kubeconfig"], type=file, help="Use this cluster, in a new namespace, and start none."),
        click.Option(["--context"], help="The same, for a context of your kubeconfig."),
        click.Option(
            ["--binaries"],
            type=folder,
            envvar="METALSHARD_LAB_BINARIES",
            show_envvar=True,
            help="Folder with your own etcd, kube-apiserver and kubectl. Default: fetch them from conda-forge.",
        ),
    ]


@contextlib.contextmanager
def imports() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise click.ClickException(f"{error}: this command needs metalshard installed with its `lab` extra") from None


@contextlib.contextmanager
def errors() -> Iterator[None]:
    from metalshard.bench.errors import LabError

    try:
        yield
    except LabError as error:
        raise click.ClickException(str(error)) from None
