from contextlib import nullcontext
from dataclasses import replace

import pytest

from metalshard.crds.address import parse_address
from metalshard.settings.bmc import BmcSettings
from metalshard.worker.machine import Access
from metalshard.worker.redfish import Pool


@pytest.fixture
async def make_pool():
    """Make pools that do not make a test wait for a rate limit or a backoff."""
    pools = []

    def make(fence=nullcontext, **settings):
        quick = {"bmc_rate": 1e6, "bmc_backoff_seconds": 1e-6, "bmc_backoff_max_seconds": 1e-6}
        pools.append(Pool(BmcSettings(**quick | settings), fence, "worker-7"))
        return pools[-1]

    yield make
    for pool in pools:
        await pool.close()


@pytest.fixture
def pool(make_pool):
    return make_pool()


@pytest.fixture
def reach(fleet, pool):
    """Return a handle on a simulated machine."""

    def reach(sim, pool=pool, path=None, **changes):
        address = parse_address(sim.address())
        address = address if path is None else replace(address, path=path)
        access = Access(address, sim.username, sim.password, ca=sim.fleet.ca_pem.encode())
        return pool.machine(replace(access, **changes))

    return reach
