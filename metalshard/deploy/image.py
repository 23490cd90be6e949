"""Image references, which are always pinned."""

import re
from dataclasses import dataclass
from typing import Self

from metalshard import __version__
from metalshard.deploy.errors import ReleaseError

_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_REFERENCE = re.compile(
    rf"(?P<repository>(?:[a-zA-Z0-9.-]+(?::[0-9]+)?/)?{_PART}(?:/{_PART})*)"
    r"(?::(?P<tag>\w[\w.-]{0,127}))?"
    r"(?:@(?P<digest>sha256:[0-9a-f]{64}))?",
    re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Image:
    repository: str
    tag: str = ""
    digest: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read NAME[:TAG]@DIGEST."""
        if not (match := _REFERENCE.fullmatch(text)):
            raise ReleaseError(f"{text!r} is not NAME[:TAG]@sha256:DIGEST, with a lower-case name and 64 hex digits")
        image = cls(**match.groupdict(""))
        if not image.digest:
            raise ReleaseError(f"{text!r} has no digest: a release is pinned, as NAME@sha256:DIGEST")
        if image.tag == "latest":
            raise ReleaseError(f"{text!r} is tagged latest: use the version, or no tag")
        return image

    def sibling(self, suffix: str) -> "Image":
        """Return this version's image of the bundle or the catalog, in the same registry."""
        return Image(f"{self.repository}-{suffix}", __version__)

    def __str__(self) -> str:
        return self.repository + (self.tag and f":{self.tag}") + (self.digest and f"@{self.digest}")


LOCAL = Image("localhost/metalshard", __version__)
"""What committed files name, in place of a registry."""
