"""Child processes that log to a file and never outlive the lab."""

import contextlib
import ctypes
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from metalshard.bench.errors import LabError

_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)
# Linux signals a child when the *thread* that started it ends, so one lasting thread starts them all.
_starter = ThreadPoolExecutor(1, "lab-starter")


def _die_with_parent() -> None:
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def free_port() -> int:
    """Return a loopback port that is free, and that for a minute the kernel gives to nobody who does not name it."""
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()):
        server.accept()[0].close()  # Closing first leaves the port in TIME_WAIT, which SO_REUSEADDR gets past.
        return int(server.getsockname()[1])


class Child:
    """A program in a process group of its own, so that Ctrl-C reaches only the lab, which stops things in order."""

    def __init__(self, name: str, command: Sequence[object], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.name, self.log = name, log
        with log.open("ab") as output:
            self.process = _starter.submit(
                lambda: subprocess.Popen(
                    [str(word) for word in command],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    env={**os.environ, **(env or {})},
                    start_new_session=True,
                    preexec_fn=_die_with_parent,
                )
            ).result()
        self.pid = self.process.pid

    def check(self) -> None:
        """Raise, with its last words, if the program has exited."""
        if (code := self.process.poll()) is not None:
            raise LabError(f"{self.name} exited with status {code}{self._last_words()}")

    def wait_until(self, ready: Callable[[], object], timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise LabError(f"{self.name} was not ready after {timeout:.0f} s{self._last_words()}")
            time.sleep(0.05)

    def signal_all(self, number: int) -> None:
        """Signal the program and all that it has started."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)

    def stop(self, grace: float = 30) -> None:
        """Ask the program to exit, and kill what is left of it after `grace` seconds."""
        if self.process.returncode is None:
            self.process.terminate()
            self.signal_all(signal.SIGCONT)
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(grace)
            self.kill()

    def kill(self) -> None:
        self.signal_all(signal.SIGKILL)
        self.process.wait()

    def _last_words(self) -> str:
        return ". Its log ends:\n" + "\n".join(self.log.read_text(errors="replace").splitlines()[-20:])
