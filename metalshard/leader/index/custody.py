"""What the metadata of a host's Secrets and companions should be. Each function returns the changes, if any."""

from collections.abc import Collection, Mapping
from typing import Any

from metalshard.crds import names
from metalshard.crds.meta import Key
from metalshard.leader.index.entry import Entry
from metalshard.leader.index.slim import Metadata, Owner

_COMPANION_FINALIZERS = (names.HARDWARE_DATA_FINALIZER, names.DATA_IMAGE_FINALIZER, names.SUBSCRIPTION_FINALIZER)


def hold_secret(
    secret: Metadata, logins: Collection[Key], hosts: Mapping[Key, Entry], *, adopt: bool
) -> dict[str, Any]:
    """For a Secret in use. `logins` are the hosts that log in with it; `adopt` is whether any user is active."""
    if secret.deletion_timestamp:  # It takes no new finalizer, but workers must still see it change.
        return _differences(secret, labels=_watched(secret)) if adopt else {}
    owners = [owner for owner in secret.owner_references if not _has_left(owner, secret, hosts)]
    if not adopt:
        return _differences(secret, owners=owners)
    labels = _watched(secret)
    if len(logins) > 1:
        owners = [owner for owner in owners if not owner.is_host]
        if secret.labels.move is None:
            labels[names.MOVE_LABEL] = ""
    elif logins:
        user = hosts[next(iter(logins))]
        # One that has been shared gets no owner again: it would be collected with that host, as others arrive.
        owners = [owner for owner in owners if not owner.is_host or owner.uid == user.uid]
        if user.active and secret.labels.move is None:
            owners = _owned_by(user, owners)
    finalizers = list(dict.fromkeys((*secret.finalizers, names.SECRET_FINALIZER)))
    return _differences(secret, labels=labels, owners=owners, finalizers=finalizers)


def release_secret(secret: Metadata, hosts: Mapping[Key, Entry]) -> dict[str, Any]:
    """For a Secret that no host uses. It is collected with an owner that is gone, but not with one that moved on."""
    if names.SECRET_FINALIZER not in secret.finalizers:
        return {}
    return _differences(
        secret,
        owners=[owner for owner in secret.owner_references if not _has_left(owner, secret, hosts)],
        finalizers=[name for name in secret.finalizers if name != names.SECRET_FINALIZER],
    )


def attach_companion(companion: Metadata, host: Entry, *, owned: bool) -> dict[str, Any]:
    if not host.labelled:
        return {}
    adopt = owned and host.active and not companion.deletion_timestamp
    return _differences(
        companion,
        labels={} if companion.labels.bucket == host.bucket else {names.BUCKET_LABEL: host.bucket},
        owners=_owned_by(host, companion.owner_references) if adopt else None,
    )


def release_companion(companion: Metadata) -> dict[str, Any]:
    """For a companion with no host, and so with no worker to see its deletion through."""
    if not companion.deletion_timestamp:
        return {}
    return _differences(companion, finalizers=[f for f in companion.finalizers if f not in _COMPANION_FINALIZERS])


def _watched(secret: Metadata) -> dict[str, str]:
    return (
        {} if secret.labels.environment == names.SECRET_LABEL_VALUE else {names.SECRET_LABEL: names.SECRET_LABEL_VALUE}
    )


def _has_left(owner: Owner, secret: Metadata, hosts: Mapping[Key, Entry]) -> bool:
    host = hosts.get(Key(secret.namespace, owner.name)) if owner.is_host else None
    return host is not None and host.uid == owner.uid and secret.name not in (host.bmc_secret, host.network_secret)


def _owned_by(host: Entry, owners: Collection[Owner]) -> list[Owner]:
    if any(owner.uid == host.uid for owner in owners):
        return list(owners)
    others = [owner for owner in owners if not (owner.is_host and owner.name == host.key.name)]
    return [*others, Owner.host(host.key.name, host.uid)]


def _differences(
    current: Metadata,
    *,
    labels: dict[str, str] | None = None,
    owners: list[Owner] | None = None,
    finalizers: list[str] | None = None,
) -> dict[str, Any]:
    changes: dict[str, Any] = {"labels": labels} if labels else {}
    if owners is not None and tuple(owners) != current.owner_references:
        changes["ownerReferences"] = owners
    if finalizers is not None and tuple(finalizers) != current.finalizers:
        changes["finalizers"] = finalizers
    return changes
