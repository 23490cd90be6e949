"""Changes that a BMC has accepted but will not show until the machine has started again."""

from dataclasses import dataclass, field
from math import inf
from time import monotonic

from metalshard.worker.redfish.replies import Reply

SELF_TEST_SECONDS = 900


@dataclass(slots=True)
class Staged:
    """Each change stands in for the BMC's reading until that agrees, or until a start has had time to apply it."""

    starts: int = 0
    _changes: dict[str, tuple[bool, float]] = field(default_factory=dict)

    def note(self, name: str, value: bool, reply: Reply, vendor: str) -> None:
        """Record an accepted write if the BMC defers it. iDRAC does so with all BIOS changes, and need not say so."""
        self._changes.pop(name, None)
        if vendor == "dell" or reply.status == 202 or reply.mentions("ResetRequired", "RestartRequired"):
            self._changes[name] = (value, inf)

    def over(self, name: str, shown: bool | None) -> bool | None:
        value, expiry = self._changes.get(name, (shown, 0.0))
        if value == shown or monotonic() > expiry:
            self._changes.pop(name, None)
            return shown
        return value

    def starting(self) -> None:
        self.starts += 1
        latest = monotonic() + SELF_TEST_SECONDS
        self._changes = {name: (value, min(expiry, latest)) for name, (value, expiry) in self._changes.items()}
