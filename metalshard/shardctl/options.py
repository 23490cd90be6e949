"""kubectl's flags, and the way from a command's function into the cluster. Importing this loads nothing heavy."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from metalshard.kube.client import Client

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

NEEDS_ATTENTION = 3
"""The exit code under `--check`. 1 is a failure of the command itself, and 2 a mistake in its arguments."""

kubeconfig = click.option(
    "--kubeconfig", type=click.Path(dir_okay=False), help="Kubeconfig file. Default: $KUBECONFIG, then ~/.kube/config."
)
context = click.option("--context", metavar="NAME", help="Kubeconfig context. Default: the current one.")
output = click.option("-o", "--output", type=click.Choice(["json", "yaml"]), help="Print for programs.")
offline = click.option("--offline", is_flag=True, help="Ask no BMC, and go by each host's status.")
operator_namespace = click.option(
    "--operator-namespace", metavar="NAME", help="Where metalshard is installed. Default: wherever its Leases are."
)
bmc_ca_file = click.option(
    "--bmc-ca-file",
    type=click.Path(exists=True, dir_okay=False),
    envvar="METALSHARD_BMC_CA_FILE",
    help="PEM bundle of CAs to trust for BMC certificates, as the operator's flag of that name.",
)
insecure = click.option("--insecure", is_flag=True, help="Accept any BMC certificate, now and in the host's spec.")
ca_file = click.option(
    "--ca-file",
    "ca",
    type=click.File(encoding="ascii", errors="ignore"),
    callback=lambda _context, _option, file: file.read() if file else "",
    help="PEM bundle of the BMC's CA, to trust now and to put in the Secret as ca.crt.",
)


def namespace(default: str) -> Callable[[F], F]:
    return click.option("-n", "--namespace", metavar="NAME", help=f"The hosts' namespace. Default: {default}.")


def check(when: str) -> Callable[[F], F]:
    return click.option("--check", is_flag=True, help=f"Exit with {NEEDS_ATTENTION} if {when}.")


def installation(function: F) -> F:
    return kubeconfig(context(operator_namespace(function)))


def selection(function: F) -> F:
    everywhere = click.option("-A", "--all-namespaces", is_flag=True, help="Hosts in all namespaces, whatever -n says.")
    selector = click.option("-l", "--selector", default="", metavar="LABELS", help="Label selector, such as rack=r7.")
    return namespace("the whole fleet")(everywhere(selector(function)))


def in_cluster(kubeconfig: str | None, context: str | None, work: Callable[["Client"], Awaitable[T]]) -> T:
    """Run `work` with a client, and turn the cluster's errors into the command's."""
    import uvloop

    from metalshard.kube.config import connect
    from metalshard.kube.errors import ApiError, ConfigError

    async def connected() -> T:
        async with connect(kubeconfig, context) as client:
            return await work(client)

    try:
        return uvloop.run(connected())
    except (ApiError, ConfigError) as error:
        raise click.ClickException(str(error)) from None
