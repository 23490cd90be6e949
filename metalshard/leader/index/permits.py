"""Who may take a deployed host down or flash firmware, first come first served."""

from itertools import islice
from typing import NamedTuple

from metalshard.crds.grant import Permit, Request
from metalshard.crds.meta import Key
from metalshard.leader.index.entry import Entry, is_granted

WITHHELD = {
    Permit.TAKEDOWN: "The fleet's hourly budget for taking deployed hosts down is spent (see --takedown-percent)",
    Permit.FLASH: "As many hosts are flashing firmware as may at one time (see --flash-limit)",
}


class Ticket(NamedTuple):
    key: Key
    uid: str
    request: Request


class Permits:
    def __init__(self) -> None:
        self._tickets: dict[Key, Ticket] = {}
        # Ordered sets. Those who were told to wait all came before those who have had no answer.
        self._withheld: dict[Permit, dict[Ticket, None]] = {permit: {} for permit in Permit}
        self._new: dict[Permit, dict[Ticket, None]] = {permit: {} for permit in Permit}
        self._allowed: dict[Permit, set[Ticket]] = {permit: set() for permit in Permit}

    def put(self, host: Entry) -> bool:
        """Follow a host's request, and tell whether there is anything new to decide."""
        if host.request is None:
            return self.remove(host.key)
        ticket, permit = Ticket(host.key, host.uid, host.request), host.request.permit
        allowed = ticket in self._allowed[permit] or (host.grant and host.grant.permitted == host.request.id)
        if not allowed and (host.paused or not is_granted(host)):
            return self.remove(host.key)
        if self._tickets.get(host.key) == ticket and (not allowed or ticket in self._allowed[permit]):
            return False
        self.remove(host.key)
        self._tickets[host.key] = ticket
        if allowed:
            self._allowed[permit].add(ticket)
        else:
            self._new[permit][ticket] = None
        return True

    def remove(self, key: Key) -> bool:
        if ticket := self._tickets.pop(key, None):
            self._leave_line(ticket)
            self._allowed[ticket.request.permit].discard(ticket)
        return ticket is not None

    def holding(self, permit: Permit) -> int:
        return len(self._allowed[permit])

    def waiting(self, permit: Permit) -> int:
        return len(self._withheld[permit]) + len(self._new[permit])

    def front(self, permit: Permit, room: int) -> list[Ticket]:
        tickets = list(islice(self._withheld[permit], max(room, 0)))
        return tickets + list(islice(self._new[permit], max(room - len(tickets), 0)))

    def allow(self, tickets: list[Ticket]) -> list[Key]:
        """Allow those of the requests that still stand, and return their hosts."""
        standing = [ticket for ticket in tickets if self._tickets.get(ticket.key) == ticket]
        for ticket in standing:
            self._leave_line(ticket)
            self._allowed[ticket.request.permit].add(ticket)
        return [ticket.key for ticket in standing]

    def withhold(self, permit: Permit) -> list[Key]:
        """Make everyone in line wait, and return the hosts to which that is news."""
        new, self._new[permit] = self._new[permit], {}
        self._withheld[permit].update(new)
        return [ticket.key for ticket in new]

    def answer(self, host: Entry) -> tuple[str, str]:
        """Return the `permitted` and `withheld` of the host's grant."""
        permitted, withheld = (host.grant.permitted, host.grant.withheld) if host.grant else ("", "")
        ticket = self._tickets.get(host.key)
        if ticket is None:
            return permitted, ""
        permit = ticket.request.permit
        if ticket in self._allowed[permit]:
            return ticket.request.id, ""
        # An answer from an earlier leader stands until there is a new one.
        waits = ticket in self._withheld[permit] or withheld == WITHHELD[permit]
        return permitted, WITHHELD[permit] if waits else ""

    def _leave_line(self, ticket: Ticket) -> None:
        self._withheld[ticket.request.permit].pop(ticket, None)
        self._new[ticket.request.permit].pop(ticket, None)
