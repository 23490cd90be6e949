"""What a BMC says of its RAID controllers, and what can be asked of them. Levels are spelled as in a host's spec."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Drive:
    path: str
    id: str
    size: int
    """In bytes, like every size here. 0 is unknown."""
    rotational: bool | None = None
    protocol: str = ""
    unfit: str = ""
    """Why it cannot go into a new volume, such as "is a hot spare"."""


@dataclass(frozen=True, slots=True)
class Volume:
    path: str
    name: str
    levels: tuple[str, ...]
    """The levels that it may have. Older BMCs do not tell 5 from 6."""
    size: int
    drives: frozenset[str]
    """By path."""
    healthy: bool = True


@dataclass(frozen=True, slots=True)
class Controller:
    id: str
    path: str
    """Its collection of volumes."""
    levels: tuple[str, ...]
    drives: tuple[Drive, ...]
    volumes: tuple[Volume, ...] = ()
    staged: bool = False
    """Changes are applied as the machine next starts."""
    longest_name: int = 64


@dataclass(frozen=True, slots=True)
class NewVolume:
    level: str
    drives: tuple[str, ...]
    size: int = 0
    """0 takes all the space."""
    name: str = ""
