"""The queries and actions that concern BIOS settings and firmware."""

from dataclasses import dataclass, field
from typing import ClassVar

from metalshard.crds.firmware import HostFirmwareComponents, HostFirmwareSettings, HostUpdatePolicy
from metalshard.worker.firmware.values import Bios, Installed, Route, Task, Value
from metalshard.worker.lifecycle.operations import ObjectAction
from metalshard.worker.lifecycle.steps import Action, Impact, Query


@dataclass(frozen=True, slots=True)
class ReadSettings(Query[HostFirmwareSettings | None]):
    """Read it live and whole. `writes` counts this pass's publications, each of which outdates the answer."""

    writes: int = 0
    about_machine: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class ReadComponents(Query[HostFirmwareComponents | None]):
    writes: int = 0
    about_machine: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class ReadPolicy(Query[HostUpdatePolicy | None]):
    about_machine: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class ReadBios(Query[Bios]):
    slow: ClassVar[bool] = True


@dataclass(frozen=True, slots=True)
class ReadInstalled(Query[Installed]):
    slow: ClassVar[bool] = True


@dataclass(frozen=True, slots=True)
class ReadVersion(Query[str]):
    component: str


@dataclass(frozen=True, slots=True)
class ReadRoute(Query[Route]):
    component: str


@dataclass(frozen=True, slots=True)
class ReadTask(Query[Task]):
    path: str
    """Empty for the task of the host's last update, if this worker knows it."""


@dataclass(frozen=True, slots=True)
class StageSettings(Action):
    changes: tuple[tuple[str, Value], ...] = field(repr=False)

    def __str__(self) -> str:
        return f"stage the BIOS settings {', '.join(name for name, _ in self.changes)}"


@dataclass(frozen=True, slots=True)
class SendUpdate(Action):
    component: str
    url: str = field(repr=False)
    route: Route

    @property
    def impact(self) -> Impact:
        return Impact.DESTROY

    def __str__(self) -> str:
        return f"flash the firmware of {self.component}"


class Publication(ObjectAction):
    """Reads the machine and writes what it shows."""


@dataclass(frozen=True, slots=True)
class PublishSettings(Publication):
    after: str = ""
    """What has changed them, since a pass carries out each action once."""

    def __str__(self) -> str:
        return "bring the HostFirmwareSettings up to date"


@dataclass(frozen=True, slots=True)
class Flashed:
    component: str
    image: str
    before: str
    version: str


@dataclass(frozen=True, slots=True)
class PublishComponents(Publication):
    flashed: Flashed | None = None

    def __str__(self) -> str:
        return "bring the HostFirmwareComponents up to date"
