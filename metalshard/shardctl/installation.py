"""Finding where metalshard is installed, and what its Leases and ConfigMaps say."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

import click

from metalshard.crds.meta import Key
from metalshard.kube import assignment, documents, freeze, leases
from metalshard.kube.assignment import Assignment
from metalshard.kube.client import Client
from metalshard.kube.errors import Forbidden
from metalshard.kube.freeze import Freeze
from metalshard.kube.objects import Lease
from metalshard.kube.resources import CONFIG_MAPS, LEASES
from metalshard.settings import published
from metalshard.settings.operator import Settings

USUAL_NAMESPACE = "metalshard-system"
NOT_FOUND = "There is no installation of metalshard whose Leases you may read"


@dataclass(frozen=True, slots=True)
class Installation:
    namespace: str
    leader: str
    workers: list[Lease]
    assignment: Assignment
    freeze: Freeze
    settings: Settings | None
    """None when no worker is there to tell."""

    @property
    def namespaces(self) -> tuple[str, ...]:
        """Those that it manages. Empty means all."""
        return self.settings.namespaces if self.settings else ()

    def owner_of(self, bucket: int) -> Lease | None:
        return next((each for each in self.workers if bucket in self.assignment.owned_by(each.metadata.name)), None)


def age(lease: Lease) -> float:
    """Seconds since the last renewal, if the worker's clock agrees with ours."""
    renewed = lease.spec.renew_time
    return max(0.0, (datetime.now(UTC) - renewed).total_seconds()) if renewed else 0.0


def is_silent(lease: Lease) -> bool:
    return age(lease) > lease.spec.lease_duration_seconds


async def find(client: Client, named: str | None, managing: str | None = None) -> Installation | None:
    """Of several installations, take the one that manages that namespace, or else the context's."""
    everyone = await client.list(LEASES, named, leases.EVERYONE) if named else await _search(client)
    held = [lease for lease in everyone if lease.spec.holder_identity]
    live = [lease for lease in held if not is_silent(lease)]
    places = {lease.metadata.namespace for lease in live or held or everyone}
    if len(places) > 1 and managing:
        places = {each.metadata.namespace for each in held if _manages(each, managing)} or places
    if len(places) > 1 and client.namespace not in places:
        raise click.UsageError(f"metalshard is installed in {', '.join(sorted(places))}: pass --operator-namespace")
    if not (places or named):
        return None
    namespace = named or (client.namespace if client.namespace in places else places.pop())
    return await _read(client, namespace, [lease for lease in held if lease.metadata.namespace == namespace])


async def require(client: Client, named: str | None) -> Installation:
    if found := await find(client, named):
        return found
    raise click.ClickException(f"{NOT_FOUND}. Name its namespace with --operator-namespace")


async def _search(client: Client) -> list[Lease]:
    for namespace in (None, client.namespace, USUAL_NAMESPACE):
        try:
            if (found := await client.list(LEASES, namespace, leases.EVERYONE)) or namespace is None:
                return found
        except Forbidden as error:
            if error.code == 401:
                raise
    return []


async def _read(client: Client, namespace: str, held: list[Lease]) -> Installation:
    brake, shares = await asyncio.gather(
        freeze.read(client, namespace), client.get(CONFIG_MAPS, Key(namespace, assignment.NAME))
    )
    workers = [lease for lease in held if lease.metadata.name != leases.ELECTION]
    newest_first = sorted(workers, key=lambda lease: str(lease.metadata.creation_timestamp), reverse=True)
    return Installation(
        namespace=namespace,
        leader=next((lease.spec.holder_identity for lease in held if lease.metadata.name == leases.ELECTION), ""),
        workers=sorted(workers, key=lambda lease: lease.spec.holder_identity),
        assignment=documents.read(shares, Assignment) or Assignment(epoch=""),
        freeze=brake,
        settings=next(filter(None, map(_settings, newest_first)), None),
    )


def _settings(lease: Lease) -> Settings | None:
    return documents.parse(lease.metadata.annotations.get(published.ANNOTATION, ""), Settings)


def _manages(lease: Lease, namespace: str) -> bool:
    settings = _settings(lease)
    return settings is not None and (not settings.namespaces or namespace in settings.namespaces)
