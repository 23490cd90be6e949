"""The pod's metrics: every live process's own, each sample labelled with its `process`."""

import asyncio
from collections.abc import Iterable

from prometheus_client import Metric, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from metalshard.kube.timing import now
from metalshard.leader.pod import Pod

PATIENCE_SECONDS = 2.0
"""A process that is too busy to answer in this time is shown as it last answered."""


class PodMetrics(Collector):
    def __init__(self, pod: Pod) -> None:
        self._pod = pod

    async def scrape(self) -> bytes:
        number, deadline = self._pod.scrape.read() + 1, now() + PATIENCE_SECONDS
        self._pod.scrape.write(number)
        for slot in self._pod.slots.values():
            while slot.pulse.read().at and slot.metrics.read().scrape < number and now() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        return generate_latest(self)

    def collect(self) -> Iterable[Metric]:
        families: dict[str, Metric] = {}
        for slot in self._pod.slots.values():
            for family in text_string_to_metric_families(slot.metrics.read().text):
                merged = families.setdefault(family.name, Metric(family.name, family.documentation, family.type))
                for sample in family.samples:
                    merged.add_sample(sample.name, {**sample.labels, "process": slot.name}, sample.value)
        return families.values()
