"""What the index keeps of a host, and the one write that stamps it."""

import sys
from typing import Any, Self, TypeVar

import msgspec

from metalshard.crds import names
from metalshard.crds.address import normalise_mac
from metalshard.crds.buckets import BUCKETS, bucket_of
from metalshard.crds.grant import Asking, Grant, Request, Verdict, claim_of
from metalshard.crds.meta import Key
from metalshard.crds.status import REGISTRATION_ERRORS, State
from metalshard.leader.index import slim
from metalshard.leader.index.machine import fingerprint_of, system_of
from metalshard.leader.index.roster import Claimant, Standing

T = TypeVar("T")

_LABELS = {str(bucket): str(bucket) for bucket in range(BUCKETS)}
_DEPLOYED = (State.PROVISIONING, State.PROVISIONED, State.EXTERNALLY_PROVISIONED)


class Entry(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    claimant: Claimant
    resource_version: str
    bucket: str
    """The label that it has or, unless `labelled`, is to get."""
    labelled: bool
    finalizers: tuple[str, ...]
    paused: bool
    """By the user, or for `clusterctl move`."""
    deleting: bool
    claim: str
    address_claim: str
    """What `claim` was if the boot MAC has only just been added."""
    readdressed: bool
    """Its `goodCredentials` were earned at another address, and prove nothing."""
    grant: Grant | None
    request: Request | None
    """Heard only from a host that has logged in, so that nobody uses permits up without a machine."""
    bmc_secret: str
    network_secret: str

    @property
    def metadata(self) -> Self:
        """Where an informer looks for `key` and `resource_version`."""
        return self

    @property
    def key(self) -> Key:
        return self.claimant.key

    @property
    def uid(self) -> str:
        return self.claimant.uid

    @property
    def active(self) -> bool:
        """Whether it may be given a finalizer, and things to own."""
        return not (self.paused or self.deleting)


def summarise(host: slim.Host, previous: Entry | None = None) -> Entry:
    meta, spec, status = host.metadata, host.spec, host.status
    key, address = Key(sys.intern(meta.namespace), meta.name), spec.bmc.address
    claim, address_claim = claim_of(address, spec.boot_mac), claim_of(address, "")
    grant, asking = _parse(meta.annotations.grant, Grant), _parse(meta.annotations.record, Asking)
    if grant and grant.uid == meta.uid:  # Keep one copy of each string.
        grant = msgspec.structs.replace(grant, uid=meta.uid, claim=claim if grant.claim == claim else grant.claim)
    else:
        grant = None

    login = status.good_credentials and status.good_credentials.credentials
    logged_in = bool(login and login.name)
    if previous and previous.uid == meta.uid:
        edited = previous.readdressed or previous.address_claim != address_claim
    else:
        edited = grant is not None and grant.claim not in (claim, address_claim)
    registered = logged_in and not edited
    paused = meta.annotations.paused is not None or meta.annotations.delete_for_move is not None
    label = _LABELS.get(meta.labels.bucket or "")

    return Entry(
        claimant=Claimant(
            key=key,
            uid=meta.uid,
            created=meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0,
            system=system_of(address),
            mac=normalise_mac(spec.boot_mac),
            standing=_standing(host, registered=registered, paused=paused),
            registered=registered,
            fingerprint=fingerprint_of(status.provisioning.id) if registered else 0,
            verdict=grant.verdict if grant and grant.claim == claim else None,
        ),
        resource_version=meta.resource_version,
        bucket=label or str(bucket_of(key, address)),
        labelled=label is not None,
        finalizers=tuple(map(sys.intern, meta.finalizers)),
        paused=paused,
        deleting=meta.deletion_timestamp is not None,
        claim=claim,
        address_claim=address_claim,
        readdressed=logged_in and edited,
        grant=grant,
        request=asking.request if asking and asking.uid == meta.uid and logged_in else None,
        bmc_secret=sys.intern(spec.bmc.credentials_name),
        network_secret=sys.intern(spec.preprovisioning_network_data_name),
    )


def _standing(host: slim.Host, *, registered: bool, paused: bool) -> Standing:
    status = host.status
    restored = None if status.last_updated else _parse(host.metadata.annotations.status, slim.Status)
    # Anyone can say that a host is deployed. That counts until its login has been tried and has failed.
    credible = registered or paused or status.error_type not in REGISTRATION_ERRORS
    if credible and (restored or status).provisioning.state in _DEPLOYED:
        return Standing.DEPLOYED
    return Standing.REGISTERED if registered else Standing.BARE


def _parse(annotation: str, model: type[T]) -> T | None:
    try:
        return msgspec.json.decode(annotation, type=model) if annotation else None
    except (msgspec.DecodeError, RecursionError):
        return None


def is_granted(host: Entry) -> bool:
    return host.claimant.verdict is Verdict.GRANTED


def stamp(host: Entry, grant: Grant) -> dict[str, Any]:
    """Return what has to change in the host's metadata, if anything."""
    changes: dict[str, Any] = {}
    if not host.labelled:
        changes["labels"] = {names.BUCKET_LABEL: host.bucket}
    if grant != host.grant:
        changes["annotations"] = {names.GRANT: msgspec.json.encode(grant).decode()}
    # The finalizer only ever rides along. Later it is the worker's to add, and the user's to remove by force.
    if (host.grant is None or not host.labelled) and host.active and names.HOST_FINALIZER not in host.finalizers:
        changes["finalizers"] = [*host.finalizers, names.HOST_FINALIZER]
    return changes
