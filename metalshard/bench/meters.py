"""Readings of what the lab's parts have spent."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator

import psutil
from prometheus_client.parser import text_string_to_metric_families

from metalshard.bench.api import Refused
from metalshard.bench.lab import Lab

LEASES = "leases"
_WRITE_VERBS = {"POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"}
_QUIET_SECONDS = 3


class Meters:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._cpu: dict[tuple[str, int], float] = {}

    def cpu(self) -> dict[str, float]:
        """Return each part's CPU seconds so far. A process that has ended counts as it was last read."""
        for part, process in self._processes():
            with contextlib.suppress(psutil.Error):
                self._cpu[part, process.pid] = sum(process.cpu_times()[:2])
        totals: dict[str, float] = {}
        for (part, _), seconds in self._cpu.items():
            totals[part] = totals.get(part, 0) + seconds
        return totals

    def memory(self) -> dict[str, float]:
        """Return each part's proportional set size in MiB, on systems that report it."""
        totals: dict[str, float] = {}
        for part, process in self._processes():
            with contextlib.suppress(psutil.Error, AttributeError):
                totals[part] = totals.get(part, 0) + process.memory_full_info().pss / 2**20
        return totals

    def writes(self) -> Counter[str] | None:
        """Return the API server's count of write requests by resource, or None if we may not read it."""
        try:
            text = self._lab.api.text("/metrics")
        except Refused:
            return None
        lines = "\n".join(line for line in text.splitlines() if line.startswith("apiserver_request_total{"))
        counts: Counter[str] = Counter()
        for family in text_string_to_metric_families(lines):
            for sample in family.samples:
                resource, part = sample.labels["resource"], sample.labels["subresource"]
                ours = sample.labels["group"] == "metal3.io" or resource in ("secrets", "events", "configmaps", LEASES)
                if ours and sample.labels["verb"] in _WRITE_VERBS:
                    counts[f"{resource}/{part}" if part else resource] += int(sample.value)
        return counts

    def settled_writes(self, patience: float) -> Counter[str] | None:
        """Return `writes` once background work has ended: when for a while nothing but Leases has been written."""
        deadline, counts = time.monotonic() + patience, self.writes()
        while counts is not None and time.monotonic() < deadline:
            time.sleep(_QUIET_SECONDS)
            before, counts = counts, self.writes()
            if counts is not None and set(counts - before) <= {LEASES}:
                break
        return counts

    def _processes(self) -> Iterator[tuple[str, psutil.Process]]:
        lab = self._lab
        plane = (lab.plane.apiserver, lab.plane.etcd) if lab.plane else ()
        parts = {
            "operator": [*lab.setup.operator_pids, *(child.pid for child in lab.operators)],
            "control plane": [child.pid for child in plane],
            "simulator": [lab.fleet.pid],
        }
        for part, pids in parts.items():
            for pid in pids:
                with contextlib.suppress(psutil.Error):
                    root = psutil.Process(pid)
                    for process in (root, *(root.children(recursive=True) if part == "operator" else ())):
                        yield part, process
