"""Seeded fuzzing of our own parsers. Each must give a value or its own kind of error, whatever it is sent."""

import asyncio
import contextlib
import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

import msgspec
from aiohttp import web
from aiohttp.test_utils import make_mocked_request
from hypothesis import given, settings
from hypothesis import strategies as st
from yarl import URL

from metalshard.crds import names
from metalshard.crds.address import parse_address, redact
from metalshard.crds.annotations import parse_hardware, parse_status
from metalshard.crds.deployment import Image
from metalshard.crds.meta import ObjectMeta
from metalshard.kube.client import Client
from metalshard.kube.errors import ApiError
from metalshard.kube.resources import HOSTS
from metalshard.kube.transport import Transport
from metalshard.worker.agent import client as agent
from metalshard.worker.agent import configdrive, disks, images
from metalshard.worker.agent.inventory import hardware_of
from metalshard.worker.faults import Fault
from metalshard.worker.gateway import downloads
from metalshard.worker.lifecycle import annotations
from metalshard.worker.lifecycle.record import read_record, write_record

TIME = "2026-01-01T00:00:00Z"
ODD = [None, True, 0, -1, 2**63, 10**30, 1.5, 1e308, "", "inf", "nan", "1e999", "\ud800", "\0", "http://[", [], {}]
JUNK = st.sampled_from([*ODD, [None], [[]], {"a": {}}, "0000-00-00T00:00:00Z", "9999-12-31T23:59:59-23:59"])
HARDWARE = {
    "cpu": {"arch": "x86_64", "clockMegahertz": 2400.5, "flags": ["fpu"], "count": 8},
    "nics": [{"name": "eth0", "mac": "02:00:00:00:00:01", "vlans": [{"id": 1}], "lldp": {"portID": "1"}}],
    "storage": [{"name": "/dev/sda", "sizeBytes": 1, "type": "SSD", "alternateNames": ["a"]}],
}
STATUS = {
    "errorCount": 1,
    "operationalStatus": "OK",
    "provisioning": {"state": "provisioned", "image": {"url": "a"}, "raid": {"hardwareRAIDVolumes": [{"level": "1"}]}},
    "operationHistory": {"register": {"start": TIME, "end": None}},
    "conditions": [{"type": "Ready", "status": "True", "reason": "A", "message": "", "lastTransitionTime": TIME}],
    "hardware": HARDWARE,
}
INVENTORY = {
    "interfaces": [{"name": "eth0", "mac_address": "02:00:00:00:00:01", "ipv4_address": "", "speed_mbps": 1000}],
    "disks": [{"name": "/dev/sda", "size": 1, "rotational": False, "by_path": "a", "wwn": None}],
    "cpu": {"architecture": "x86_64", "frequency": "3000.0", "count": 1, "flags": ["fpu"]},
    "memory": {"physical_mb": 1, "total": 1},
    "boot": {"pxe_interface": "01-02-00-00-00-00-01"},
}


def texts(*pieces):
    return st.lists(st.sampled_from(pieces) | st.text(max_size=2), max_size=12).map("".join)


def _spoiled(value):
    """Replace one part of a JSON value."""
    if isinstance(value, dict):
        return st.one_of(JUNK, *(_spoiled(v).map(lambda new, k=k: value | {k: new}) for k, v in value.items()))
    return JUNK | _spoiled(value[0]).map(lambda new: [new]) if isinstance(value, list) and value else JUNK


@st.composite
def _as_text(draw, parts):
    text = json.dumps(draw(parts))
    if draw(st.integers(0, 4)) == 4:
        at = draw(st.integers(0, len(text)))
        text = text[:at] + draw(st.text(max_size=3)) + text[at + draw(st.integers(0, 8)) :]
    return text


def variants(value):
    """A sound document as text, with one part replaced, and now and then cut and spliced as well."""
    return _as_text(_spoiled(value))


@settings(max_examples=500)
@given(
    texts("redfish", "+http", "ipmi", "://", ":", "/", "//", "@", "[", "]", "::1", "a.b", "443", "?", "#", "\\", "%")
)
def test_an_address_that_parses_names_the_same_server_to_the_http_library(text):
    try:
        address = parse_address(text)
    except ValueError:
        return
    assert str(URL(address.origin + address.path).origin()) == address.origin


@settings(max_examples=300)
@given(texts(":", "/", "@", "?", "#", "[", " ", "%"), texts(":", "/", "@", "?", "#"), st.sampled_from(["redfish", "x"]))
def test_no_password_in_an_address_is_shown(before, after, scheme):
    text = f"{scheme}://admin:{before}canary{after}@bmc.example/redfish/v1/Systems/1"
    try:
        shown = repr(parse_address(text))
    except ValueError as error:
        shown = str(error)
    assert "canary" not in shown + redact(text)


@settings(max_examples=300)
@given(variants(STATUS), variants(HARDWARE))
def test_status_and_hardware_annotations(status, hardware):
    for parse, text in ((parse_status, status), (parse_hardware, hardware)):
        try:
            parsed = parse(text)
        except ValueError as error:
            assert str(error).startswith("error decoding")
        else:
            assert msgspec.json.decode(msgspec.json.encode(parsed), type=type(parsed)) == parsed


RECORD = {"v": 1, "uid": "u", "inUse": True, "power": {"reset": "on", "at": TIME}, "restartedFor": ["a"]}


@settings(max_examples=200)
@given(variants({"mode": "hard", "force": True, "deleteAction": "delay"}), variants(RECORD), variants([{"wwn": "a"}]))
def test_steering_annotations(steering, record, spared):
    reboots = annotations.reboots({names.REBOOT: steering})
    assert bool(reboots.requests) != bool(reboots.problem)
    assert annotations.detach({names.DETACHED: steering}) is not None
    if read := read_record(ObjectMeta(uid="u", annotations={names.RECORD: record})):
        written = write_record(read)
        assert read_record(ObjectMeta(uid="u", annotations={names.RECORD: written} if written else {})) == read
    with contextlib.suppress(Fault):
        assert all(msgspec.to_builtins(hint) for hint in disks.spare_hints(spared))


def watch(stream, sizes):
    """Return the events in a watch stream that arrives in chunks of these sizes."""
    chunks = []
    for size in sizes:
        chunks, stream = [*chunks, stream[:size]], stream[size:]
    pending = iter([*filter(None, [*chunks, stream]), b""])

    class Replaying(Transport):
        def __init__(self):
            pass

        async def _open(self, request, seconds):
            content = SimpleNamespace(readany=lambda: asyncio.sleep(0, next(pending)))
            return SimpleNamespace(content=content, close=lambda: None)

    async def read():
        return [event async for event in Client.watch(SimpleNamespace(_transport=Replaying()), HOSTS, None, "1")]

    return asyncio.run(read())


EVENT = {"type": "MODIFIED", "object": {"metadata": {"name": "é\n", "resourceVersion": "7"}, "status": STATUS}}
SOUND = json.dumps(EVENT, ensure_ascii=False).encode() + b"\n"


@settings(max_examples=200)
@given(variants(EVENT), st.lists(st.integers(1, 400), max_size=8))
def test_a_watch_stream_means_the_same_however_it_is_cut(line, sizes):
    (sound,) = watch(SOUND, [])
    assert watch(SOUND * 3 + SOUND[:-9], sizes) == [sound] * 3
    with contextlib.suppress(ApiError):
        first, *_, last = watch(SOUND + line.encode() + b"\n" + SOUND, sizes)
        assert first == last == sound


def ask(question, reply):
    class Replaying(agent.AgentClient):
        def __init__(self):
            pass

        async def _request(self, *_):
            return reply.encode()

    return asyncio.run(question(Replaying(), None))


DONE = {
    "command_name": "execute_clean_step",
    "command_status": "SUCCEEDED",
    "command_result": {"clean_step": {"step": ""}},
}
FAILED = {"command_name": "a", "command_status": "FAILED", "command_error": {"type": "A", "details": "x http://a@b"}}


@settings(max_examples=400)
@given(
    variants({"commands": [DONE]}) | variants({"commands": [FAILED]}),
    variants(INVENTORY).map(
        lambda text: json.dumps(DONE | {"command_name": "a", "command_result": 0}).replace("0}", text + "}")
    ),
)
def test_an_agents_replies(commands, inventory):
    with contextlib.suppress(Fault):
        assert all(len(outcome.error) < 500 for outcome in ask(agent.AgentClient.outcomes, commands))
    with contextlib.suppress(Fault):
        hardware = hardware_of(ask(agent.AgentClient.inventory, inventory), {}, "")
        assert msgspec.json.decode(msgspec.json.encode(hardware), type=type(hardware)) == hardware


@settings(max_examples=400)
@given(
    texts(
        "a: ",
        "\n",
        "- ",
        "[",
        "]",
        "{",
        "}",
        "&x ",
        "*x",
        "? ",
        "<<: ",
        "!!int ",
        "!!bool ",
        "!!set ",
        "1",
        '"\\ud800"',
    )
)
def test_meta_and_network_data(text):
    with contextlib.suppress(Fault):
        mapping = configdrive.parse_mapping(text.encode(), "The data")
        assert json.loads(msgspec.json.encode(mapping)) == mapping


@settings(max_examples=200)
@given(texts("a" * 32, "b" * 64, "A" * 32, " ", "  *", "os.img", " (os.img) = ", "\n", "#"))
def test_checksum_files(listing):
    with contextlib.suppress(Fault):
        digest = images.digest_in(listing, Image(url="http://images.example/os.img"))
        assert (digest in listing, len(bytes.fromhex(digest)) in (16, 32, 64)) == (True, True)


@settings(max_examples=200)
@given(
    texts("0", "7", "255", "256", "-", "-", ",", " ", "9" * 5000).filter(str.isprintable),
    st.sampled_from(["bytes=", ""]),
)
def test_any_range_header_gets_the_bytes_that_the_answer_names(spans, unit):
    whole, sent = bytes(range(256)), bytearray()

    async def send():
        request = make_mocked_request("GET", "/", {"Range": unit + spans})
        request.writer.write = AsyncMock(side_effect=sent.extend)
        return await downloads._send(request, None, [whole[:100], whole[100:]])

    with contextlib.suppress(web.HTTPRequestRangeNotSatisfiable):
        response = asyncio.run(send())
        first, last = map(int, response.headers.get("Content-Range", "bytes 0-255/")[6:].split("/")[0].split("-"))
        assert (sent, response.content_length) == (whole[first : last + 1], last + 1 - first)
