"""How one BMC behaves. Every field can be changed while it runs."""

from typing import Any, Literal

import msgspec


class Quirks(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    # Transport
    delay: float = 0.1
    """Seconds from carrying a request out to replying."""
    write_hold: float = 0
    """Seconds for which a write is held before it is carried out, whether or not its client still waits."""
    idle_seconds: float | None = None
    """Close a connection that has been idle for so long."""
    cuts_reused: bool = False
    """Reset a connection when a second request arrives on it, without carrying that out."""
    dead: Literal["", "refuses", "silent"] = ""
    hostile: Literal["", "huge", "endless", "drip", "garbage", "html", "deep", "not-object", "truncated"] = ""
    """Answer every request with this."""
    redirect_to: str = ""
    """Redirect every request to this origin."""
    slash_redirect: int = 0
    """Redirect, with this status, every path that does not end in a slash."""
    old_tls: bool = False
    """Offer nothing but TLS 1.2 with AES256-SHA."""

    # Logins
    sessions: bool = True
    basic: bool = True
    session_slots: int = 8
    session_seconds: float = 1800
    lockout_after: int = 0
    """Failures in a row that lock the account. Each try while it is locked restarts the clock."""
    lockout_seconds: float = 300

    # Protocol
    etag: Literal["optional", "none", "required", "required-in-body", "rejects-weak", "rejects-any"] = "optional"
    page_size: int = 0
    expand: Literal["works", "off", "broken"] = "works"
    error_as_object: bool = False
    """Send `@Message.ExtendedInfo` as one object, not a list."""

    # Power
    power_seconds: float = 0
    """Time spent in PoweringOn and PoweringOff."""
    power_reading: str | None = ""
    """Report this as the PowerState. None is null, and "missing" leaves the property out."""
    redundant_reset_status: int = 0
    """Refuse, with this status, to enter the power state that the machine is in."""
    ignored_resets: tuple[str, ...] = ()
    """Reset types that are accepted and not carried out."""
    self_test_seconds: float = 0
    """Refuse resets and boot overrides for so long after each start."""

    # Boot
    virtual_cd: Literal["Cd", "UsbCd", "Oem"] = "Cd"
    """The boot target that starts virtual media. With "Oem" only Dell's first boot device does."""
    boot_fields: Literal["any", "together", "resets-to-once", "refuses-mode", "target-resets-mode"] = "any"
    once_only: bool = False
    bios_jobs: bool = False
    """As iDRAC: any boot mode or Secure Boot write is a job for the next start, unseen until then, and blocks more."""
    ignores_writes: bool = False
    """Accept boot overrides, Secure Boot and media changes, and keep none."""

    # Media
    insert_requires: tuple[str, ...] = ()
    insert_refuses: tuple[str, ...] = ()
    insert_after_eject_seconds: float = 0
    """Answer InsertMedia with 500 for so long after an eject."""
    mount_seconds: float = 0
    """Answer InsertMedia with 202, and show the image only after so long."""
    eject_needs_body: bool = False
    eject_empty_fails: bool = False

    # BIOS and firmware
    restarts_to_apply: bool = False
    """Restart once more after applying BIOS settings."""
    holds_flashes: bool = False
    """Keep update tasks running until this is cleared."""
    tasks_vanish: bool = False
    """Forget an update's task as it ends."""
    bmc_restart_seconds: float = 1
    """Time for which the BMC is gone after updating itself."""


PROFILES: dict[str, dict[str, Any]] = {
    "ideal": {},
    "realistic": {"delay": 0.3, "idle_seconds": 5, "power_seconds": 4},
}
