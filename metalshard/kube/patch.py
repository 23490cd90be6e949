"""JSON merge patches (RFC 7386)."""

from collections.abc import Mapping
from typing import Any


def merge_patch(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """Return the least patch that turns `old` into `new`: empty if they agree. Lists are replaced whole."""
    patch: dict[str, Any] = {key: None for key, value in old.items() if value is not None and key not in new}
    for key, value in new.items():
        before = old.get(key)
        if isinstance(value, Mapping) and isinstance(before, Mapping):
            if inner := merge_patch(before, value):
                patch[key] = inner
        elif value != before or isinstance(value, bool) != isinstance(before, bool):
            patch[key] = value
    return patch
