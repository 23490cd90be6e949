"""A running count of one worker's hosts by state and by cause of error."""

import re
from collections import Counter

from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key
from metalshard.kube.report import Cause, Report, Tally
from metalshard.worker.metrics import known_state

_PARTICULARS = re.compile(r"'[^' ]*'|\S*[:/~]\S+|\b\d+(\.\d+){3}\b")
"""Names, addresses and paths, without which one cause reads alike on every host."""


class Census:
    def __init__(self) -> None:
        self._tallies: Counter[tuple[str, str, str]] = Counter()
        self._causes: dict[tuple[str, str], set[Key]] = {}

    def replace(self, key: Key, old: BareMetalHost | None, new: BareMetalHost | None) -> None:
        if old:
            self._tallies[_tally(old)] -= 1
            if cause := _cause(old):
                self._causes[cause].discard(key)
                if not self._causes[cause]:
                    del self._causes[cause]
        if new:
            self._tallies[_tally(new)] += 1
            if cause := _cause(new):
                self._causes.setdefault(cause, set()).add(key)

    def report(self, backlog: int) -> Report:
        return Report(
            tallies=tuple(Tally(state, count, *rest) for (state, *rest), count in self._tallies.items() if count),
            causes=tuple(Cause(*cause, len(keys), str(next(iter(keys)))) for cause, keys in self._causes.items()),
            backlog=backlog,
        )


def _tally(host: BareMetalHost) -> tuple[str, str, str]:
    status = host.status
    return known_state(status.provisioning.state), status.operational_status, status.error_type or ""


def _cause(host: BareMetalHost) -> tuple[str, str] | None:
    status = host.status
    return (status.error_type, _PARTICULARS.sub("…", status.error_message[:500])) if status.error_type else None
