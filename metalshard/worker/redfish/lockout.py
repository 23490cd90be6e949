"""When a password may be tried. Pure: time is an argument.

BMCs lock an account after as few as three refusals in a row, or five in a quarter of an hour, so refusals are
counted per user. A password that has worked is never held back by the refusals of another.
"""

from dataclasses import dataclass, field

PROVEN_TRIES = 3
REFUSALS_PER_RELOGIN = 2
REFUSALS_PER_LOCKOUT = 4


@dataclass(slots=True)
class _Password:
    tries_left: int = 1
    proven: bool = False
    paused_until: float = 0.0


@dataclass(slots=True)
class Lockout:
    """The record of one user on one BMC. Passwords are known by a digest."""

    relogin_seconds: float
    lockout_seconds: float
    _passwords: dict[bytes, _Password] = field(default_factory=dict)
    _refusals: list[float] = field(default_factory=list)

    def pause(self, digest: bytes, now: float) -> float:
        """Return the seconds until this password, having been refused, may be tried again."""
        password = self._passwords.get(digest)
        return max(0.0, password.paused_until - now) if password else 0.0

    def hold(self, digest: bytes, now: float) -> float:
        """Return the seconds for which an unproven password must wait because of the user's other refusals."""
        if (password := self._passwords.get(digest)) and password.proven:
            return 0.0
        quotas = ((REFUSALS_PER_RELOGIN, self.relogin_seconds), (REFUSALS_PER_LOCKOUT, self.lockout_seconds))
        ends = [self._refusals[-count] + window for count, window in quotas if len(self._refusals) >= count]
        return max([now, *ends]) - now

    def inherit(self, digest: bytes, now: float, *, proven: bool, refused_at: float | None) -> None:
        """Take over what an earlier worker knew, or each handover would be one more try."""
        if digest in self._passwords:
            return
        if refused_at is not None:
            due = refused_at + (0 if proven else self.lockout_seconds)
            self._passwords[digest] = _Password(paused_until=max(due, now + self.relogin_seconds))
        elif proven:
            self._passwords[digest] = _Password(PROVEN_TRIES, proven=True)

    def accepted(self, digest: bytes) -> None:
        self._passwords[digest] = _Password(PROVEN_TRIES, proven=True)
        self._refusals.clear()  # As the BMC clears its own count.

    def refused(self, digest: bytes, now: float) -> None:
        self._passwords = {key: old for key, old in self._passwords.items() if old.proven or old.paused_until > now}
        password = self._passwords.setdefault(digest, _Password())
        password.tries_left -= 1
        password.proven = password.tries_left > 0
        password.paused_until = now + (self.relogin_seconds if password.proven else self.lockout_seconds)
        self._refusals = [*self._refusals, now][-REFUSALS_PER_LOCKOUT:]

    def matters(self, now: float) -> bool:
        """Say whether forgetting this record would let a try through early."""
        return bool(self._refusals and now < self._refusals[-1] + self.lockout_seconds) or any(
            password.paused_until > now for password in self._passwords.values()
        )
