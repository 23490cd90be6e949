"""Keeps the node away from the machine that it runs on: a network with no uplink, and cgroups of its own."""

import contextlib
import ctypes
import os
from pathlib import Path

from metalshard.bench import process
from tests.support import eventually_sync

_CLONE_NEWNET = 0x40000000
_CGROUPS = Path("/sys/fs/cgroup")
_libc = ctypes.CDLL(None, use_errno=True)


def _must(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _join(namespace):
    """A network namespace belongs to a thread, and the lab starts its programs from one of its own."""

    def join():
        _must(_libc.setns(namespace.fileno(), _CLONE_NEWNET))

    process._starter.submit(join).result()
    join()


@contextlib.contextmanager
def private_network():
    """Put this thread, and all that it starts meanwhile, in a new network namespace."""
    current = Path("/proc/thread-self/ns/net")
    with current.open() as outer:
        _must(_libc.unshare(_CLONE_NEWNET))
        try:
            with current.open() as inner:
                _join(inner)
            yield
        finally:
            _join(outer)


def v1_hierarchies():
    """Return (mount point, type, options) for each hierarchy, or nothing on a machine with only cgroup v2."""
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    return [(target, kind, options) for _, target, kind, options, *_ in mounts if Path(target).parent == _CGROUPS]


@contextlib.contextmanager
def private_cgroups():
    """Yield a new cgroup in each hierarchy: under our own, or under v2's root, since ours holds processes."""
    ours = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    parents = [
        Path(target + next((path for key, path in ours.items() if f",{key}," in f",{options},"), ours.get("")))
        for target, _, options in v1_hierarchies()
    ]
    with contextlib.ExitStack() as stack:
        groups = [parent / f"metalshard-node-{os.getpid()}" for parent in parents or [_CGROUPS]]
        for group in groups:
            group.mkdir()
            stack.callback(eventually_sync, lambda group=group: _remove(group))
            for name in "cpuset.cpus", "cpuset.mems":
                if parents and (group / name).exists():
                    (group / name).write_text((group.parent / name).read_text())
        yield groups


def _remove(group):
    """Return whether the group is gone. It is busy until its last process has died."""
    with contextlib.suppress(OSError):
        for folder, _, _ in os.walk(group, topdown=False):
            Path(folder).rmdir()
    return not group.exists()
