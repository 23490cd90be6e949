"""The config drive: a host's user, meta and network data, as cloud-init and Ignition expect to find them."""

import base64
import gzip
import io
import json
from collections.abc import Mapping
from contextlib import suppress

import msgspec
import yaml

from metalshard.crds.meta import ObjectMeta
from metalshard.worker.agent.values import ConfigDrive
from metalshard.worker.faults import Standing
from metalshard.worker.media.iso import Iso

LABEL = "config-2"
MAX_ALIASES = 16
MAX_DEPTH = 64
MAX_DOCUMENT = 2 << 20


class _Loader(yaml.SafeLoader):
    """Keeps as text what YAML 1.1 would read as a date, or as a number in base 60, such as an unquoted MAC address."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> object:
        if isinstance(node, yaml.ScalarNode) and (":" in node.value or node.tag.endswith(":timestamp")):
            return node.value
        return super().construct_object(node, deep)


def parse_mapping(data: bytes, source: str) -> dict[str, object]:
    """Read a JSON or YAML mapping. A parser's own message would quote it, so errors give only the line."""
    try:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(data, type=dict[str, object])
        _check_size(data, source)
        document = yaml.load(data, _Loader)
        text = _as_json({} if document is None else document, source)
    except (yaml.YAMLError, ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise Standing(f"{source} is not valid YAML or JSON" + (f" at line {mark.line + 1}" if mark else "")) from None
    if not text.startswith("{"):
        raise Standing(f"{source} must be a YAML or JSON mapping")
    return dict(json.loads(text))


def _as_json(document: object, source: str) -> str:
    """Stop at the limit, since each alias can double the size."""
    text = io.StringIO()
    for chunk in json.JSONEncoder(allow_nan=False, ensure_ascii=False).iterencode(document):
        chunk.encode()  # Refuses half a surrogate pair, which YAML can spell.
        text.write(chunk)
        if text.tell() > MAX_DOCUMENT:
            raise Standing(f"{source} is larger than {MAX_DOCUMENT >> 20} MiB as JSON")
    return text.getvalue()


def _check_size(data: bytes, source: str) -> None:
    aliases = depth = 0
    for event in yaml.parse(data, _Loader):
        aliases += isinstance(event, yaml.AliasEvent)
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if aliases > MAX_ALIASES or depth > MAX_DEPTH:
            raise Standing(f"{source} has more than {MAX_ALIASES} YAML aliases or {MAX_DEPTH} levels")


def default_meta_data(host: ObjectMeta) -> dict[str, object]:
    named = dict.fromkeys(("metal3-name", "name", "local-hostname", "local_hostname"), host.name)
    return {"uuid": host.uid, "metal3-namespace": host.namespace, **named}


def as_object(drive: ConfigDrive) -> Mapping[str, object]:
    """The form that a custom deploy step gets."""
    parts = {
        "user_data": drive.user_data.decode(errors="replace"),
        "meta_data": drive.meta_data,
        "network_data": drive.network_data,
    }
    return {name: part for name, part in parts.items() if part}


def pack(drive: ConfigDrive) -> str:
    """The form that an image write gets: an ISO, compressed, in base64."""
    files = {"meta_data.json": msgspec.json.encode(drive.meta_data)}
    if drive.user_data:
        files["user_data"] = drive.user_data
    if drive.network_data is not None:
        files["network_data.json"] = msgspec.json.encode(drive.network_data)
    iso = Iso(LABEL)
    for version in ("latest", "2012-08-10"):
        for name, content in files.items():
            iso.add(f"/openstack/{version}/{name}", content)
    image = io.BytesIO()
    iso.write(image)
    return base64.b64encode(gzip.compress(image.getbuffer(), compresslevel=1)).decode()
