"""Our CRDs and models against Metal3's CRDs."""

import copy
import random

import msgspec
import pytest

from metalshard.bench.controlplane import ControlPlane
from metalshard.crds.generate import crd_documents, policy_documents
from metalshard.crds.kinds import API_VERSION, KINDS, manifest
from metalshard.crds.skew import lacking
from tests.support import path

each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)


def crd_of(kind, crds):
    return next(crd for crd in crds if crd["metadata"]["name"] == kind.crd_name)


def schema_in(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def meaning(node):
    """A CRD without its prose, its rules, and differences of form."""
    if isinstance(node, list):
        return [meaning(item) for item in node]
    if not isinstance(node, dict):
        return node
    kept = {}
    for key, value in node.items():
        if (key == "description" and isinstance(value, str)) or key == "x-kubernetes-validations":
            continue
        if (key, value) not in [("enum", [True, False]), ("subresources", {})]:
            kept[key] = set(value) if key in ("enum", "required") else meaning(value)
    return kept


@each_kind
def test_ours_are_metal3s_plus_fast_inspection(kind, metal3_crds):
    theirs = meaning(crd_of(kind, metal3_crds))
    if kind.name == "BareMetalHost":
        schema_in(theirs)["properties"]["spec"]["properties"]["inspectionMode"]["enum"].add("fast")
    assert meaning(crd_of(kind, crd_documents()))["spec"] == theirs["spec"]


# Values for the fields that a pattern or an admission rule constrains.
FIXED = {
    "address": "redfish://bmc",
    "bootMACAddress": "52:54:00:00:00:01",
    "mac": "52:54:00:00:00:02",
    "url": "http://images/a",
    "destination": "http://alerts/",
    "deviceName": "/dev/sda",
    "namespace": "default",
    "online": True,
    "numberOfPhysicalDisks": 2,
}
NEEDED = {"spec", "checksum", "controller", "bootMACAddress", "hostName", "destination", "namespace"}


def generated(schema, rng, fullness, name=""):
    """A value for a schema, in which nothing is empty or false and so nothing may be dropped."""
    if name in FIXED:
        return FIXED[name]
    if "enum" in schema:
        return rng.choice([value for value in schema["enum"] if value not in ("", "metadata")])
    if "additionalProperties" in schema:
        return {key: generated(schema["additionalProperties"], rng, fullness) for key in ("One", "two_2")}
    if schema.get("format") == "date-time":
        return f"2026-01-{rng.randint(10, 28)}T01:02:03Z"
    match schema.get("type") or rng.choice(["string", "integer"]):
        case "object":
            needed = NEEDED | {"automatedCleaningMode", *schema.get("required", ())}
            fields = [
                item for item in schema.get("properties", {}).items() if item[0] in needed or rng.random() < fullness
            ]
            value = {key: generated(field, rng, fullness, key) for key, field in fields}
            if "softwareRAIDVolumes" in value and "hardwareRAIDVolumes" in value:
                value[rng.choice(list(value))] = []
            return value
        case "array":
            return [generated(schema["items"], rng, fullness) for _ in range(2)]
        case "string":
            return f"Text{rng.randrange(10**9)}"
        case "integer":
            return rng.randint(1, 4094)
        case "number":
            return rng.randint(1, 9999) / 2
        case "boolean":
            return True


def store(api, kind, body):
    stored = api.create(path(kind.plural, "default"), body | {"metadata": {"generateName": "generated-"}})
    if kind.status_subresource and "status" in body:
        url = path(kind.plural, "default", stored["metadata"]["name"])
        stored = api.patch(f"{url}/status", {"status": body["status"]})
    return {key: value for key, value in stored.items() if key != "metadata"}


@pytest.fixture(scope="module")
def upstream(metal3_crds):
    with ControlPlane(metal3_crds) as plane:
        yield plane.api


@each_kind
def test_generated_objects_are_kept_whole_by_both_servers_and_the_models(kind, metal3_crds, upstream, api):
    rng = random.Random(kind.name)
    for fullness in (1, 1, 1, 0.8, 0.8, 0.5, 0.5, 0.2, 0):
        body = generated(schema_in(crd_of(kind, metal3_crds)), rng, fullness)
        body.pop("metadata", None)
        body |= {"apiVersion": API_VERSION, "kind": kind.name}
        assert store(api, kind, body) == store(upstream, kind, body) == body
        assert msgspec.json.decode(msgspec.json.encode(manifest(msgspec.convert(body, kind.model)))) == body


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.status_subresource], ids=lambda kind: kind.name)
def test_empty_models_are_valid_under_metal3s_crds(kind, upstream):
    empty = kind.model()
    parts = msgspec.to_builtins({"spec": empty.spec, "status": empty.status})
    assert msgspec.convert(store(upstream, kind, manifest(empty) | parts), kind.model) == empty


def test_every_document_is_labelled():
    labels = [document["metadata"]["labels"] for document in crd_documents() + policy_documents()]
    assert labels == [{"app.kubernetes.io/name": "metalshard"}] * 13


def test_applying_again_server_side_needs_no_force(guarded, install):
    install(guarded, "--server-side")
    guarded.kubectl("api-resources")  # Refreshes the short names that kubectl cached before there were CRDs.
    assert "fast asks the BMC" in " ".join(guarded.kubectl("explain", "bmh.spec.inspectionMode").stdout.split())


def test_our_crds_lack_nothing():
    assert lacking(crd_documents()) == []


def test_metal3s_crds_lack_nothing(metal3_crds):
    assert lacking(metal3_crds) == []


def test_all_that_is_lacking_is_named():
    hosts, subscriptions, images, _, *others = copy.deepcopy(crd_documents())
    status = schema_in(hosts)["properties"]["status"]["properties"]
    status["operationalStatus"]["enum"].remove("servicing")
    del status["conditions"], status["hardware"]["properties"]["nics"]["items"]["properties"]["lldp"]
    status["provisioning"] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    subscriptions["spec"]["versions"][0]["served"] = False
    del images["spec"]["versions"][0]["subresources"]
    assert lacking([hosts, subscriptions, images, *others]) == [
        "CRD baremetalhosts.metal3.io does not allow 'servicing' in .status.operationalStatus",
        "CRD baremetalhosts.metal3.io has no field .status.hardware.nics[*].lldp",
        "CRD baremetalhosts.metal3.io has no field .status.conditions",
        "CRD bmceventsubscriptions.metal3.io does not serve v1alpha1",
        "CRD dataimages.metal3.io has no status subresource",
        "CRD firmwareschemas.metal3.io is not installed",
    ]
