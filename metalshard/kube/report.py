"""What a worker says about its hosts. It travels in the worker's Lease, so reading a fleet's state lists no hosts."""

import msgspec

MAX_CAUSES = 20
MAX_CAUSE_LENGTH = 200


class Tally(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    """Hosts that are alike. These fields become metric labels, so each comes from a closed set."""

    state: str
    count: int
    operational_status: str = ""
    error_type: str = ""


class Cause(msgspec.Struct, frozen=True, omit_defaults=True, rename="camel"):
    """Hosts that fail for one reason."""

    error_type: str
    cause: str
    count: int
    example: str = ""
    """One of them, as `namespace/name`."""


class Report(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    tallies: tuple[Tally, ...] = ()
    causes: tuple[Cause, ...] = ()
    backlog: int = 0
    """Hosts with work in hand or waiting."""

    @property
    def hosts(self) -> int:
        return sum(tally.count for tally in self.tallies)

    def bounded(self) -> "Report":
        """Keep the commonest causes. The tallies still count every error."""
        commonest = sorted(self.causes, key=lambda cause: -cause.count)[:MAX_CAUSES]
        causes = tuple(msgspec.structs.replace(each, cause=each.cause[:MAX_CAUSE_LENGTH]) for each in commonest)
        return msgspec.structs.replace(self, causes=causes)
