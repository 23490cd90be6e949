"""What can go wrong in a step, named for the remedy.

A fault's message is shown on the host, so it names what was tried and what to change, and never quotes
credentials, user data or the body of a reply that is not a Redfish error.
"""

REFUSED = "refused the username and password"
"""In the message by which a later worker knows that the BMC refused the host's `triedCredentials`."""


class Fault(Exception):
    """An expected failure. It stops at the host that met it."""

    def __init__(self, message: str, *, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """Seconds before which another try is pointless."""


class Passing(Fault):
    """Nothing was changed, and a retry may succeed: no connection, a timeout on a read, a 5xx."""


class Busy(Passing):
    """The machine refuses for now and may do so for minutes, as during its self-test."""


class Uncertain(Passing):
    """A write went out and no clear answer came back. Read before sending it again."""


class Standing(Fault):
    """Nothing was changed, and nothing will until a person acts: a bad address, certificate or request."""


class Denied(Standing):
    """The BMC refuses these credentials."""


class Unsupported(Standing):
    """The machine lacks the feature."""
