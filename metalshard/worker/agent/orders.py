"""What the agent can be told to do. Each order names the `step` by which its success is later recognised."""

from dataclasses import dataclass
from typing import ClassVar

from metalshard.worker.agent.values import CheckedImage, ConfigDrive


@dataclass(frozen=True, slots=True)
class EraseMetadata:
    """Wipe the partition tables and signatures of every disk and array but these."""

    spared: tuple[str, ...]
    """If there are any, every array is left alone too."""
    skipped: tuple[str, ...] = ()
    """Devices that are left alone, whatever becomes of the arrays on them."""
    step: ClassVar[str] = "clean:erase_devices_metadata"


@dataclass(frozen=True, slots=True)
class DeleteArrays:
    """Delete every array, and the RAID superblocks on every disk. No disk can be spared."""

    step: ClassVar[str] = "clean:delete_configuration"


@dataclass(frozen=True, slots=True)
class Array:
    level: str
    gibibytes: int
    """0 takes all the space."""
    members: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class CreateArrays:
    arrays: tuple[Array, ...]
    step: ClassVar[str] = "clean:create_configuration"


@dataclass(frozen=True, slots=True)
class WriteImage:
    id: str
    """The agent skips a write whose ID it has just written."""
    image: CheckedImage
    root: str
    drive: ConfigDrive
    step: ClassVar[str] = "deploy:write_image"


@dataclass(frozen=True, slots=True)
class RunDeployStep:
    """Run a step of the agent's own, with no arguments."""

    name: str
    image: CheckedImage | None
    root: str
    drive: ConfigDrive
    cleaning: bool
    spared: tuple[str, ...] = ()

    @property
    def step(self) -> str:
        return f"deploy:{self.name}"


@dataclass(frozen=True, slots=True)
class AddBootEntry:
    """Put the disk that was just written first in the UEFI boot order."""

    step: ClassVar[str] = "install_bootloader"


@dataclass(frozen=True, slots=True)
class Flush:
    """Write out all that is cached, so that the power can be cut."""

    step: ClassVar[str] = "sync"


Order = EraseMetadata | DeleteArrays | CreateArrays | WriteImage | RunDeployStep | AddBootEntry | Flush
