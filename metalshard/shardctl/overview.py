"""The fleet at a glance. A large one is summed from the workers' own reports, and checked against the API's count."""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from metalshard.crds.buckets import BUCKETS
from metalshard.crds.status import State
from metalshard.kube import leases
from metalshard.kube.client import Client, Unreadable
from metalshard.kube.report import Cause, Report, Tally
from metalshard.kube.resources import HOSTS
from metalshard.shardctl import installation
from metalshard.shardctl.installation import Installation
from metalshard.shardctl.output import counted, duration, plain, table

LISTED_UP_TO = 500
"""A fleet of this size is read in one page, which is as quick as the reports and never behind."""
CAUSES_SHOWN = 10

_ORDER = {state.value: place for place, state in enumerate(State)}


class Worker(msgspec.Struct, rename="camel"):
    name: str
    buckets: int
    hosts: int
    backlog: int
    lease_age_seconds: float


class Overview(msgspec.Struct, kw_only=True, rename="camel"):
    operator_namespace: str = ""
    leader: str = ""
    frozen: bool = False
    hosts: int
    uncounted: int
    """Hosts that are in no worker's report, and so in `hosts` alone."""
    states: dict[str, int]
    failing: dict[str, int]
    """By state."""
    errors: list[Cause]
    workers: list[Worker] = []
    warnings: list[str] = []


async def take(client: Client, found: Installation | None, namespace: str | None, selector: str) -> Overview:
    scope = [namespace] if namespace else (found and found.namespaces) or [None]
    total = None if namespace or selector or not (found and found.workers) else await _count(client, scope)
    if found and total and total > LISTED_UP_TO:
        overview = _sum([leases.report_of(lease) for lease in found.workers], total)
    else:
        report = await _census(client, scope, selector)
        overview = _sum([report], report.hosts)
    if found is None:
        overview.warnings = [installation.NOT_FOUND]
        return overview
    overview.operator_namespace, overview.leader, overview.frozen = found.namespace, found.leader, found.freeze.frozen
    for lease in found.workers:
        report, buckets = leases.report_of(lease), found.assignment.owned_by(lease.metadata.name)
        age = round(installation.age(lease), 1)
        overview.workers.append(Worker(lease.spec.holder_identity, len(buckets), report.hosts, report.backlog, age))
    overview.warnings = list(_warnings(found, overview))
    return overview


async def _count(client: Client, scope: Sequence[str | None]) -> int | None:
    total = 0
    for namespace in scope:
        page = await client.request("GET", HOSTS.path(namespace), limit="1")
        if page["metadata"].get("continue") and "remainingItemCount" not in page["metadata"]:
            return None
        total += len(page["items"]) + page["metadata"].get("remainingItemCount", 0)
    return total


async def _census(client: Client, scope: Sequence[str | None], selector: str) -> Report:
    from metalshard.worker.census import Census

    census, unreadable = Census(), []
    for namespace in scope:
        async for page in client.pages(HOSTS, namespace, selector):
            for host in page.items:
                if isinstance(host, Unreadable):
                    unreadable.append(host)
                else:
                    census.replace(host.metadata.key, None, host)
    report = census.report(0)
    if not unreadable:
        return report
    first, count = unreadable[0], len(unreadable)
    return Report(
        tallies=(*report.tallies, Tally("unreadable", count, error_type="unreadable")),
        causes=(*report.causes, Cause("unreadable", first.error, count, str(first.metadata.key))),
    )


def _sum(reports: list[Report], total: int) -> Overview:
    states: Counter[str] = Counter()
    failing: Counter[str] = Counter()
    causes: dict[tuple[str, str], Cause] = {}
    for report in reports:
        for tally in report.tallies:
            states[tally.state or "new"] += tally.count
            failing[tally.state or "new"] += tally.count if tally.error_type else 0
        for cause in report.causes:
            earlier = causes.get(key := (cause.error_type, cause.cause))
            causes[key] = msgspec.structs.replace(earlier, count=earlier.count + cause.count) if earlier else cause
    return Overview(
        hosts=total,
        uncounted=max(0, total - states.total()),
        states=dict(sorted(states.items(), key=lambda pair: _ORDER.get(pair[0], -1))),
        failing=dict(+failing),
        errors=sorted(causes.values(), key=lambda cause: (-cause.count, cause.cause)),
    )


def _warnings(found: Installation, overview: Overview) -> Iterable[str]:
    if found.freeze.frozen:
        yield f"The fleet is FROZEN ({found.freeze.reason or 'no reason given'}). `shardctl thaw` ends that"
    if not found.leader:
        yield "There is no leader, so new hosts are not taken on"
    if unowned := BUCKETS - sum(worker.buckets for worker in overview.workers):
        yield f"{unowned} of {BUCKETS} buckets have no worker, so their hosts are not tended"
    for lease in found.workers:
        if installation.is_silent(lease):
            yield f"{lease.spec.holder_identity} has been silent for {duration(installation.age(lease))}"
        elif not leases.standing_of(lease).accepting:
            yield f"{lease.spec.holder_identity} is stopping or standing back. Its log says why"
    if overview.uncounted:
        yield (
            f"No worker reports {counted(overview.uncounted, 'host')} yet: new, unreadable or changing hands. "
            "Their states and errors are missing here"
        )
    elif surplus := sum(overview.states.values()) - overview.hosts:
        yield f"The workers' reports are behind, and count {counted(surplus, 'host')} too many"


def as_text(overview: Overview) -> str:
    where = f", operator in {overview.operator_namespace}" if overview.operator_namespace else ""
    leader = f", leader {plain(overview.leader)}" if overview.leader else ""
    lines = [f"{counted(overview.hosts, 'host')}{where}{leader}", *(f"! {plain(each)}." for each in overview.warnings)]
    parts = ["\n".join(lines)]
    if overview.states:
        rows = [(state, count, overview.failing.get(state, 0)) for state, count in overview.states.items()]
        parts.append(table(("STATE", "HOSTS", "FAILING"), rows))
    if shown := overview.errors[:CAUSES_SHOWN]:
        errors = [(each.count, each.error_type, each.example, each.cause) for each in shown]
        if others := sum(overview.failing.values()) - sum(each.count for each in shown):
            errors.append((others, "", "", "other causes"))
        parts.append(table(("HOSTS", "ERROR", "EXAMPLE", "CAUSE"), errors))
    if overview.workers:
        workers = [(w.name, w.buckets, w.hosts, w.backlog, duration(w.lease_age_seconds)) for w in overview.workers]
        parts.append(table(("WORKER", "BUCKETS", "HOSTS", "BACKLOG", "LEASE AGE"), workers))
    return "\n\n".join(parts)
