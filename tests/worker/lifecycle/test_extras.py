"""The decisions about RAID, data images and subscriptions that a running operator is too slow to reach."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace as changed

from metalshard.crds import names
from metalshard.crds.deployment import HardwareRaidVolume, Raid
from metalshard.crds.host import BareMetalHost, HostSpec
from metalshard.crds.images import DataImage, DataImageSpec
from metalshard.crds.meta import ObjectMeta, SecretReference
from metalshard.crds.status import HostStatus, Provisioning
from metalshard.crds.subscription import BMCEventSubscription, SubscriptionSpec, SubscriptionStatus
from metalshard.settings.operator import Settings
from metalshard.worker.faults import Fault, Standing
from metalshard.worker.lifecycle import dataimage, raid, subscriptions
from metalshard.worker.lifecycle.operations import EjectMedia, InsertMedia, ReadSlots, ReadSystem
from metalshard.worker.lifecycle.record import Record
from metalshard.worker.lifecycle.steps import Act, Impact, Remember, Wait
from metalshard.worker.lifecycle.subscriptions import CheckHeaders, Destination, ReadDestinations, Unsubscribe
from metalshard.worker.lifecycle.view import Unread, View
from metalshard.worker.machine import Power, Slot, System
from metalshard.worker.storage import Controller, Drive, Volume

NOW = datetime(2026, 1, 1, tzinfo=UTC)
GIB = 1 << 30


def view_of(state, spec=None, facts=None, **fields):
    status = HostStatus(provisioning=Provisioning(state=state))
    host = BareMetalHost(metadata=ObjectMeta(name="h", uid="u"), spec=spec or HostSpec(), status=status)
    facts = {ReadSystem(): System(Power.ON)} | (facts or {})
    return View(host=host, record=Record(v=1, uid="u"), settings=Settings(), now=NOW, clock=NOW, facts=facts, **fields)


def later(view, seconds):
    return replace(view, now=view.now + timedelta(seconds=seconds), clock=view.clock + timedelta(seconds=seconds))


def outcome(decide, view):
    try:
        step = decide(view)
    except Fault as fault:
        return str(fault)
    return str(step.action) if isinstance(step, Act) else step.reason if isinstance(step, Wait) else repr(step)


STRIPE = Volume("v1", "old", ("0",), 199 * GIB, frozenset("ab"))
BARE = Controller("c", "c", ("0", "1"), tuple(Drive(name, name, 100 * GIB) for name in "ab"))
STRIPED = replace(BARE, volumes=(STRIPE,))
MIRROR = HostSpec(raid=Raid(hardware_raid_volumes=(HardwareRaidVolume(level="1"),)))


def in_setup(controller):
    view = view_of("preparing", MIRROR, {raid.ReadControllers(): (controller,)})
    record = raid.prepare(view).record
    return replace(view, record=changed(record, clean=True, raid=changed(record.raid, in_setup=True)))


def sent(controller, *now_listed):
    """The view of a worker that takes over just after the first change was sent."""
    view = in_setup(controller)
    return replace(view, record=raid.prepare(view).intent, facts=view.facts | {raid.ReadControllers(): now_listed})


def settled(decide, view):
    while isinstance(step := decide(view), Remember):
        view = replace(view, record=step.record)
    return step


def with_spec(view, spec):
    return replace(view, host=changed(view.host, spec=spec))


RAID_CASES = {
    "deletes first": (lambda: in_setup(STRIPED), "delete the RAID volume v1"),
    "creates once the deletion shows": (lambda: sent(STRIPED, BARE), "create a RAID 1 volume"),
    "waits for a deletion": (lambda: sent(STRIPED, STRIPED), "to carry out a change"),
    "waits for a controller that is out of sight": (lambda: sent(STRIPED), "to carry out a change"),
    "waits though the spec is withdrawn": (lambda: with_spec(sent(BARE, BARE), HostSpec()), "to carry out a change"),
    "does not delete twice": (lambda: later(sent(STRIPED, STRIPED), 1800), "nothing is sent twice"),
    "does not create twice": (lambda: later(sent(BARE, BARE), 1800), "nothing is sent twice"),
    "does not delete what came out wrong": (lambda: sent(BARE, STRIPED), "nothing is sent twice"),
    "misses a controller that stays away": (lambda: later(sent(STRIPED), 1800), "no longer listed"),
    "another spec gets another try": (
        lambda: with_spec(later(sent(STRIPED, STRIPED), 1800), HostSpec(raid=Raid(hardware_raid_volumes=()))),
        "delete the RAID volume v1",
    ),
    "spares a deployed host": (lambda: view_of("provisioned", MIRROR), "may be in use"),
    "spares a host that was in use": (
        lambda: replace(view_of("preparing", MIRROR), record=Record(v=1, uid="u", in_use=True)),
        "may be in use",
    ),
    "spares a host that is being adopted": (
        lambda: view_of("preparing", changed(MIRROR, externally_provisioned=True)),
        "None",
    ),
}


@pytest.mark.parametrize(("view", "words"), RAID_CASES.values(), ids=RAID_CASES)
def test_raid(view, words):
    assert words in outcome(lambda view: settled(raid.prepare, view), view())


@pytest.mark.parametrize("controller", [BARE, STRIPED], ids=["create", "delete"])
def test_a_volume_change_is_destructive_and_leaves_the_disks_unclean(controller):
    step = raid.prepare(in_setup(controller))
    assert (step.action.impact, step.intent.clean) == (Impact.DESTROY, False)


ISO = "https://images.example/a/data%20set.iso?key=1"


def image_view(url, *slots):
    companions = {DataImage: DataImage(metadata=ObjectMeta(name="h"), spec=DataImageSpec(url=url))}
    return view_of("externally provisioned", facts={ReadSlots(): slots}, companions=companions)


@pytest.mark.parametrize(
    ("shown", "url", "action"),
    [
        (ISO, ISO, dataimage.ShowAttached(ISO)),
        ("data set.iso", ISO, dataimage.ShowAttached(ISO)),
        ("data set.iso", ISO.replace("/a/", "/b/"), EjectMedia("2")),
        ("theirs.iso", ISO, InsertMedia("3", ISO)),
        ("", ISO, InsertMedia("2", ISO)),
    ],
    ids=["is still there", "is shown shortened", "is swapped", "was replaced by someone", "was lost"],
)
def test_a_new_worker_finds_the_data_image(shown, url, action):
    record = dataimage.before_start(image_view(ISO, Slot("1"), Slot("2"), Slot("3"))).intent
    view = replace(image_view(url, Slot("1"), Slot("2", shown), Slot("3")), record=record)
    assert settled(dataimage.before_start, view).action == action


def test_a_data_image_needs_a_url():
    assert "spec.url must be" in dataimage.before_start(image_view("file:///a.iso", Slot("1"))).action.error


HOOK, HEADERS = "https://alerts.example/hook", SecretReference(name="s", namespace="")


def subscriber(id_="", error="", headers=None):
    return BMCEventSubscription(
        metadata=ObjectMeta(name="a", finalizers=(names.SUBSCRIPTION_FINALIZER,)),
        spec=SubscriptionSpec(host_name="h", destination=HOOK, context="x", http_headers_ref=headers),
        status=SubscriptionStatus(subscription_id=id_, error=error),
    )


def on_bmc(id_, url=HOOK, context="x"):
    return Destination(id_, f"/{id_}", url, context)


def shown(id_):
    return subscriptions.ShowSubscription("a", SubscriptionStatus(subscription_id=id_))


SUBSCRIBE = subscriptions.Subscribe("a", subscriber().spec)
SUBSCRIPTION_CASES = {
    "rests when it is there": (subscriber("1"), [on_bmc("1")], None),
    "knows it respelled": (subscriber("1"), [on_bmc("1", "https://ALERTS.example:443/hook/", "")], None),
    "takes over its like": (subscriber(), [on_bmc("7")], shown("7")),
    "leaves another context alone": (subscriber(), [on_bmc("7", context="y")], SUBSCRIBE),
    "replaces one with unknown headers": (subscriber(headers=HEADERS), [on_bmc("7")], Unsubscribe("/7")),
    "deletes a copy": (subscriber("2"), [on_bmc("1"), on_bmc("2")], Unsubscribe("/1")),
    "forgets a lost one": (subscriber("1"), [], shown("")),
    "clears an error": (subscriber("1", "down"), [on_bmc("1")], shown("1")),
}


@pytest.mark.parametrize(("wanted", "listed", "action"), SUBSCRIPTION_CASES.values(), ids=SUBSCRIPTION_CASES)
def test_subscription(wanted, listed, action):
    facts = {ReadDestinations(): tuple(listed), CheckHeaders(HEADERS): None}
    step = subscriptions.tend(view_of("available", facts=facts, subscriptions=(wanted,)))
    assert (step and step.action) == action


@pytest.mark.parametrize(("wanted", "checks"), [((), 0), ((subscriber("1"),), 5), ((subscriber("", "down"),), 25)])
def test_checks_in_a_hundred_polls(wanted, checks):
    view, asked = view_of("available", subscriptions=wanted), 0
    for poll in range(100):
        try:
            assert subscriptions.tend(later(view, 30 * poll + 1)) is None
        except Unread:
            asked += 1
    assert asked == checks


def test_a_retry_that_outlasts_its_poll_still_shows_its_outcome():
    view = view_of("available", facts={SUBSCRIBE: Standing("refused")}, subscriptions=(subscriber("", "down"),))
    for poll in range(subscriptions.RETRY_POLLS):
        with pytest.raises(Unread):
            subscriptions.tend(later(view, 30 * poll))
