"""Hosts, found by the machine that they name. A look-up costs only as much as it finds."""

from collections.abc import Iterable, Iterator
from enum import IntEnum

import msgspec

from metalshard.crds.grant import Verdict
from metalshard.crds.meta import Key
from metalshard.leader.index.machine import System
from metalshard.leader.index.multimap import Multimap


class Standing(IntEnum):
    """What a host has to show for its claim."""

    BARE = 0
    REGISTERED = 1
    DEPLOYED = 2


class Claimant(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    key: Key
    uid: str
    created: float = 0
    system: System | None = None
    ips: tuple[str, ...] = ()
    """What the BMC's name resolves to. Empty if it is an IP itself."""
    mac: str = ""
    standing: Standing = Standing.BARE
    registered: bool = False
    fingerprint: int = 0
    """Of the machine that the host has logged in to; 0 if unknown."""
    verdict: Verdict | None = None
    """What its annotation says about this very claim, whoever wrote that."""

    @property
    def rank(self) -> tuple[int, bool, float, Key]:
        """The best claim sorts first."""
        return -self.standing, not self.registered, self.created, self.key

    def standing_towards(self, other: "Claimant") -> Standing:
        """Anyone can say that a host is deployed. That does not keep another namespace from logging in to its BMC."""
        doubted = not self.registered and self.key.namespace != other.key.namespace and self.may_share_system(other)
        return Standing.BARE if doubted else self.standing

    def shares_system(self, other: "Claimant") -> bool:
        ours, theirs = self.system, other.system
        return ours is not None and theirs is not None and ours.host == theirs.host and ours.overlaps(theirs)

    def may_share_system(self, other: "Claimant") -> bool:
        """Tell whether the two reach one system path at one IP, under whatever names."""
        ours, theirs = self.system, other.system
        if ours is None or theirs is None or not ours.overlaps(theirs):
            return False
        return not {ours.host, *self.ips}.isdisjoint({theirs.host, *other.ips})


class Roster:
    def __init__(self) -> None:
        self._members: dict[Key, Claimant] = {}
        self._by_mac: Multimap[str, Key] = Multimap()
        self._by_bmc: Multimap[tuple[str, int], Key] = Multimap()
        self._by_system: Multimap[System, Key] = Multimap()

    def add(self, host: Claimant) -> None:
        self._members[host.key] = host
        if host.mac:
            self._by_mac.add(host.mac, host.key)
        for system in _spellings(host):
            self._by_bmc.add(system[:2], host.key)
            self._by_system.add(system, host.key)

    def remove(self, host: Claimant) -> None:
        del self._members[host.key]
        self._by_mac.discard(host.mac, host.key)
        for system in _spellings(host):
            self._by_bmc.discard(system[:2], host.key)
            self._by_system.discard(system, host.key)

    def rivals(self, host: Claimant) -> Iterator[Claimant]:
        """Yield the others that have this boot MAC or name this system."""
        yield from self._others(host, self._by_mac[host.mac])
        if host.system:
            yield from filter(host.shares_system, self._at(host, host.system))

    def suspects(self, host: Claimant) -> Iterator[Claimant]:
        """Yield the others that may reach this system under another name."""
        for system in _spellings(host):
            yield from (other for other in self._at(host, system) if not host.shares_system(other))

    def _at(self, host: Claimant, system: System) -> Iterator[Claimant]:
        if system.path:
            yield from self._others(host, self._by_system[system])
            yield from self._others(host, self._by_system[System(system.host, system.port, "")])
        else:
            yield from self._others(host, self._by_bmc[system[:2]])

    def _others(self, host: Claimant, keys: Iterable[Key]) -> Iterator[Claimant]:
        return (self._members[key] for key in keys if key != host.key)


def _spellings(host: Claimant) -> list[System]:
    return [host.system, *(host.system._replace(host=ip) for ip in host.ips)] if host.system else []
