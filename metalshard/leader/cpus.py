"""How many CPUs this container may use."""

import math
import os
from contextlib import suppress
from pathlib import Path, PurePosixPath


def allowance(root: Path = Path("/")) -> int:
    """The tightest of the CPU affinity and the quotas of our cgroup and its ancestors, rounded up."""
    limits = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in _cgroups(root):
        # Version 2 has one file and says "max" for no quota; version 1 has two, and says -1.
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):
                quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
                if quota > 0:
                    limits.append(math.ceil(quota / period))
    return min(limits)


def _cgroups(root: Path) -> list[Path]:
    folders: list[Path] = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                mount, group = root / "sys/fs/cgroup" / ("cpu" if controllers else ""), PurePosixPath(name.lstrip("/"))
                folders += [mount / each for each in (group, *group.parents)]
    return folders
