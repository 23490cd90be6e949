from datetime import UTC, datetime

import msgspec
import pytest

from metalshard.crds import names
from metalshard.leader.index import slim
from metalshard.leader.index.custody import attach_companion, hold_secret, release_secret
from metalshard.leader.index.entry import summarise
from metalshard.leader.index.roster import Standing

A, B, EARLIER_A = slim.Owner.host("a", "a"), slim.Owner.host("b", "b"), slim.Owner.host("a", "earlier")
WATCHED = slim.Labels(environment=names.SECRET_LABEL_VALUE)
SHARED = slim.Labels(environment=names.SECRET_LABEL_VALUE, move="")
PAUSED = {"annotations": slim.Annotations(paused="")}


def host(name, secret="s", status=None, **metadata):
    meta = slim.HostMetadata(name=name, uid=name, labels=slim.Labels(bucket="3"), **metadata)
    spec = slim.Spec(slim.Bmc(credentials_name=secret))
    return summarise(slim.Host(metadata=meta, spec=spec, status=msgspec.convert(status or {}, slim.Status)))


SECRETS = {
    "rests with its one owner": (WATCHED, [A], [host("a")], {}),
    "passes to a host that was created again": (WATCHED, [EARLIER_A], [host("a")], {"ownerReferences": [A]}),
    "passes from a host that moved on": (WATCHED, [A], [host("a", "t"), host("b")], {"ownerReferences": [B]}),
    "gets no owner once it has been shared": (SHARED, [], [host("a")], {}),
    "is not adopted for a paused host": (WATCHED, [], [host("a", **PAUSED)], {}),
    "is not adopted for a deleted host": (WATCHED, [], [host("a", deletion_timestamp=datetime.now(UTC))], {}),
    "is shared even with a paused host": (
        WATCHED,
        [A, B],
        [host("a"), host("b", **PAUSED)],
        {"labels": {names.MOVE_LABEL: ""}, "ownerReferences": []},
    ),
}


@pytest.mark.parametrize(("labels", "owners", "hosts", "changes"), SECRETS.values(), ids=SECRETS)
def test_a_held_secret(labels, owners, hosts, changes):
    meta = slim.Metadata(name="s", labels=labels, owner_references=tuple(owners), finalizers=(names.SECRET_FINALIZER,))
    users = [h for h in hosts if h.bmc_secret == "s"]
    adopt = any(h.active for h in users)
    assert hold_secret(meta, [h.key for h in users], {h.key: h for h in hosts}, adopt=adopt) == changes


def test_a_secret_that_we_never_held_keeps_the_owner_that_its_user_gave_it():
    owner = host("a")
    assert release_secret(slim.Metadata(name="user-data", owner_references=(A,)), {owner.key: owner}) == {}


def test_the_copy_of_a_secret_in_its_annotations_is_never_decoded():
    raw = b'{"metadata": {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}}}'
    assert "hunter2" not in repr(msgspec.json.decode(raw, type=slim.Stub))


def test_a_companion_passes_to_a_new_host_of_its_name_unless_that_is_paused():
    meta = slim.Metadata(name="a", labels=slim.Labels(bucket="3"), owner_references=(EARLIER_A,))
    assert attach_companion(meta, host("a"), owned=True) == {"ownerReferences": [A]}
    assert attach_companion(meta, host("a", **PAUSED), owned=True) == {}


@pytest.mark.parametrize(
    ("error", "metadata", "standing"),
    [
        ("", {}, Standing.DEPLOYED),
        ("provisioned registration error", {}, Standing.BARE),
        ("provisioned registration error", PAUSED, Standing.DEPLOYED),
    ],
)
def test_saying_that_a_host_is_deployed_counts_until_its_login_fails(error, metadata, standing):
    status = {"provisioning": {"state": "provisioned"}, "errorType": error}
    assert host("a", status=status, **metadata).claimant.standing is standing
