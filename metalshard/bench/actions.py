"""What a user does to a host. Each action is one locust request, which lasts until the host's status follows."""

import time
from collections.abc import Callable
from typing import Any

from metalshard.bench.api import Json
from metalshard.bench.errors import LabError
from metalshard.bench.lab import Lab
from metalshard.bench.manifests import LIVE_ISO
from metalshard.bench.sim.control import Snapshot
from metalshard.bench.watch import Goal, Seen

TIMEOUT_SECONDS = 900


def _becomes(state: str, powered_on: bool) -> Goal:
    return lambda seen: seen == Seen(state, powered_on)


class Actions:
    """`report` is the `fire` of locust's request event. Each action returns whether it succeeded."""

    def __init__(self, lab: Lab, report: Callable[..., Any], timeout: float = TIMEOUT_SECONDS) -> None:
        self._lab, self._report, self._timeout = lab, report, timeout

    def enrol(self, machine: Snapshot, inspect: bool = False) -> bool:
        """The machine's Secret must exist."""
        name = "enrol and inspect" if inspect else "enrol"
        return self.time_until(
            name, machine.name, lambda: self._lab.create_host(machine, inspect), _becomes("available", False)
        )

    def flip(self, host: str) -> bool:
        on = not self._lab.watch.hosts[host].powered_on
        return self._edit("flip power", host, lambda seen: seen is not None and seen.powered_on == on, online=on)

    def boot_iso(self, host: str) -> bool:
        return self._edit("boot live ISO", host, _becomes("provisioned", True), online=True, image=LIVE_ISO)

    def write_disk(self, host: str, image: Json) -> bool:
        goal = _becomes("provisioned", True)
        return self._edit("clean and write", host, goal, online=True, image=image, automatedCleaningMode="metadata")

    def deprovision(self, host: str) -> bool:
        return self._edit(
            "deprovision",
            host,
            _becomes("available", False),
            online=False,
            image=None,
            automatedCleaningMode="disabled",
        )

    def delete(self, host: str) -> bool:
        return self.time_until("delete", host, lambda: self._lab.delete_host(host), lambda seen: seen is None)

    def _edit(self, name: str, host: str, goal: Goal, **spec: Any) -> bool:
        return self.time_until(name, host, lambda: self._lab.edit_host(host, **spec), goal)

    def time_until(self, name: str, host: str, ask: Callable[[], None], goal: Goal) -> bool:
        started, failure = time.perf_counter(), None
        try:
            ask()
            self._lab.watch.wait(host, goal, self._timeout)
        except LabError as error:
            failure = error
        milliseconds = (time.perf_counter() - started) * 1000
        self._report(request_type="host", name=name, response_time=milliseconds, response_length=0, exception=failure)
        return failure is None
