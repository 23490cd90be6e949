"""From rows to objects. Every row is checked against the others, the cluster and its BMC before the first write."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum

import msgspec

from metalshard.crds.address import normalise_mac
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key
from metalshard.kube.client import Client, Unreadable
from metalshard.kube.errors import ApiError
from metalshard.kube.objects import Secret
from metalshard.kube.resources import HOSTS, SECRETS
from metalshard.leader.index.machine import System, system_of
from metalshard.shardctl.enrolment import survey
from metalshard.shardctl.enrolment.entrant import Entrant, spell
from metalshard.shardctl.enrolment.sheet import Problem, Sheet
from metalshard.shardctl.output import counted
from metalshard.shardctl.progress import each
from metalshard.worker.faults import Denied, Fault

BMCS_AT_ONCE = 128
WRITES_AT_ONCE = 16


class Outcome(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    UNCHANGED = "unchanged"


@dataclass(slots=True)
class Existing:
    """What is in the rows' namespaces already."""

    hosts: dict[Key, BareMetalHost] = field(default_factory=dict)
    secrets: dict[Key, Secret] = field(default_factory=dict)
    unreadable: set[Key] = field(default_factory=set)

    async def read(self, client: Client, sheet: Sheet) -> None:
        for namespace in {row.namespace for row in sheet.rows.values()}:
            for host in [host async for page in client.pages(HOSTS, namespace) for host in page.items]:
                if isinstance(host, Unreadable):
                    self.unreadable.add(host.metadata.key)
                else:
                    self.hosts[host.metadata.key] = host
            self.secrets |= {secret.metadata.key: secret for secret in await client.list(SECRETS, namespace)}

    def host(self, row: Entrant) -> BareMetalHost | None:
        return self.hosts.get(Key(row.namespace, row.name))

    def secret(self, row: Entrant) -> Secret | None:
        return self.secrets.get(Key(row.namespace, row.secret_name))

    def login_differs(self, row: Entrant) -> bool:
        secret = self.secret(row)
        return secret is not None and any(secret.data.get(k) != text.encode() for k, text in row.secret_data.items())


def compare(sheet: Sheet, existing: Existing, *, update_logins: bool) -> None:
    """Add a problem for each row that repeats a name, or disagrees with what exists."""
    first: dict[Key, int] = {}
    kept: Counter[str] = Counter()
    for number, row in sheet.rows.items():
        if (earlier := first.setdefault(Key(row.namespace, row.name), number)) != number:
            sheet.problems.append(Problem(number, "name", f"is the same as in row {earlier}"))
        if Key(row.namespace, row.name) in existing.unreadable:
            sheet.problems.append(Problem(number, "name", "is that of a host that exists and cannot be read"))
        if host := existing.host(row):
            sheet.problems += (Problem(number, *difference) for difference in _differences(row, host))
            kept.update(_other_fields(row, host))
        if existing.login_differs(row) and not update_logins:
            what = f"the Secret {row.secret_name} exists with another login. --update-logins replaces it"
            sheet.problems.append(Problem(number, "password", what))
    sheet.remarks += [f"{counted(n, 'existing host')} had another {name}, which is kept" for name, n in kept.items()]


def _differences(row: Entrant, host: BareMetalHost) -> Iterator[tuple[str, str]]:
    ours, theirs = system_of(spell(row.address)), system_of(host.address)
    if not (ours and theirs and _same(ours, theirs)):
        yield "address", f"the host {row.name} exists with another address. To repoint it, edit the host itself"
    elif host.spec.bmc and host.spec.bmc.credentials_name != row.secret_name:
        yield "name", f"the host {row.name} exists, and its Secret is not {row.secret_name}"
    if row.mac and host.spec.boot_mac_address.lower() not in ("", row.mac):
        yield "mac", f"the host {row.name} exists with another boot MAC, which cannot be changed"


def _other_fields(row: Entrant, host: BareMetalHost) -> Iterator[str]:
    if row.spec:
        spec = {"automatedCleaningMode": host.spec.automated_cleaning_mode} | msgspec.to_builtins(host.spec)
        yield from (name for name, value in row.spec.items() if spec.get(name, False) != value)
    if row.insecure != bool(host.spec.bmc and host.spec.bmc.disable_certificate_verification):
        yield "disableCertificateVerification"
    if row.mac and not host.spec.boot_mac_address:
        yield "bootMACAddress"
    if row.address.driver not in host.address.lower():
        yield "driver"


def _same(one: System, other: System) -> bool:
    return one.host == other.host and one.overlaps(other)


async def complete(sheet: Sheet, existing: Existing, ca_file: str | None) -> None:
    """Ask the BMCs of new hosts for the system paths and MACs that their rows lack."""
    lacking = [n for n, row in sheet.rows.items() if not (existing.host(row) or (row.mac and row.address.path))]
    chosen: list[int] = []

    async def ask(number: int) -> None:
        row = sheet.rows[number]
        try:
            async with survey.visit(pool, row.access) as machine:
                if not machine.path:
                    await machine.system()  # This finds the BMC's only system.
                macs = [row.mac] if row.mac else survey.boot_macs(await machine.inventory())
        except Denied:
            sheet.problems.append(Problem(number, "password", "the BMC refused this login. It was not tried again"))
        except Fault as fault:
            sheet.problems.append(Problem(number, "address", f"asking for its MAC or system: {fault}"))
        else:
            sheet.rows[number] = replace(row, address=replace(row.address, path=machine.path), mac=[*macs, ""][0])
            chosen.extend([number] * (len(macs) > 1))

    async with survey.open_pool(ca_file) as pool:
        await each("Asking BMCs", lacking, ask, BMCS_AT_ONCE)
    if chosen:
        sheet.remarks.append(
            f"{counted(len(chosen), 'machine')} (first in row {min(chosen)}) had several NICs and no mac. The first "
            "that looks connected was taken. A boot MAC cannot be changed later: fill the column in to choose"
        )


def check_machines(sheet: Sheet, existing: Existing) -> None:
    """Add a problem for each new host that needs a MAC, or whose machine is another's."""
    systems: defaultdict[tuple[str, int], dict[str, str]] = defaultdict(dict)
    macs: dict[str, str] = {}

    def claim(owner: str, address: str, mac: str) -> Iterator[tuple[str, str]]:
        if system := system_of(address):
            paths = systems[system.host, system.port]
            if rival := (paths.get(system.path) or paths.get("")) if system.path else next(iter(paths.values()), ""):
                yield "address", f"names the same machine as {rival}"
            paths.setdefault(system.path, owner)
        if mac and macs.setdefault(mac, owner) != owner:
            yield "mac", f"is the same as that of {macs[mac]}"

    for key, host in existing.hosts.items():
        list(claim(f"the host {key}", host.address, normalise_mac(host.spec.boot_mac_address)))
    for number, row in sheet.rows.items():
        if not existing.host(row):
            sheet.problems += (Problem(number, *clash) for clash in claim(f"row {number}", spell(row.address), row.mac))
            if not row.mac and (row.address.needs_mac or row.spec.get("inspectionMode") == "disabled"):
                sheet.problems.append(Problem(number, "mac", "is empty, and this driver or inspectionMode needs it"))


async def rehearse(client: Client, sheet: Sheet, existing: Existing) -> None:
    """Have the API server judge one new row of each namespace, which shows whether it exists and is open to us."""
    for namespace, row in {row.namespace: row for row in sheet.rows.values() if not existing.host(row)}.items():
        await client.request("POST", HOSTS.path(namespace), row.host(), dryRun="All")
        if not existing.secret(row):
            await client.request("POST", SECRETS.path(namespace), row.secret(), dryRun="All")


async def write(client: Client, sheet: Sheet, existing: Existing) -> Counter[Outcome]:
    async def enrol(number: int) -> Outcome:
        try:
            return await _enrol(client, sheet.rows[number], existing)
        except ApiError as error:
            raise ApiError(f"row {number}: {error}. Earlier rows are in: run the import again to go on") from None

    client.writes.limit = WRITES_AT_ONCE
    return Counter(await each("Importing", list(sheet.rows), enrol, WRITES_AT_ONCE))


async def _enrol(client: Client, row: Entrant, existing: Existing) -> Outcome:
    """The Secret goes first, so that no host is ever seen without it."""
    host, secret, outcome = existing.host(row), existing.secret(row), Outcome.UPDATED
    if secret is None:
        await client.create(SECRETS, row.namespace, row.secret())
    elif existing.login_differs(row):
        await client.patch(SECRETS, secret.metadata.key, {"stringData": row.secret_data})
    else:
        outcome = Outcome.UNCHANGED
    if host is None:
        await client.create(HOSTS, row.namespace, row.host())
        return Outcome.CREATED
    if not row.labels.items() <= host.metadata.labels.items():
        await client.patch(HOSTS, host.metadata.key, {"metadata": {"labels": row.labels}})
        return Outcome.UPDATED
    return outcome
