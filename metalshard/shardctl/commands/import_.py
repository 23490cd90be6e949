"""`shardctl import`."""

from typing import IO, TYPE_CHECKING

import click

from metalshard.shardctl import options

if TYPE_CHECKING:
    from metalshard.kube.client import Client
    from metalshard.shardctl.enrolment.sheet import Sheet

PROBLEMS_SHOWN = 100


@click.command("import")
@click.argument("file", type=click.File("rb"))
@options.namespace("the context's. A namespace column goes first")
@click.option("--dry-run", is_flag=True, help="Print the Secrets and hosts as YAML, passwords too. Needs no cluster.")
@click.option("--offline", is_flag=True, help="Ask no BMC, and leave missing MACs and system paths out.")
@click.option("--update-logins", is_flag=True, help="Replace the login in a Secret that exists with another.")
@click.option("--encoding", default="utf-8", help="The file's encoding, such as utf-16 or cp1252.")
@options.ca_file
@options.insecure
@options.bmc_ca_file
@options.output
@options.kubeconfig
@options.context
def command(
    file: IO[bytes],
    namespace: str | None,
    dry_run: bool,
    offline: bool,
    update_logins: bool,
    encoding: str,
    ca: str,
    insecure: bool,
    bmc_ca_file: str | None,
    output: str | None,
    kubeconfig: str | None,
    context: str | None,
) -> None:
    """Enrol the machines of a CSV file as hosts and Secrets.

    The columns are name, address, username and password, and optionally mac, namespace, labels, online, insecure,
    externallyProvisioned, bootMode, inspectionMode, automatedCleaningMode, rootDevice and description. A missing MAC or
    system path is asked of the BMC. All rows are checked first, and running it again changes nothing.

    A machine whose row does not say online=true is switched off.
    """
    import asyncio

    from metalshard.shardctl.enrolment import intake, sheet
    from metalshard.shardctl.output import as_yaml, remark, show

    text, existing = _text(file, encoding, sheet.MAX_BYTES), intake.Existing()

    async def check(client: "Client | None") -> "Sheet":
        place = namespace or (client.namespace if client else "")
        rows = sheet.parse(text, {"namespace": place, "ca": ca, "insecure": insecure})
        if client:
            await existing.read(client, rows)
        intake.compare(rows, existing, update_logins=update_logins)
        if not (offline or rows.problems):  # A file with shifted columns must cost no BMC a wrong login.
            await intake.complete(rows, existing, bmc_ca_file)
        if offline or not rows.problems:
            intake.check_machines(rows, existing)
        for line in rows.remarks:
            remark(f"{line}.")
        for problem in sorted(rows.problems)[:PROBLEMS_SHOWN]:
            remark(str(problem))
        if count := len(rows.problems):
            raise click.ClickException(f"Nothing was imported: {count:,} to correct")
        if not rows.rows:
            raise click.ClickException("The file has a header, and no machines under it")
        return rows

    async def enrol(client: "Client") -> dict[str, int]:
        rows = await check(client)
        await intake.rehearse(client, rows, existing)
        counts = await intake.write(client, rows, existing)
        return {outcome.value: counts[outcome] for outcome in intake.Outcome}

    if dry_run:
        items = [each for row in asyncio.run(check(None)).rows.values() for each in (row.secret(), row.host())]
        whole = {"apiVersion": "v1", "kind": "List", "items": items}
        show(whole, output if output == "json" else None, lambda _: as_yaml(items).rstrip("\n"))
    else:
        counts = options.in_cluster(kubeconfig, context, enrol)
        show(counts, output, lambda _: "Hosts: " + ", ".join(f"{count:,} {what}" for what, count in counts.items()))


def _text(file: IO[bytes], encoding: str, most: int) -> str:
    data = file.read(most + 1)
    if len(data) > most:
        raise click.ClickException(f"The file is larger than {most >> 20} MiB: split it")
    try:
        return data.decode(encoding)
    except LookupError:
        raise click.BadParameter(f"there is no encoding {encoding}", param_hint="--encoding") from None
    except UnicodeError:
        raise click.ClickException(
            f"The file is not {encoding} text. Save it as CSV UTF-8, or pass --encoding, such as utf-16 or cp1252"
        ) from None
