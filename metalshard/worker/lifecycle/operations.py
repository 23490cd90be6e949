"""The queries and actions that need only the API and a BMC."""

from dataclasses import dataclass, field
from typing import ClassVar

from metalshard.crds.hardware import Hardware, HardwareData
from metalshard.worker.lifecycle.steps import Action, Impact, Query
from metalshard.worker.machine import Boot, Reset, SecureBoot, Slot, System


@dataclass(frozen=True, slots=True)
class ReadCredentials(Query[tuple[str, ...]]):
    """Check the BMC Secret. The answer is the versions known to hold its present content, newest last."""

    about_machine: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class ReadHardwareData(Query[HardwareData | None]):
    """Read it live, since a new one is not in the cache until the leader has labelled it."""

    about_machine: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class IsCrdBeingDeleted(Query[bool]):
    of_subscriptions: bool = False
    about_machine: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class ReadSystem(Query[System]):
    pass


@dataclass(frozen=True, slots=True)
class ReadInventory(Query[Hardware]):
    slow: ClassVar[bool] = True


@dataclass(frozen=True, slots=True)
class ReadSlots(Query[tuple[Slot, ...]]):
    pass


@dataclass(frozen=True, slots=True)
class ReadSecureBoot(Query[SecureBoot]):
    pass


@dataclass(frozen=True, slots=True)
class SetPower(Action):
    reset: Reset

    @property
    def impact(self) -> Impact:
        return Impact.START if self.reset is Reset.ON else Impact.STOP

    def __str__(self) -> str:
        return {
            Reset.ON: "power on",
            Reset.SOFT_OFF: "shut down",
            Reset.HARD_OFF: "force the power off",
            Reset.SOFT_RESTART: "restart",
            Reset.HARD_RESTART: "force a restart",
        }[self.reset]


@dataclass(frozen=True, slots=True)
class SetBoot(Action):
    boot: Boot = field(repr=False)

    def __str__(self) -> str:
        return f"set the next boot to {self.boot.target.value}"


@dataclass(frozen=True, slots=True)
class InsertMedia(Action):
    slot: str
    url: str = field(repr=False)

    def __str__(self) -> str:
        return f"insert an image in {self.slot}"


@dataclass(frozen=True, slots=True)
class EjectMedia(Action):
    slot: str

    def __str__(self) -> str:
        return f"eject {self.slot}"


@dataclass(frozen=True, slots=True)
class SetSecureBoot(Action):
    enabled: bool

    def __str__(self) -> str:
        return f"turn Secure Boot {'on' if self.enabled else 'off'}"


class ObjectAction(Action):
    @property
    def impact(self) -> Impact:
        return Impact.OBJECTS


@dataclass(frozen=True, slots=True)
class PublishHardware(ObjectAction):
    hardware: Hardware

    def __str__(self) -> str:
        return "write the HardwareData"


@dataclass(frozen=True, slots=True)
class ReleaseHardwareData(ObjectAction):
    def __str__(self) -> str:
        return "remove the HardwareData's finalizer"
