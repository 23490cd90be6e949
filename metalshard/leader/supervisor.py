"""The pod's first process. It has no event loop and no threads, so it can fork at any time.

All code is imported before the first fork, and the children share that memory.
"""

import gc
import multiprocessing
import resource
import secrets
import signal
import socket
import time
from collections import deque
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

import structlog

from metalshard.kube.process import Seat
from metalshard.kube.timing import now
from metalshard.leader import child
from metalshard.leader.child import Role
from metalshard.leader.pod import BEAT_SECONDS, Pod, Pulse, Snapshot
from metalshard.settings.operator import Settings

log = structlog.get_logger()

LEADER = "leader"
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
STOP_SECONDS = 20
"""With the leader's own, this fits the 30 s that a pod is given by default."""
LEADER_STOP_SECONDS = 7
FIRST_RESTART_SECONDS = 0.1
LAST_RESTART_SECONDS = 10.0
STABLE_SECONDS = 30


def stuck_seconds(settings: Settings) -> float:
    return max(settings.lease_seconds, 10)


@dataclass(slots=True)
class _Child:
    name: str
    role: Role
    process: BaseProcess | None = None
    holder: str = ""
    started: float = 0.0
    restart_at: float = 0.0
    backoff: float = 0.0
    last_pulse: float = 0.0
    silent: float = 0.0


class Supervisor:
    def __init__(self, settings: Settings, pod: Pod, roles: Mapping[str, Role]) -> None:
        self._settings = settings
        self._pod = pod
        self._children = [_Child(name, role) for name, role in roles.items()]
        self._reaped: deque[str] = deque(maxlen=128)
        self._stopping = False

    def run(self) -> None:
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):  # macOS reports a hard limit that it will not grant.
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # A worker keeps a connection to each BMC.
        for number in STOP_SIGNALS:
            signal.signal(number, self._on_signal)
        gc.freeze()  # A collection would write to, and so copy, every shared page.
        # What a pass allocates is freed by then, and is never traversed. The older generations must not wait in
        # proportion, or the cycles of hosts that were handed over would pile up for hours.
        gc.set_threshold(20_000, 1, 1)
        try:
            while not self._stopping:
                for each in self._children:
                    if each.process is None and now() >= each.restart_at:
                        self._start(each)
                self._tend()
        finally:
            log.info("stopping")
            # The leader goes last, to hand our workers' buckets on.
            self._stop([each for each in self._children if each.name != LEADER], STOP_SECONDS)
            self._stop(self._children, LEADER_STOP_SECONDS)

    def _on_signal(self, *_: object) -> None:
        self._stopping = True

    def _start(self, each: _Child) -> None:
        each.holder = f"{socket.gethostname()}/{each.name}/{secrets.token_hex(4)}"
        seat = Seat(each.name, each.holder, hold=self._pod.hold.read())
        each.process = multiprocessing.get_context("fork").Process(
            target=child.live, args=(each.role, self._settings, self._pod, seat), name=each.name
        )
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # Until the child has handlers of its own.
        each.process.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        each.started, each.silent = now(), 0.0
        log.info("process started", process=each.name, pid=each.process.pid)

    def _tend(self) -> None:
        began = time.monotonic()
        wait([each.process.sentinel for each in self._children if each.process], BEAT_SECONDS)
        # Only time that we saw pass counts, so that nobody is killed because the whole pod was paused.
        elapsed = min(time.monotonic() - began, BEAT_SECONDS)
        for each in self._children:
            if each.process is None:
                continue
            if each.process.exitcode is not None:
                self._reap(each, each.process)
                continue
            pulse = self._pod.slots[each.name].pulse.read().at
            each.last_pulse, each.silent = pulse, each.silent + elapsed if pulse == each.last_pulse else 0.0
            if each.silent > stuck_seconds(self._settings):
                log.error("killing a stuck process", process=each.name, pid=each.process.pid)
                each.process.kill()
                each.silent = 0.0

    def _reap(self, each: _Child, process: BaseProcess) -> None:
        self._reaped.append(each.holder)
        self._pod.reaped.write(list(self._reaped))
        self._pod.slots[each.name].pulse.write(Pulse())
        self._pod.slots[each.name].metrics.write(Snapshot())
        (log.error if process.exitcode else log.info)("process ended", process=each.name, code=process.exitcode)
        process.close()
        stable = now() - each.started > STABLE_SECONDS
        each.backoff = 0.0 if stable else min(max(2 * each.backoff, FIRST_RESTART_SECONDS), LAST_RESTART_SECONDS)
        each.process, each.restart_at = None, now() + each.backoff

    def _stop(self, children: Collection[_Child], seconds: float) -> None:
        deadline = now() + seconds
        for each in children:
            if each.process:
                each.process.terminate()
        while running := [each.process for each in children if each.process]:
            if now() > deadline:
                for process in running:
                    process.kill()
            self._tend()
