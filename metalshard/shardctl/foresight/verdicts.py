"""Which hosts the leader will refuse their machine, by its own rules. BMCs' names are not resolved."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from metalshard.crds.grant import Verdict
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key
from metalshard.kube.client import Client
from metalshard.kube.resources import HOSTS
from metalshard.leader.index import slim
from metalshard.leader.index.claims import GRANTED, Claims
from metalshard.leader.index.entry import summarise
from metalshard.leader.index.roster import Claimant, Standing


def claimant_of(host: BareMetalHost) -> Claimant:
    return summarise(msgspec.json.decode(msgspec.json.encode(host), type=slim.Host)).claimant


async def listed(client: Client, scope: Sequence[str | None]) -> dict[Key, Claimant]:
    resource = HOSTS.decoded_as(slim.Host)
    return {host.metadata.key: summarise(host).claimant for each in scope for host in await client.list(resource, each)}


def refusals(fleet: dict[Key, Claimant]) -> dict[Key, str]:
    """A rival is only refused once the host that got the machine has registered, so that is played through."""
    first = Claims(fleet.values())
    then = Claims(_registered(host) if first.ruling(key) == GRANTED else host for key, host in fleet.items())
    return {key: ruling.reason for key in fleet if (ruling := then.ruling(key))}


def _registered(host: Claimant) -> Claimant:
    return replace(host, standing=max(host.standing, Standing.REGISTERED), registered=True, verdict=Verdict.GRANTED)
