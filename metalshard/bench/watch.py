"""One watch on a namespace's hosts, which any number of waiters share."""

import contextlib
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from metalshard.bench.api import Api, Json, path
from metalshard.bench.errors import LabError


@dataclass(frozen=True, slots=True)
class Seen:
    state: str = ""
    powered_on: bool = False
    error: str = ""

    @classmethod
    def of(cls, host: Json) -> Self:
        status = host.get("status") or {}
        state = status.get("provisioning", {}).get("state", "")
        return cls(state, status.get("poweredOn", False), status.get("errorMessage", ""))


Goal = Callable[[Seen | None], bool]
"""Is given None for a host that does not exist."""


class HostWatch:
    def __init__(self, api: Api, namespace: str) -> None:
        self.hosts: dict[str, Seen] = {}
        self._api, self._path = api, path("baremetalhosts", namespace)
        self._waiters: dict[str, tuple[Goal, threading.Event]] = {}
        self._stopped = False
        threading.Thread(target=self._follow, name="watch", daemon=True).start()

    def stop(self) -> None:
        self._stopped = True

    def wait(self, name: str, goal: Goal, timeout: float) -> None:
        """Block until the host reaches the goal. A host has one waiter at a time."""
        reached = threading.Event()
        self._waiters[name] = goal, reached
        try:
            if not goal(self.hosts.get(name)) and not reached.wait(timeout):
                raise LabError(f"after {timeout:.0f} s the host was still {self.hosts.get(name) or 'absent'}")
        finally:
            del self._waiters[name]

    def _follow(self) -> None:
        while not self._stopped:
            with contextlib.suppress(LabError):  # The API server may come back; whoever waits has a deadline.
                self._watch(self._list())
            time.sleep(0.5)

    def _list(self) -> str:
        listing = self._api.get(self._path)
        found = {host["metadata"]["name"]: Seen.of(host) for host in listing["items"]}
        for name in self.hosts.keys() | found.keys():
            self._store(name, found.get(name))
        return str(listing["metadata"]["resourceVersion"])

    def _watch(self, version: str) -> None:
        for event in self._api.follow(self._path, version):
            if self._stopped:
                return
            host = event["object"]
            self._store(host["metadata"]["name"], None if event["type"] == "DELETED" else Seen.of(host))

    def _store(self, name: str, seen: Seen | None) -> None:
        if seen:
            self.hosts[name] = seen
        else:
            self.hosts.pop(name, None)
        if (waiter := self._waiters.get(name)) and waiter[0](seen):
            waiter[1].set()
