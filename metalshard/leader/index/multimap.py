"""A mapping to sets that is small when, as nearly always here, a set has one member."""

from collections.abc import Collection, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V", bound=Hashable)


class Multimap(Generic[K, V]):
    def __init__(self) -> None:
        self._single: dict[K, V] = {}
        self._several: dict[K, set[V]] = {}

    def __getitem__(self, key: K) -> Collection[V]:
        """Return a view that is good until the next change."""
        return (self._single[key],) if key in self._single else self._several.get(key, ())

    def add(self, key: K, value: V) -> None:
        if key in self._several:
            self._several[key].add(value)
        elif self._single.setdefault(key, value) != value:
            self._several[key] = {self._single.pop(key), value}

    def discard(self, key: K, value: V) -> None:
        if values := self._several.get(key):
            values.discard(value)
            if len(values) == 1:
                self._single[key] = self._several.pop(key).pop()
        elif self._single.get(key) == value:
            del self._single[key]
