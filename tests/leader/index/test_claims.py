from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from metalshard.crds.grant import Verdict
from metalshard.crds.meta import Key
from metalshard.leader.index.claims import Claims
from metalshard.leader.index.machine import system_of
from metalshard.leader.index.roster import Claimant, Roster, Standing

GRANTED, CONTESTED, REFUSED = Verdict.GRANTED, Verdict.CONTESTED, Verdict.REFUSED
ONE, TWO = "redfish://10.0.0.1/redfish/v1/Systems/1", "redfish://10.0.0.1/redfish/v1/Systems/2"
ALIAS = "redfish://bmc.example/redfish/v1/Systems/1"
MAC = "02:00:00:00:00:01"
REGISTERED = {"standing": Standing.REGISTERED, "registered": True}
DEPLOYED = {"standing": Standing.DEPLOYED}
RESOLVED = {"ips": ("10.0.0.1",)}


def key_of(name):
    """Hosts with a name in capitals are in another namespace."""
    return Key("other" if name.isupper() else "ns", name)


def host(name, address=ONE, **fields):
    return Claimant(key=key_of(name), uid=name, system=system_of(address), **fields)


class World:
    """Hosts whose annotations are written only when the claims say that a ruling may have changed."""

    def __init__(self, *hosts):
        self.hosts = {h.key: h for h in hosts}
        self.claims = Claims(hosts)
        self.rulings = {}
        self.due = set(self.hosts)

    def put(self, new):
        self.hosts[new.key] = new
        self.due |= self.claims.put(new)
        return self

    def edit(self, name, **fields):
        return self.put(replace(self.hosts[key_of(name)], **fields))

    def remove(self, name):
        del self.hosts[key_of(name)]
        self.due |= self.claims.remove(key_of(name))
        return self

    def write(self, key):
        self.due.discard(key)
        if key in self.hosts:
            self.rulings[key] = ruling = self.claims.ruling(key)
            self.edit(key.name, verdict=ruling.verdict)

    def settle(self):
        for _ in range(100):
            if not self.due:
                return {key.name: h.verdict for key, h in self.hosts.items()}
            self.write(min(self.due))
        raise AssertionError("the verdicts never settle")


@pytest.mark.parametrize(
    ("address", "same"),
    [
        ("idrac-virtualmedia://10.0.0.1/redfish/v1/Systems/1", True),
        ("redfish://10.0.0.1/REDFISH/v1/systems/1/", True),
        ("redfish://10.0.0.1//redfish/v1/Systems/./%31", True),
        ("redfish+http://10.0.0.1/redfish/v1/Systems/1", True),
        ("redfish://[::ffff:10.0.0.1]:443/redfish/v1/Systems/1", True),
        ("redfish://10.0.0.1", True),
        ("redfish://10.0.0.1/Redfish/V1/", True),
        ("redfish://10.0.0.1/redfish/v1/Systems/10", False),
        ("redfish://10.0.0.1:8443/redfish/v1/Systems/1", False),
        ("redfish://10.0.0.2/redfish/v1/Systems/1", False),
        ("nonsense://10.0.0.1/redfish/v1/Systems/1", False),
        ("", False),
    ],
)
def test_spellings_of_one_system_are_rivals(address, same):
    for first, second in ((ONE, address), (address, ONE)):
        world = World(host("a", first, **REGISTERED)).put(host("b", second))
        assert world.settle() == {"a": GRANTED, "b": REFUSED if same else GRANTED}


NEWCOMERS = {
    "is refused by a registered holder": (REGISTERED, host("b"), GRANTED, REFUSED),
    "may contest a bare holder": ({}, host("b"), GRANTED, CONTESTED),
    "displaces a bare holder once registered": ({}, host("b", **REGISTERED), REFUSED, GRANTED),
    "displaces a bare holder if deployed": ({}, host("b", **DEPLOYED), REFUSED, GRANTED),
    "cannot displace a registered holder, though deployed": (REGISTERED, host("b", **DEPLOYED), GRANTED, REFUSED),
    "is refused by a deployed holder yet to register": (DEPLOYED, host("b"), GRANTED, REFUSED),
    "gains nothing by a forged grant": (REGISTERED, host("b", verdict=GRANTED, created=-1), GRANTED, REFUSED),
    "is refused for its MAC": (REGISTERED | {"mac": MAC}, host("b", TWO, mac=MAC), GRANTED, REFUSED),
    "under an alias has to log in": (REGISTERED, host("b", ALIAS, **RESOLVED), GRANTED, CONTESTED),
    "under an alias is refused the same machine": (
        REGISTERED | {"fingerprint": 1},
        host("b", ALIAS, fingerprint=1, **RESOLVED, **REGISTERED),
        GRANTED,
        REFUSED,
    ),
    "under an alias is granted another machine": (
        REGISTERED | {"fingerprint": 1},
        host("b", ALIAS, fingerprint=2, **RESOLVED, **REGISTERED),
        GRANTED,
        GRANTED,
    ),
    "under an alias is refused if the holder has no fingerprint": (
        REGISTERED,
        host("b", ALIAS, fingerprint=2, **RESOLVED, **REGISTERED),
        GRANTED,
        REFUSED,
    ),
    "under an alias makes a bare holder log in": (
        {},
        host("b", ALIAS, fingerprint=2, **RESOLVED, **REGISTERED),
        CONTESTED,
        GRANTED,
    ),
    "may have the fingerprint of a machine elsewhere": (
        REGISTERED | {"fingerprint": 1},
        host("b", TWO, fingerprint=1, **REGISTERED),
        GRANTED,
        GRANTED,
    ),
}


@pytest.mark.parametrize(("holder", "newcomer", "first", "second"), NEWCOMERS.values(), ids=NEWCOMERS)
def test_a_newcomer(holder, newcomer, first, second):
    assert World(host("a", verdict=GRANTED, **holder)).put(newcomer).settle() == {"a": first, "b": second}


def test_a_holder_that_registers_before_its_grant_is_taken_keeps_the_machine():
    world = World(host("a", verdict=GRANTED)).put(host("b", **REGISTERED))
    assert [world.claims.ruling(key).verdict for key in world.hosts] == [REFUSED, CONTESTED]
    assert world.edit("a", **REGISTERED).settle() == {"a": GRANTED, "b": REFUSED}


def test_without_grants_the_order_is_deployed_then_registered_then_oldest():
    world = World(host("young", created=2), host("old", created=1), host("in", created=3, **REGISTERED))
    world.put(host("deployed", created=4, **DEPLOYED))
    world = World(*world.hosts.values())
    for name in ("deployed", "in", "old", "young"):
        assert [name for name, verdict in world.settle().items() if verdict is GRANTED] == [name]
        world.remove(name)


@pytest.mark.parametrize("address", [ONE, ALIAS])
def test_a_login_beats_another_namespaces_word_that_it_is_deployed(address):
    world = World(host("A", address, **DEPLOYED, **(RESOLVED if address == ALIAS else {})))
    assert world.put(host("b")).settle() == {"A": GRANTED, "b": CONTESTED}
    verdicts = world.edit("b", fingerprint=1, **REGISTERED).settle()
    assert (verdicts["b"], verdicts["A"] is GRANTED) == (GRANTED, False)
    assert World(*world.edit("A", verdict=GRANTED).hosts.values()).settle() == verdicts


def test_a_login_to_some_other_bmc_does_not_take_a_moving_hosts_mac():
    world = World(host("a", mac=MAC, **DEPLOYED)).put(host("B", TWO, mac=MAC, **REGISTERED))
    assert world.settle() == {"a": GRANTED, "B": REFUSED}


def test_adding_a_taken_mac_refuses_that_host_and_gives_its_machine_to_nobody():
    world = World(host("a", **REGISTERED), host("b", TWO, mac=MAC, created=1, **REGISTERED), host("c"))
    world.settle()
    assert world.edit("a", mac=MAC, verdict=None).settle() == {"a": REFUSED, "b": GRANTED, "c": REFUSED}
    assert world.rulings[Key("ns", "a")].reason == f"MAC address {MAC} conflicts with existing node ns~b"


def test_a_name_that_resolves_late_still_leaves_one_holder():
    proof = REGISTERED | {"fingerprint": 1}
    world = World(host("a", ALIAS, **proof), host("b", **proof))
    assert world.settle() == {"a": GRANTED, "b": GRANTED}
    assert world.edit("a", **RESOLVED).settle() == {"a": GRANTED, "b": REFUSED}
    assert world.edit("a", ips=()).settle() == {"a": GRANTED, "b": REFUSED}


def test_a_fleet_with_cloned_identities_is_not_compared_pair_by_pair(monkeypatch):
    compared = []
    monkeypatch.setattr(Claimant, "may_share_system", lambda *pair: compared.append(pair))
    hosts = [host(f"h{n}", f"redfish://10.0.0.{n}/Systems/1", fingerprint=7, **REGISTERED) for n in range(200)]
    claims = Claims(hosts)
    assert ({claims.ruling(h.key).verdict for h in hosts}, compared) == ({GRANTED}, [])


@pytest.mark.parametrize("address", ["redfish://10.0.0.1/Systems/{}", "redfish://bmc-{}.example/Systems/1"])
def test_a_crowd_at_one_ip_costs_each_host_a_few_comparisons(address, monkeypatch):
    looked_at, others = [], Roster._others
    monkeypatch.setattr(Roster, "_others", lambda *args: (looked_at.append(h) or h for h in others(*args)))
    hosts = [host(f"h{n}", address.format(n), **(RESOLVED if "bmc" in address else {})) for n in range(500)]
    claims = Claims()
    woken = sum(len(claims.put(h)) for h in hosts)
    for n, h in enumerate(hosts):
        woken += len(claims.put(replace(h, fingerprint=n + 1, **REGISTERED)))
    assert {claims.ruling(h.key).verdict for h in hosts} == {GRANTED}
    assert woken + len(looked_at) < 20 * len(hosts)


NAMES = st.sampled_from("abcDE")
STEPS = st.one_of(
    st.tuples(
        st.just("create"),
        NAMES,
        st.sampled_from([ONE, TWO, ALIAS, "redfish://10.0.0.1", ""]),
        st.sampled_from(["", MAC]),
        st.sampled_from([Standing.BARE, Standing.BARE, Standing.DEPLOYED]),
    ),
    st.tuples(st.just("register"), NAMES, st.sampled_from([0, 1, 2])),
    st.tuples(st.just("write"), NAMES),
    st.tuples(st.just("add MAC"), NAMES),
    st.tuples(st.just("readdress"), NAMES, st.sampled_from([ONE, TWO])),
    st.tuples(st.just("remove"), NAMES),
    st.tuples(st.sampled_from(["restart", "settle"]), NAMES),
)


@settings(max_examples=400)
@given(st.lists(STEPS, min_size=10, max_size=40))
def test_rivals_never_hold_grants_together_and_a_registered_holder_never_loses_one(steps):
    world = World()
    for action, name, *args in steps:
        old = world.hosts.get(key_of(name))
        secure = {key for key, h in world.hosts.items() if h.verdict is GRANTED and h.registered}
        if action == "create" and not old:
            address, mac, standing = args
            world.put(host(name, address, mac=mac, standing=standing, **(RESOLVED if address == ALIAS else {})))
        elif action == "register" and old and old.system and not old.registered and old.verdict in (GRANTED, CONTESTED):
            world.edit(name, registered=True, standing=max(old.standing, Standing.REGISTERED), fingerprint=args[0])
        elif action == "add MAC" and old and not old.mac:
            secure.discard(old.key)
            world.edit(name, mac=MAC, verdict=None)
        elif action == "readdress" and old:
            secure.discard(old.key)
            world.put(host(name, args[0], mac=old.mac))
        elif action == "write":
            world.write(key_of(name))
        elif action == "remove" and old:
            world.remove(name)
        elif action == "restart":
            world = World(*world.hosts.values())
        elif action == "settle":
            world.settle()
        granted = [h for h in world.hosts.values() if h.verdict is GRANTED]
        assert secure & world.hosts.keys() <= {h.key for h in granted}
        for one, other in combinations(granted, 2):
            assert not one.shares_system(other)
            assert not (one.mac and one.mac == other.mac)
            assert not (one.fingerprint and one.fingerprint == other.fingerprint and one.may_share_system(other))

    verdicts = world.settle()
    assert not verdicts or GRANTED in verdicts.values()
    successor = Claims(world.hosts.values())
    for key in world.hosts:
        assert world.rulings[key] == world.claims.ruling(key) == successor.ruling(key)
