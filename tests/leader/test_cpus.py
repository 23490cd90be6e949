import os

import pytest

from metalshard.leader.cpus import allowance

CASES = {
    "v2 quota, rounded up": ("0::/", {"cpu.max": "150000 100000"}, 2),
    "v2 without a quota": ("0::/", {"cpu.max": "max 100000"}, 8),
    "v2 quota on an ancestor": ("0::/a/b", {"a/cpu.max": "300000 100000", "a/b/cpu.max": "max 100000"}, 3),
    "v1 quota": ("3:cpu,cpuacct:/pod", {"cpu/cpu.cfs_quota_us": "5000", "cpu/cpu.cfs_period_us": "100000"}, 1),
    "v1 without a quota": ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    "affinity below the quota": ("0::/", {"cpu.max": "6400000 100000"}, 8),
}


@pytest.mark.parametrize(("cgroup", "files", "cpus"), CASES.values(), ids=CASES)
def test_allowance(cgroup, files, cpus, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(8), raising=False)
    for name, text in {"proc/self/cgroup": cgroup, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert allowance(tmp_path) == cpus
