import asyncio
from collections import Counter

import pytest

from metalshard.crds.meta import Key
from metalshard.settings.lifecycle import LifecycleSettings
from metalshard.worker import pacing
from metalshard.worker.shard import Shard


def test_polls_are_spread_evenly_over_shared_ticks():
    due = Counter(round(pacing.until_poll(Key("n", f"node-{n}"), 30, 1000.0), 3) for n in range(3000))
    assert sorted(due) == list(range(1, 31))
    assert max(due.values()) < 140


def test_a_longer_period_makes_bursts_smaller():
    due = Counter(round(pacing.until_poll(Key("n", f"node-{n}"), 600, 1000.0), 3) for n in range(3000))
    assert max(due.values()) < 20


@pytest.mark.parametrize(("share", "burst", "interval"), [(1.0, 500, 0.01), (0.25, 125, 0.04)])
def test_power_ons_get_this_workers_share_of_burst_and_rate(monkeypatch, share, burst, interval):
    monkeypatch.setattr(pacing.time, "monotonic", lambda: 0.0)
    shard = Shard()
    shard.share = share
    starts = pacing.Starts(LifecycleSettings(), shard)
    waits = [starts.reserve() for _ in range(burst + 2)]
    assert waits == pytest.approx([0] * burst + [interval, 2 * interval], abs=1e-9)


async def test_passes_that_hang_give_up_their_places(monkeypatch):
    monkeypatch.setattr(pacing, "LONGEST_HOLD", 0.01)
    lane, admitted, everyone = pacing.Lane(lambda: 0), [], asyncio.Event()

    async def hang(number):
        async with lane.place():
            admitted.append(number)
            if len(admitted) == 3 * pacing.LANE_WIDTH:
                everyone.set()
            await everyone.wait()

    await asyncio.gather(*map(hang, range(3 * pacing.LANE_WIDTH)))
    assert admitted == sorted(admitted)


async def test_passes_keep_their_places_while_the_api_server_is_what_they_wait_for(monkeypatch):
    monkeypatch.setattr(pacing, "LONGEST_HOLD", 0.001)
    admitted, when_asked, everyone = [], [], asyncio.Event()

    def writes_waiting():
        when_asked.append(len(admitted))
        return pacing.CONGESTED if len(when_asked) < 5 * pacing.LANE_WIDTH else 0

    async def hang(lane):
        async with lane.place():
            admitted.append(lane)
            if len(admitted) > pacing.LANE_WIDTH:
                everyone.set()
            await everyone.wait()

    await asyncio.gather(*map(hang, [pacing.Lane(writes_waiting)] * (pacing.LANE_WIDTH + 1)))
    assert max(when_asked[: 5 * pacing.LANE_WIDTH]) == pacing.LANE_WIDTH
