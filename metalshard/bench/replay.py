"""The floor of the scenarios that `floor.py` cannot play: their API writes are recorded, and sent again by themselves.

No BMC is asked and nothing is waited for. The copies go to a namespace that no operator watches.
"""

import contextlib
import itertools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

import orjson

from metalshard.bench.api import Api, Json, path
from metalshard.bench.errors import LabError
from metalshard.kube.patch import merge_patch

PLURALS = ("baremetalhosts", "hardwaredata", "hostfirmwarecomponents", "hostfirmwaresettings", "secrets", "events")
_CLIENTS_METADATA = ("name", "labels", "annotations", "finalizers", "ownerReferences")


class Write(NamedTuple):
    method: str
    body: Json | None = None
    subresource: str = ""


class Version(NamedTuple):
    time: float
    document: bytes
    """JSON, which is null for an object that does not exist."""


def writes_between(old: Json | None, new: Json | None) -> Iterator[Write]:
    """Yield what turns one version of an object into the next."""
    if old and _is_deleted(old) and new is None:
        yield Write("PATCH", {"metadata": {"finalizers": None}})
    elif old and (new is None or _is_deleted(new) > _is_deleted(old)):
        yield Write("DELETE")
    elif new:
        if changes := merge_patch(_own_part(old) if old else {}, _own_part(new)):
            yield Write("PATCH" if old else "POST", changes)
        if changes := merge_patch((old or {}).get("status", {}), new.get("status", {})):
            yield Write("PATCH", {"status": changes}, "/status")


def _is_deleted(item: Json) -> bool:
    return "deletionTimestamp" in item["metadata"]


def _own_part(item: Json) -> Json:
    metadata = {key: item["metadata"][key] for key in _CLIENTS_METADATA if key in item["metadata"]}
    return {key: value for key, value in item.items() if key != "status"} | {"metadata": metadata}


class Recording:
    """A context manager, which keeps every version of a namespace's objects."""

    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace
        self._histories: defaultdict[tuple[str, str], list[Version]] = defaultdict(lambda: [Version(0, b"null")])
        self._running = self._whole = True

    def __enter__(self) -> Self:
        for plural in PLURALS:
            listing = self._api.get(path(plural, self._namespace))
            for item in listing["items"]:
                # The items of a built-in kind's list lack what a POST needs.
                whole = {"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List")} | item
                self._histories[plural, item["metadata"]["name"]] = [Version(0, _packed(whole))]
            version = listing["metadata"]["resourceVersion"]
            threading.Thread(target=self._follow, args=(plural, version), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._running = False

    def copy(self, in_parallel: Callable[..., Iterable[float | None]]) -> Callable[[float, float], list[float]]:
        """Put what was there at first in a new namespace. `in_parallel` is a `map`.

        The function that is returned makes a span's writes there, and gives the seconds that each host waited.
        """
        if not self._whole:
            raise LabError("the recording of the API writes has a gap. Run with --no-floor")
        changed = [key for key, history in self._histories.items() if len(history) > 1]
        namespace = self._api.create(path("namespaces"), {"metadata": {"generateName": "floor-"}})["metadata"]["name"]

        def play(after: float, until: float) -> list[float]:
            began = time.monotonic()

            def one(key: tuple[str, str]) -> float | None:
                sent = self._replay(key, namespace, after, until)
                return time.monotonic() - began if sent and key[0] == "baremetalhosts" else None

            return list(filter(None, in_parallel(one, changed)))

        play(-1, 0)
        return play

    def _replay(self, key: tuple[str, str], namespace: str, after: float, until: float) -> int:
        """Make an object's writes of this span again, and count them. What was there at first has the time 0."""
        (plural, name), sent = key, 0
        for old, new in itertools.pairwise([Version(0, b"null"), *self._histories[key]]):
            if after < new.time <= until:
                for write in writes_between(orjson.loads(old.document), orjson.loads(new.document)):
                    if write.body and "involvedObject" in write.body:
                        write.body["involvedObject"]["namespace"] = namespace
                    where = path(plural, namespace, "" if write.method == "POST" else name)
                    self._api.send(write.method, where + write.subresource, write.body)
                    sent += 1
        return sent

    def _follow(self, plural: str, version: str) -> None:
        with contextlib.suppress(LabError):
            for event in self._api.follow(path(plural, self._namespace), version):
                if not self._running:
                    return
                document = b"null" if event["type"] == "DELETED" else _packed(event["object"])
                self._histories[plural, event["object"]["metadata"]["name"]].append(Version(time.monotonic(), document))
        self._whole &= not self._running


def _packed(item: Json) -> bytes:
    item["metadata"].pop("managedFields", None)
    return orjson.dumps(item)
