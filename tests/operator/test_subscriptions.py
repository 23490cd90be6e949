"""BMCEventSubscriptions, from their objects to the BMC."""

import asyncio

import pytest

from metalshard.bench.manifests import secret
from metalshard.bench.sim.bmc import serve
from metalshard.bench.sim.members import add_member, members, remove_member
from metalshard.bench.sim.messages import Raw, Refusal
from metalshard.bench.sim.routes.events import SUBSCRIPTIONS
from tests.operator.site import Site
from tests.support import path

URL = "https://alerts.example/hook"
TOKEN = "Bearer 7f3a-not-for-logs"


class Subscription:
    def __init__(self, host, name="alerts", headers=False, **spec):
        namespace, self.name = host.site.namespace, f"{name}-{host.name}"
        self.host, self.path = host, path("bmceventsubscriptions", namespace, self.name)
        spec = {"hostName": host.name, "destination": URL, "context": name} | spec
        if headers:
            spec["httpHeadersRef"] = {"name": self.name, "namespace": namespace}
        body = {"apiVersion": "metal3.io/v1alpha1", "kind": "BMCEventSubscription", "metadata": {"name": self.name}}
        host.api.create(path("bmceventsubscriptions", namespace), body | {"spec": spec})

    @property
    def status(self):
        return self.host.api.get(self.path).get("status", {})

    def add_secret(self, value=TOKEN):
        body = secret(self.name, "", "") | {"data": None, "stringData": {"Authorization": value}}
        self.host.api.create(path("secrets", self.host.site.namespace), body)
        return self

    def made(self):
        """Wait until the pass that made it has read it back, too: what changes before that is taken for ours."""
        self.host.until(lambda: self.status["subscriptionID"] and not self.status.get("error")).polled()
        return self

    def fails(self, words):
        self.host.until(lambda: words in self.status["error"])
        return self

    def delete(self):
        self.host.api.delete(self.path)
        self.host.until(lambda: self.host.api.find(self.path) is None)


def listed(host):
    return members(host.machine, SUBSCRIPTIONS)


def posts(request):
    return (request.method, request.path) == ("POST", SUBSCRIPTIONS)


def test_each_is_made_and_deleted_by_itself(site):
    host = site.available().polled()
    assert not [request for request in host.machine.requests if "Event" in request.path]
    first, second = Subscription(host, "a").made(), Subscription(host, "b").made()
    assert [(each["Id"], each["Destination"], each["Context"], each["EventTypes"]) for each in listed(host)] == [
        (first.status["subscriptionID"], URL, "a", ["Alert"]),
        (second.status["subscriptionID"], URL, "b", ["Alert"]),
    ]
    first.delete()
    assert [each["Context"] for each in listed(host)] == ["b"]


def test_headers_reach_the_bmc_and_nothing_else(site):
    host = site.available()
    subscription = Subscription(host, headers=True).fails("does not exist")

    def echo(request):
        if posts(request):
            raise Refusal(400, "PropertyValueFormatError", TOKEN, "HttpHeaders")

    host.machine.interceptors.append(echo)
    refused = subscription.add_secret(f"{TOKEN}\n").fails("HTTP 400").status
    host.edit(online=True).reaches("available", poweredOn=True, errorCount=0)
    host.machine.interceptors.clear()
    subscription.made()
    assert [each["HttpHeaders"] for each in listed(host)] == [[{"Authorization": TOKEN}]]
    assert "7f3a-not" not in f"{refused}{host.get()}{host.events()}{site.logs()}"


def test_a_header_of_two_lines_is_refused(site):
    host = site.available()
    Subscription(host, headers=True).add_secret("a\r\nX-Other: b").fails("not one line")
    assert not host.machine.writes


def test_a_lost_one_is_made_again_and_the_new_holder_of_its_id_is_spared(site):
    host = site.available()
    subscription = Subscription(host).made()

    def forget():
        remove_member(host.machine, listed(host)[0]["@odata.id"])
        add_member(host.machine, SUBSCRIPTIONS, "EventDestination.v1_10_0", Destination="https://other.example/")

    site.fleet.loop.call_soon_threadsafe(forget)
    host.until(lambda: subscription.status["subscriptionID"] == "2")
    subscription.delete()
    assert [each["Destination"] for each in listed(host)] == ["https://other.example/"]


def test_a_lost_answer_makes_no_duplicate(site):
    host = site.available()
    host.machine.interceptors.append(lambda request: serve(request) and Raw() if posts(request) else None)
    Subscription(host).made()
    assert [write.effect for write in host.polled().machine.writes] == ["subscribe"]


def test_a_request_that_outlives_its_worker_makes_no_duplicate(cluster, tmp_path):
    flags = ("--lease-seconds", "3", "--bmc-request-seconds", "600")
    with Site.open(cluster, tmp_path, *flags) as site:
        host, held, go = site.available(), [], asyncio.Event()

        async def hold(request):
            if posts(request):
                held.append(request)
                await go.wait()

        host.machine.interceptors.append(hold)
        subscription = Subscription(host, headers=True).add_secret()
        host.until(lambda: held)
        site.operators[0].kill()
        site.start(*flags)
        host.polled(3)
        site.fleet.loop.call_soon_threadsafe(go.set)
        subscription.made()
        assert (len(held), len(listed(host))) == (1, 1)


def test_event_types_are_left_out_where_they_are_refused(site):
    def refuse(request):
        if posts(request) and "EventTypes" in request.json():
            raise Refusal(400, "PropertyUnknown", "EventTypes")

    host = site.available()
    host.machine.interceptors.append(refuse)
    Subscription(host).made()
    assert len(listed(host)) == 1


def test_a_bmc_without_an_event_service_says_so(site):
    machine = site.fleet.add()
    del machine.edit("/redfish/v1")["EventService"]
    host = site.available(machine)
    Subscription(host).fails("no event service").delete()
    assert host.status["operationalStatus"] == "OK"


def test_deleting_the_host_first_unsubscribes_and_releases(site):
    host = site.available()
    subscription = Subscription(host).made()
    assert not listed(host.delete().gone())
    subscription.fails("host not found").delete()


@pytest.mark.parametrize(
    "name",
    ["dell-r750-idrac9", "hpe-dl380a-gen11-ilo6", "lenovo-sr670v2-xcc", "supermicro-sys821ge-x13", "openbmc-stock"],
)
def test_recorded_machines_keep_what_they_had(site, dump, name):
    machine = site.fleet.add(dump(name))
    machine.mac = machine.mac or "02:00:00:00:5b:01"
    host = site.available(machine)
    before = listed(host)
    subscription = Subscription(host).made()
    assert len(listed(host)) == len(before) + 1
    subscription.delete()
    assert listed(host) == before
