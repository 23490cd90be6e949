"""`shardctl probe`."""

import os
import sys
from collections.abc import Callable
from typing import TypeVar

import click

from metalshard.shardctl import options

T = TypeVar("T")

PASSWORD_VARIABLE = "METALSHARD_BMC_PASSWORD"


@click.command("probe")
@click.argument("address")
@click.option("-u", "--username", envvar="METALSHARD_BMC_USERNAME", show_envvar=True, help="Asked for if not given.")
@click.option(
    "--password-stdin", is_flag=True, help=f"Read the password there. Else ${PASSWORD_VARIABLE}, or a prompt."
)
@options.ca_file
@options.insecure
@options.bmc_ca_file
@click.option("--legacy-tls", is_flag=True, help="Allow the TLS versions and ciphers of old BMCs.")
@click.option("--name", help="The host's name. Default: made from the address.")
@options.namespace("none")
@click.option("--mac", help="The boot MAC. Default: the first NIC that looks connected.")
@click.option("--with-secret", is_flag=True, help="Print the Secret too, with the password in it.")
@options.output
def command(
    address: str,
    username: str | None,
    password_stdin: bool,
    ca: str,
    insecure: bool,
    bmc_ca_file: str | None,
    legacy_tls: bool,
    name: str | None,
    namespace: str | None,
    mac: str | None,
    with_secret: bool,
    output: str | None,
) -> None:
    """Check one BMC, and print a manifest for its machine.

    ADDRESS is a host, a URL or a spec.bmc.address. It needs no cluster and changes nothing. The checks go to standard
    error, so the manifest can be piped to kubectl.
    """
    import asyncio

    from metalshard.shardctl.enrolment import entrant, probe, sheet
    from metalshard.shardctl.output import as_yaml, remark, show

    bmc = _read(entrant.read_address, address, "ADDRESS")
    given = entrant.Entrant(
        name=_read(entrant.read_name, name, "--name") if name else probe.name_for(bmc.host),
        namespace=_read(sheet.read_namespace, namespace, "--namespace") if namespace else "",
        mac=_read(sheet.read_mac, mac, "--mac") if mac else "",
        address=bmc,
        username=username or _ask("Username", "--username", secret=False),
        password=_password(password_stdin),
        ca=ca,
        insecure=insecure,
        legacy_tls=legacy_tls,
    )

    def tell(check: probe.Check) -> None:
        if not output:
            remark(f"{check.name:<12} {check.result:<8} {check.detail}")

    trial = probe.Probe(given, bmc_ca_file, choose_driver=bmc.driver not in address.lower(), tell=tell)
    usable, found = asyncio.run(trial.run()), trial.entrant
    manifests = [*([found.secret()] if with_secret else []), found.host()] if usable else []
    if output or usable:
        show({"checks": trial.checks, "manifests": manifests}, output, lambda _: as_yaml(manifests).rstrip("\n"))
    if not usable:
        sys.exit(1)
    if not (with_secret or output):
        remark(f"The host also needs its Secret {found.secret_name}. --with-secret prints that too.")


def _read(reader: Callable[[str], T], text: str, what: str) -> T:
    try:
        return reader(text)
    except ValueError as error:
        raise click.UsageError(f"{what} {error}") from None


def _password(from_stdin: bool) -> str:
    password = sys.stdin.readline().rstrip("\r\n") if from_stdin else os.environ.get(PASSWORD_VARIABLE)
    return password or _ask("Password", f"--password-stdin or ${PASSWORD_VARIABLE}", secret=True)


def _ask(what: str, otherwise: str, *, secret: bool) -> str:
    if not sys.stdin.isatty():
        raise click.UsageError(f"There is no terminal on which to ask for the {what.lower()}: use {otherwise}")
    return str(click.prompt(what, hide_input=secret, err=True))
