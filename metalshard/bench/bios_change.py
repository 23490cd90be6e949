"""The scenario of one BIOS change across a fleet."""

import threading
import time
from collections.abc import Callable

from metalshard.bench.actions import TIMEOUT_SECONDS
from metalshard.bench.api import Json, path
from metalshard.bench.errors import LabError
from metalshard.bench.lab import Lab
from metalshard.bench.trial import Trial
from metalshard.bench.watch import Seen

_PLURAL = "hostfirmwaresettings"
_ATTRIBUTE = "Sriov"


def bios_change(trial: Trial) -> None:
    """All hosts have one BIOS setting changed at once, boot to setup, show the new value, and are available again."""
    lab, hosts = trial.lab, trial.hosts()
    listing = _await_filled(lab, len(hosts))
    value = "Disabled" if listing["items"][0]["status"]["settings"][_ATTRIBUTE] == "Enabled" else "Enabled"
    shown, pending = {host: threading.Event() for host in hosts}, set(hosts)

    def on_change(item: Json) -> None:
        if item.get("status", {}).get("settings", {}).get(_ATTRIBUTE) == value:
            shown[item["metadata"]["name"]].set()
            pending.discard(item["metadata"]["name"])

    def change(host: str) -> None:
        def ask() -> None:
            lab.write("PATCH", _PLURAL, host, {"spec": {"settings": {_ATTRIBUTE: value}}})
            if not shown[host].wait(TIMEOUT_SECONDS):
                raise LabError(f"after {TIMEOUT_SECONDS} s the setting did not show")

        trial.actions.time_until("change BIOS setting", host, ask, _is_available)

    version = listing["metadata"]["resourceVersion"]
    threading.Thread(target=_follow, args=(lab, version, on_change, lambda: not pending), daemon=True).start()
    with trial.measure():
        trial.swarm(change, hosts)


def _is_available(seen: Seen | None) -> bool:
    return seen is not None and seen.state == "available" and not seen.error


def _await_filled(lab: Lab, count: int) -> Json:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        listing = lab.api.get(path(_PLURAL, lab.namespace))
        if sum(bool(item.get("status", {}).get("settings")) for item in listing["items"]) >= count:
            return listing
        lab.check()
        time.sleep(2)
    raise LabError("could not prepare the scenario: the hosts' BIOS settings were not published")


def _follow(lab: Lab, version: str, on_change: Callable[[Json], None], done: Callable[[], bool]) -> None:
    for event in lab.api.follow(path(_PLURAL, lab.namespace), version):  # If it ends, whoever waits has a deadline.
        on_change(event["object"])
        if done():
            return
