"""Reading JSON that nothing vouches for: a value of the wrong type counts as absent, and text is bounded."""

import re
from collections.abc import Iterator
from typing import Any

MAX_TEXT = 200
MAX_URL = 4096
_ORIGIN = re.compile(r"^(?:https?:)?//[^/]*", re.IGNORECASE)


def printable(text: str, limit: int = MAX_TEXT) -> str:
    """Return text that is safe on one line of a status or a terminal."""
    text = text[:limit]
    return (text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)).strip()


def local_path(link: str) -> str:
    """Return a link's path and query, or "". Its host is dropped, so no link leads away from the BMC."""
    path = _ORIGIN.sub("", link, count=1).partition("#")[0]
    return path if path.startswith("/") and len(path) <= MAX_URL and path.isprintable() else ""


def canonical(path: str) -> str:
    """Return the spelling under which two links to one resource compare equal."""
    return path.rstrip("/").lower()


class Doc:
    """A JSON object. Indexing gives the nested object, which is empty when there is none."""

    __slots__ = ("etag", "fields", "path")

    def __init__(self, fields: object = None, path: str = "", etag: str = "") -> None:
        self.fields: dict[str, Any] = fields if isinstance(fields, dict) else {}
        self.path = path
        """Where a resource was read from."""
        self.etag = etag

    def __bool__(self) -> bool:
        return bool(self.fields)

    def __contains__(self, key: str) -> bool:
        return key in self.fields

    def __iter__(self) -> Iterator[str]:
        return iter(self.fields)

    def __getitem__(self, key: str) -> "Doc":
        return Doc(self.fields.get(key))

    def text(self, key: str, limit: int = MAX_TEXT) -> str:
        value = self.fields.get(key)
        return printable(value, limit) if isinstance(value, str) else ""

    def flag(self, key: str) -> bool | None:
        value = self.fields.get(key)
        return value if isinstance(value, bool) else None

    def number(self, key: str, limit: int = 2**31 - 1) -> float:
        """Return a positive quantity, or 0 for unknown."""
        value = self.fields.get(key)
        return value if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value <= limit else 0

    def texts(self, key: str) -> list[str]:
        return [printable(item) for item in self._items(key) if isinstance(item, str)]

    def docs(self, key: str) -> list["Doc"]:
        return [Doc(item) for item in self._items(key) if isinstance(item, dict) and item]

    def href(self, key: str = "@odata.id") -> str:
        """Return the path in a string field."""
        value = self.fields.get(key)
        return local_path(value) if isinstance(value, str) else ""

    def link(self, key: str) -> str:
        return self[key].href()

    def links(self, key: str) -> list[str]:
        """Return the distinct paths in a list of links."""
        paths = (item.href() for item in self.docs(key))
        return list({canonical(path): path for path in paths if path}.values())

    def action(self, name: str) -> str:
        """Return the target of an action such as `ComputerSystem.Reset`."""
        return self["Actions"][f"#{name}"].href("target")

    def allowed(self, key: str) -> list[str]:
        return self.texts(f"{key}@Redfish.AllowableValues")

    @property
    def settings_path(self) -> str:
        """The object that holds this resource's pending changes, if it has one."""
        return self["@Redfish.Settings"].link("SettingsObject")

    @property
    def absent(self) -> bool:
        return self["Status"].text("State") == "Absent"

    def _items(self, key: str) -> list[Any]:
        value = self.fields.get(key)
        if isinstance(value, list):
            return value
        return [value] if isinstance(value, dict) else []  # Some BMCs leave the brackets off a list of one.
