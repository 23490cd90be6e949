"""Answers to GET: a document with the machine's state in it, paged and expanded, and its ETag."""

import zlib
from typing import Any

import orjson

from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.messages import Json, Refusal, Reply, Request
from metalshard.bench.sim.model import ROOT, kind_of, link
from metalshard.bench.sim.routes import ROUTES, VIEWS


def read(machine: Machine, path: str) -> Json:
    """Return a resource as a client would see it."""
    document: Json = orjson.loads(_encode(machine, _current(machine, path)))
    return document


def etag(machine: Machine, path: str) -> str:
    return _etag(machine, _current(machine, path))


def get(request: Request) -> Reply:
    machine, quirks = request.machine, request.machine.quirks
    document = _current(machine, request.path)
    if "error" in document:
        return Reply(500, document)
    patchable = ("PATCH", kind_of(document)) in ROUTES and "#VirtualMedia.InsertMedia" not in document.get(
        "Actions", ()
    )
    headers = {"Allow": "GET, PATCH" if patchable else "GET"}
    if quirks.etag != "none" and (patchable or "@odata.etag" in document):
        tag = _etag(machine, document)
        document = document | {"@odata.etag": tag}
        if quirks.etag != "required-in-body":
            headers["ETag"] = tag
    if request.path == ROOT and quirks.expand == "off":
        document = document | {"ProtocolFeaturesSupported": {}}
    if quirks.page_size and "Members" in document:
        document = _page(request, document)
    if "$expand" in request.query:
        if quirks.expand == "off":
            raise Refusal(501, "QueryNotSupported")
        document = {name: _expand(machine, value) for name, value in document.items()}
    return Reply(200, _encode(machine, document), headers)


def _current(machine: Machine, path: str) -> Json:
    document = machine.document(path)
    if document is None:
        raise Refusal(404, "ResourceMissingAtURI", path)
    for view in VIEWS.get(kind_of(document), ()):
        document = view(machine, path, document)
    return document


def _encode(machine: Machine, document: Json) -> bytes:
    body = orjson.dumps(document)
    for shared, own in machine.identity:
        body = body.replace(shared, own)
    return body


def _etag(machine: Machine, document: Json) -> str:
    return f'{"W/" if machine.quirks.etag == "rejects-weak" else ""}"{zlib.crc32(orjson.dumps(document)):08X}"'


def _page(request: Request, document: Json) -> Json:
    skip = request.query.get("$skip", "0")
    if not skip.isdecimal():
        raise Refusal(400, "QueryParameterValueFormatError", skip, "$skip")
    end = int(skip) + request.machine.quirks.page_size
    more = {"Members@odata.nextLink": f"{request.path}?$skip={end}"} if end < len(document["Members"]) else {}
    return document | {"Members": document["Members"][int(skip) : end]} | more


def _expand(machine: Machine, value: Any) -> Any:
    if isinstance(value, list):
        return [_expand(machine, item) for item in value]
    if not isinstance(value, dict) or machine.document(link(value)) is None:
        return value
    member = _current(machine, link(value))
    if machine.quirks.expand == "broken":
        return {name: item for name, item in member.items() if name.startswith("@") or name == "Status"}
    return member
