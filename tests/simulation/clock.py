"""An event loop whose clock jumps to the next timer, so that hours take milliseconds and every run repeats exactly."""

import asyncio
import selectors
import types
from datetime import UTC, datetime, timedelta

from metalshard.worker import executor, pacing, tender

EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


class _Selector(selectors.SelectSelector):
    now = 1.0

    def select(self, timeout=None):
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._virtual = _Selector()
        super().__init__(self._virtual)

    def time(self):
        return self._virtual.now


def now():
    return asyncio.get_running_loop().time()


def install(monkeypatch):
    for module in (executor, pacing, tender):
        monkeypatch.setattr(module, "time", types.SimpleNamespace(monotonic=now, time=now))
    monkeypatch.setattr(executor, "datetime", types.SimpleNamespace(now=lambda _: EPOCH + timedelta(seconds=now())))
