"""Sending one reset. Nothing here waits for the power to follow."""

from dataclasses import dataclass

from metalshard.worker.faults import Busy, Fault, Passing, Unsupported
from metalshard.worker.machine import Power, Reset
from metalshard.worker.redfish.client import Client
from metalshard.worker.redfish.documents import Doc
from metalshard.worker.redfish.replies import Reply
from metalshard.worker.redfish.systems import RESET, power_of

# PushPowerButton is left out: it toggles, so on a stale reading it does the opposite of what was meant.
_TYPES = {
    Reset.ON: ("On", "ForceOn"),
    Reset.SOFT_OFF: ("GracefulShutdown",),
    Reset.HARD_OFF: ("ForceOff",),
    Reset.SOFT_RESTART: ("GracefulRestart",),
    Reset.HARD_RESTART: ("ForceRestart", "PowerCycle"),
}
_OUTCOME = {Reset.ON: Power.ON, Reset.SOFT_OFF: Power.OFF, Reset.HARD_OFF: Power.OFF}
_KNOWN = tuple(name for names in _TYPES.values() for name in names)


@dataclass(frozen=True, slots=True)
class ResetAction:
    system_path: str
    target: str
    allowed: tuple[str, ...]

    @classmethod
    def of(cls, system: Doc) -> "ResetAction":
        """Where the system lists no types all are tried, which is cheaper than reading its ActionInfo."""
        listed = system["Actions"][f"#{RESET}"].allowed("ResetType") or _KNOWN
        return cls(system.path, system.action(RESET), tuple(name for name in _KNOWN if name in listed))


async def reset(client: Client, action: ResetAction, wanted: Reset) -> None:
    for name in _TYPES[wanted]:
        if not action.target or name not in action.allowed:
            continue
        reply = await client.request("POST", action.target, {"ResetType": name})
        if reply.ok:
            return
        power = await _power_now(client, action.system_path)
        if power is _OUTCOME.get(wanted):
            return
        if power in (Power.POWERING_ON, Power.POWERING_OFF) and reply.status < 500:
            raise Busy(
                f"BMC {client.bmc.name} refused {name} while the power is changing; it will be tried again",
                retry_after=client.bmc.backoff("POST").fail(),
            )
        if not _type_refused(reply):
            raise client.fault(reply)
    raise Unsupported(
        f"BMC {client.bmc.name} offers no {' or '.join(_TYPES[wanted])} reset for this system; check spec.bmc.address "
        "and the BMC's firmware"
    )


async def _power_now(client: Client, path: str) -> Power:
    try:
        return power_of(await client.get(path))
    except Fault:
        return Power.UNKNOWN  # The refusal says more than this failure does.


def _type_refused(reply: Reply) -> bool:
    kind, _ = reply.remedy()
    return not issubclass(kind, Passing) and (
        reply.status in (405, 501) or reply.mentions("ResetType", "NotInList", "NotSupported", "not supported")
    )
