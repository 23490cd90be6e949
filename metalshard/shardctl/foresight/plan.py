"""What the operator would do to each host, worst first."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key, Object
from metalshard.crds.subscription import BMCEventSubscription
from metalshard.kube.client import Client, Unreadable
from metalshard.kube.errors import Forbidden, NotFound
from metalshard.kube.objects import Secret
from metalshard.kube.resources import HOSTS
from metalshard.shardctl.foresight import applying, manifests, verdicts
from metalshard.shardctl.foresight.outlook import IMPACTS, Action, Outlook, actions_of
from metalshard.shardctl.foresight.snapshot import Snapshot
from metalshard.shardctl.output import counted, plain, table
from metalshard.shardctl.progress import each
from metalshard.worker.forecast import Forecast
from metalshard.worker.lifecycle.steady import SETTLED
from metalshard.worker.lifecycle.steps import Impact

READS_AT_ONCE = 16
ASSUMPTIONS_SHOWN = 5

_MEANINGS = {
    "wipe": "will have disks or firmware overwritten",
    "stop": "will be rebooted or switched off",
    "start": "will be switched on",
    "configure": "will have BMC settings changed",
    "none": "will not be touched",
}


class Entry(msgspec.Struct, kw_only=True, rename="camel"):
    host: str
    impact: str = IMPACTS[Impact.OBJECTS]
    state: str = ""
    next_states: list[str] = []
    actions: list[Action] = []
    error: str = ""
    waits_for: str = ""
    assumptions: list[str] = []


class Plan(msgspec.Struct):
    basis: list[str]
    summary: dict[str, int]
    hosts: list[Entry]

    @property
    def disturbs(self) -> bool:
        return bool(self.summary[IMPACTS[Impact.DESTROY]] or self.summary[IMPACTS[Impact.STOP]])


async def make(client: Client, outlook: Outlook, namespace: str | None, selector: str, files: Sequence[Path]) -> Plan:
    cluster, basis, managed = Snapshot(client), outlook.basis(), outlook.settings.namespaces
    given = manifests.read(files, namespace or client.namespace)
    if files and not given:
        raise click.ClickException("The manifests hold no Secret and no object of metal3.io/v1alpha1")
    chosen = sorted({each.key.namespace for each in given}) or ([namespace] if namespace else [])
    if alien := [each for each in chosen if managed and each not in managed]:
        basis.append(f"The operator does not manage {', '.join(alien)}: this is what it would do if it did")
    everywhere: Sequence[str | None] = managed or [None]

    hosts: dict[Key, BareMetalHost] = {}
    entries = []
    for place in chosen or everywhere:
        await cluster.load(place)
        for host in await _hosts(client, place, selector):
            if isinstance(host, Unreadable):
                entries.append(Entry(host=str(host.metadata.key), error=f"It cannot be read: {host.error}"))
            else:
                hosts[host.metadata.key] = host
    changed = await each("Reading live objects", given, lambda one: applying.applied(client, one), READS_AT_ONCE)
    unasked = _redirected(hosts, changed, given)
    if unasked and not outlook.offline:
        basis.append(
            f"No BMC was asked for {counted(len(unasked), 'host')} with a new spec.bmc and no password in the "
            "manifests: a stored one goes only where the cluster already sends it"
        )
    for manifest, item in zip(given, changed, strict=True):
        cluster.put(manifest.resource, item)
        if isinstance(item, BareMetalHost):
            hosts[item.metadata.key] = item

    fleet = {key: verdicts.claimant_of(host) for key, host in hosts.items()}
    if (chosen or selector) and any(host.verdict is None for host in fleet.values()):
        try:
            fleet = await verdicts.listed(client, everywhere) | fleet
        except Forbidden:
            basis.append("You may not list all hosts, so another that names the same machine may be missed")
    subjects = _affected(hosts, changed) if files else list(hosts.values())
    forecasts = await outlook.of(subjects, cluster, verdicts.refusals(fleet), unasked)
    entries += map(_entry, subjects, forecasts)

    order = list(IMPACTS.values())
    counts = Counter(entry.impact for entry in entries)
    entries.sort(key=lambda entry: (order.index(entry.impact), entry.host))
    return Plan(basis, {impact: counts[impact] for impact in order}, entries)


async def _hosts(client: Client, namespace: str | None, selector: str) -> list[BareMetalHost | Unreadable]:
    try:
        return [host async for page in client.pages(HOSTS, namespace, selector) for host in page.items]
    except NotFound:  # Nothing is installed yet, not even the CRD.
        return []


def _redirected(
    live: dict[Key, BareMetalHost], changed: Sequence[Object], given: Sequence[manifests.Manifest]
) -> set[Key]:
    """Find the hosts by which a manifest, perhaps unreviewed, would send a stored password somewhere new."""
    own_logins = {each.key for each in given if each.sets_password}
    return {
        host.metadata.key
        for host in changed
        if isinstance(host, BareMetalHost)
        and host.spec.bmc
        and host.spec.bmc != live.get(host.metadata.key, BareMetalHost()).spec.bmc
        and Key(host.metadata.namespace, host.spec.bmc.credentials_name) not in own_logins
    }


def _affected(hosts: dict[Key, BareMetalHost], changed: Sequence[Object]) -> list[BareMetalHost]:
    secrets = {item.metadata.key for item in changed if isinstance(item, Secret)}
    named = {
        Key(item.metadata.namespace, item.spec.host_name)
        if isinstance(item, BMCEventSubscription)
        else item.metadata.key
        for item in changed
        if not isinstance(item, Secret)
    }
    return [host for key, host in hosts.items() if key in named or not secrets.isdisjoint(_secrets_of(host))]


def _secrets_of(host: BareMetalHost) -> list[Key]:
    spec = host.spec
    names = [each.name for each in (spec.user_data, spec.network_data, spec.meta_data) if each]
    names += [spec.bmc.credentials_name if spec.bmc else "", spec.preprovisioning_network_data_name]
    return [Key(host.metadata.namespace, name) for name in names]


def _entry(host: BareMetalHost, result: Forecast) -> Entry:
    ending = result.ending
    return Entry(
        host=str(host.metadata.key),
        impact=IMPACTS[result.impact],
        state=host.status.provisioning.state,
        next_states=result.states,
        actions=actions_of(result),
        error=result.error,
        waits_for=ending.reason if ending and ending is not SETTLED and not result.error else "",
        assumptions=result.assumptions,
    )


def as_text(plan: Plan) -> str:
    parts = ["\n".join(f"{plain(line)}." for line in plan.basis)]
    if rows := [(e.impact, e.host, _journey(e), story) for e in plan.hosts if (story := _story(e)) or e.next_states]:
        parts.append(table(("IMPACT", "HOST", "STATE", "WHAT HAPPENS"), rows))
    if assumed := [f"! {entry.host}: {plain(line)}" for entry in plan.hosts for line in entry.assumptions]:
        more = len(assumed) - ASSUMPTIONS_SHOWN
        parts.append("\n".join(assumed[:ASSUMPTIONS_SHOWN] + [f"! And {more:,} more: see -o yaml"] * (more > 0)))
    totals = [f"{counted(count, 'host')} {_MEANINGS[impact]}." for impact, count in plan.summary.items() if count]
    if not plan.disturbs:
        totals.append("No machine will be rebooted, switched off or wiped.")
    return "\n\n".join([*parts, "\n".join(totals)])


def _journey(entry: Entry) -> str:
    return " > ".join([entry.state or "new", *entry.next_states[-1:]])


def _story(entry: Entry) -> str:
    """Settings that only serve a boot are left to `-o yaml`."""
    telling = [each.action for each in entry.actions if each.impact != IMPACTS[Impact.SETTINGS]]
    steps = telling or [each.action for each in entry.actions]
    ending = f"error: {entry.error}" if entry.error else entry.waits_for and f"wait for {entry.waits_for}"
    return ", ".join(filter(None, [*steps, ending]))
