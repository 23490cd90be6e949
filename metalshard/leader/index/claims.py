"""Which host has which machine.

No two holders are rivals. A holder stays one until it goes or names another machine, with one exception: one that has
not registered yields to a host with more to show. Even then it remains the holder until it is seen without its grant.
The write that takes the grant is conditional, as is the one that would register the holder, so only one can happen.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from metalshard.crds.grant import Verdict
from metalshard.crds.meta import Key
from metalshard.leader.index.multimap import Multimap
from metalshard.leader.index.roster import Claimant, Roster, Standing


class Ruling(NamedTuple):
    verdict: Verdict
    reason: str = ""


GRANTED = Ruling(Verdict.GRANTED)
CONTESTED = Ruling(Verdict.CONTESTED)
_RANK = attrgetter("rank")


class _Proof(Enum):
    """Hosts are filed by this, so that no question has to scan the thousands behind one proxy."""

    NONE = auto()
    HEARSAY = auto()
    """Said to be deployed, with no login to show for it."""
    STANDING = auto()
    FINGERPRINT = auto()

    @classmethod
    def of(cls, host: Claimant) -> "_Proof":
        if host.standing is Standing.BARE:
            return cls.NONE
        if not host.registered:
            return cls.HEARSAY
        return cls.FINGERPRINT if host.fingerprint else cls.STANDING


_PROVEN = (_Proof.HEARSAY, _Proof.STANDING, _Proof.FINGERPRINT)
_UNREGISTERED = (_Proof.NONE, _Proof.HEARSAY)
_UNIDENTIFIED = (_Proof.HEARSAY, _Proof.STANDING)


class _Group:
    def __init__(self) -> None:
        self.members: dict[Key, Claimant] = {}
        self._rosters = {proof: Roster() for proof in _Proof}
        self._by_fingerprint: Multimap[int, Key] = Multimap()
        self._by_place: Multimap[tuple[int, str], Key] = Multimap()

    def add(self, host: Claimant) -> None:
        self.members[host.key] = host
        self._rosters[_Proof.of(host)].add(host)
        if host.fingerprint:
            self._by_fingerprint.add(host.fingerprint, host.key)
        for place in _places(host):
            self._by_place.add(place, host.key)

    def pop(self, key: Key) -> Claimant | None:
        if host := self.members.pop(key, None):
            self._rosters[_Proof.of(host)].remove(host)
            self._by_fingerprint.discard(host.fingerprint, key)
            for place in _places(host):
                self._by_place.discard(place, key)
        return host

    def rivals(self, host: Claimant, proofs: Iterable[_Proof] = _Proof) -> Iterator[Claimant]:
        return chain.from_iterable(self._rosters[proof].rivals(host) for proof in proofs)

    def suspects(self, host: Claimant, proofs: Iterable[_Proof] = _Proof) -> Iterator[Claimant]:
        return chain.from_iterable(self._rosters[proof].suspects(host) for proof in proofs)

    def lookalikes(self, host: Claimant) -> list[Claimant]:
        return [self.members[key] for key in self._by_fingerprint[host.fingerprint] if key != host.key]

    def lookalikes_nearby(self, host: Claimant) -> list[Claimant]:
        """Only those with a name or IP in common: a whole fleet may share a fingerprint, if its firmware was cloned."""
        keys = {key for place in _places(host) for key in self._by_place[place]} - {host.key}
        return [self.members[key] for key in sorted(keys)]


class Claims:
    """Each change returns the hosts whose ruling it may have changed."""

    def __init__(self, fleet: Iterable[Claimant] = ()) -> None:
        """Start from what the hosts' annotations say. Later annotations are believed only where they give way."""
        self._holders = _Group()
        self._waiting = _Group()
        for host in sorted(fleet, key=lambda host: (not host.registered, host.rank)):
            stands = host.verdict is Verdict.GRANTED and self._is_free_for(host)
            (self._holders if stands else self._waiting).add(host)
        self._promote(self._waiting.members)

    def put(self, host: Claimant) -> set[Key]:
        old = self._holders.members.get(host.key) or self._waiting.members.get(host.key)
        if old == host:
            return set()
        held = host.key in self._holders.members
        group = self._holders if held else self._waiting
        keeps = held and old is not None and _persists(old, host)
        if old and keeps == held and replace(old, verdict=host.verdict) == host:
            group.pop(host.key)
            group.add(host)
            return {host.key} | self._promote([host.key])
        affected = self._withdraw(host.key) | {host.key}
        for twin in self._twins(host) if keeps else ():  # Found out late: a name did not resolve in time.
            if host.rank < twin.rank:
                affected |= self._withdraw(twin.key) | {twin.key}
                self._waiting.add(twin)
        (self._holders if keeps and self._is_free_for(host) else self._waiting).add(host)
        affected |= self._noticing(host)
        return affected | self._promote(affected)

    def remove(self, key: Key) -> set[Key]:
        affected = self._withdraw(key)
        return affected | self._promote(affected)

    def ruling(self, key: Key) -> Ruling | None:
        if host := self._waiting.members.get(key):
            return self._obstacle(host)
        if host := self._holders.members.get(key):
            # A grant that may be on its way has to be seen before it can be taken back.
            yields = not host.registered and host.verdict is Verdict.GRANTED
            return (self._better_claim(host) if yields else None) or GRANTED
        return None

    def _is_free_for(self, host: Claimant) -> bool:
        return not any(self._holders.rivals(host)) and not self._twins(host)

    def _twins(self, host: Claimant) -> list[Claimant]:
        """Find the holders of this very machine. One that has refused the host does so even while DNS fails."""
        if host.verdict is Verdict.REFUSED:
            return self._holders.lookalikes(host)
        return [other for other in self._holders.lookalikes_nearby(host) if host.may_share_system(other)]

    def _obstacle(self, host: Claimant) -> Ruling | None:
        """Rule on a waiting host, unless nothing is in its way."""
        holders = self._holders
        proven = [*holders.rivals(host, _PROVEN), *self._twins(host)]
        if host.registered:
            proven += holders.suspects(host, _UNIDENTIFIED)
        if proven := [other for other in proven if other.standing_towards(host) > Standing.BARE]:
            return _refusal(host, min(proven, key=_RANK))
        if any(holders.rivals(host)):
            return CONTESTED
        if ruling := self._better_claim(host):
            return ruling
        return CONTESTED if any(holders.suspects(host, _UNREGISTERED if host.fingerprint else _Proof)) else None

    def _better_claim(self, host: Claimant) -> Ruling | None:
        """Rule against a host that must leave the machine to another, even to one that cannot have it yet."""
        if better := [rival for rival in self._waiting.rivals(host, _PROVEN) if _outranks(rival, host)]:
            return _refusal(host, min(better, key=_RANK))
        suspects = chain(self._holders.suspects(host, _PROVEN), self._waiting.suspects(host, _PROVEN))
        return CONTESTED if not host.registered and any(_outranks(other, host) for other in suspects) else None

    def _withdraw(self, key: Key) -> set[Key]:
        held = key in self._holders.members
        host = (self._holders if held else self._waiting).pop(key)
        if host is None or (not held and host.standing is Standing.BARE):
            return set()
        return self._noticing(host) | {other.key for other in self._waiting.suspects(host)}

    def _noticing(self, host: Claimant) -> set[Key]:
        """Find those to whom it matters that this host is where it is."""
        holds, proof = host.key in self._holders.members, _Proof.of(host)
        others: list[Claimant] = []
        if holds or proof in _PROVEN or host.key not in self._waiting.members:
            others += chain(self._waiting.rivals(host), self._waiting.lookalikes(host))
        if proof in _PROVEN:
            others += chain(self._holders.rivals(host, _UNREGISTERED), self._holders.suspects(host, _UNREGISTERED))
        if holds and proof in _UNIDENTIFIED:
            others += self._waiting.suspects(host, _PROVEN)
        return {other.key for other in others}

    def _promote(self, keys: Iterable[Key]) -> set[Key]:
        """Give free machines to the best of these hosts."""
        affected: set[Key] = set()
        waiting = self._waiting.members
        for host in sorted((waiting[key] for key in keys if key in waiting), key=_RANK):
            if self._obstacle(host) is None:
                self._waiting.pop(host.key)
                self._holders.add(host)
                affected |= self._noticing(host)
        return affected


def _places(host: Claimant) -> set[tuple[int, str]]:
    return (
        {(host.fingerprint, name) for name in (host.system.host, *host.ips)}
        if host.system and host.fingerprint
        else set()
    )


def _outranks(host: Claimant, other: Claimant) -> bool:
    return host.standing_towards(other) > other.standing_towards(host)


def _persists(old: Claimant, new: Claimant) -> bool:
    """Tell whether a holder still is one, provided that any new boot MAC is free."""
    yielded = old.verdict is Verdict.GRANTED and new.verdict is not Verdict.GRANTED and not new.registered
    return old.uid == new.uid and old.system == new.system and not yielded


def _refusal(host: Claimant, holder: Claimant) -> Ruling:
    name = f"{holder.key.namespace}~{holder.key.name}"
    if host.mac and host.mac == holder.mac:
        return Ruling(Verdict.REFUSED, f"MAC address {host.mac} conflicts with existing node {name}")
    return Ruling(Verdict.REFUSED, f"BMC address names the same machine as existing node {name}")
