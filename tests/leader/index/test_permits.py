import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalshard.crds.grant import Permit, claim_of
from metalshard.leader.index import slim
from metalshard.leader.index.budget import Spending, hourly_limit
from metalshard.leader.index.entry import summarise
from metalshard.leader.index.permits import Permits
from metalshard.settings.fleet import FleetSettings


def asking(name, request="r", *, record_uid=None, verdict="granted", paused=None, secret="s"):
    record = {"v": 1, "uid": record_uid or name, "request": {"permit": "takedown", "id": request}}
    grant = {"v": 1, "uid": name, "claim": claim_of("", ""), "verdict": verdict}
    annotations = slim.Annotations(
        paused=paused, record=msgspec.json.encode(record).decode(), grant=msgspec.json.encode(grant).decode()
    )
    status = msgspec.convert({"goodCredentials": {"credentials": {"name": secret}}}, slim.Status)
    return summarise(slim.Host(metadata=slim.HostMetadata(name=name, uid=name, annotations=annotations), status=status))


@pytest.mark.parametrize(("fleet", "limit"), [(0, 50), (509, 50), (510, 51), (50_000, 5_000)])
def test_the_default_budget_is_a_tenth_and_at_least_fifty(fleet, limit):
    assert hourly_limit(FleetSettings(), fleet) == limit


@given(st.lists(st.tuples(st.integers(0, 1500), st.integers(1, 60)), max_size=80))
def test_no_hour_sees_more_than_the_limit_and_the_whole_budget_comes_back(demands):
    spending, now, granted = Spending(), 1_800_000_000, []
    for pause, wanted in demands:
        now += pause
        count = min(wanted, 100 - spending.total(now))
        spending = msgspec.json.decode(msgspec.json.encode(spending.plus(count, now)), type=Spending)
        granted.append((now, count))
        assert sum(count for at, count in granted if at > now - 3600) <= 100
    assert spending.total(now + 3660) == 0


def test_the_ledger_stays_small_however_much_is_spent():
    spending = Spending()
    for second in range(0, 7200, 5):
        spending = spending.plus(70, 1_800_000_000 + second)
    assert len(msgspec.json.encode(spending)) < 1200


@pytest.mark.parametrize(
    "oddity", [{"record_uid": "copied"}, {"verdict": "refused"}, {"paused": ""}, {"secret": ""}], ids=str
)
def test_a_host_that_could_not_use_a_permit_does_not_queue(oddity):
    permits = Permits()
    permits.put(asking("a", **oddity))
    assert permits.waiting(Permit.TAKEDOWN) == 0


def test_a_host_keeps_its_place_until_it_asks_anew():
    permits = Permits()
    for host in (asking("a"), asking("b"), asking("c")):
        permits.put(host)
    permits.withhold(Permit.TAKEDOWN)
    for host in (asking("d"), asking("a", "again"), asking("b")):
        permits.put(host)
    assert [ticket.key.name for ticket in permits.front(Permit.TAKEDOWN, 9)] == list("bcda")


def test_a_permit_serves_only_the_request_that_it_was_spent_on():
    permits = Permits()
    permits.put(asking("a"))
    tickets = permits.front(Permit.TAKEDOWN, 1)
    permits.put(asking("a", "again"))
    assert permits.allow(tickets) == []
    assert permits.answer(asking("a", "again")) == ("", "")
