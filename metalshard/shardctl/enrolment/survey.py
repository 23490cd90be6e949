"""Asking a BMC for what a manifest needs. The fence is closed, so nothing can be changed."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from metalshard.crds.hardware import Hardware
from metalshard.settings.bmc import BmcSettings
from metalshard.worker.machine import Access
from metalshard.worker.redfish import Machine, Pool
from metalshard.worker.shard import Shard


@asynccontextmanager
async def open_pool(ca_file: str | None) -> AsyncIterator[Pool]:
    settings = BmcSettings(bmc_ca_file=ca_file or "", bmc_connect_seconds=5)
    pool = Pool(settings, Shard(lambda: "this only looks").writing, "shardctl")
    try:
        yield pool
    finally:
        await pool.close()


@asynccontextmanager
async def visit(pool: Pool, access: Access) -> AsyncIterator[Machine]:
    machine = pool.machine(access)
    try:
        yield machine
    finally:
        await pool.release(machine)


def boot_macs(hardware: Hardware) -> list[str]:
    """Return the machine's MACs, those that show signs of a cable first."""
    nics = sorted(hardware.nics, key=lambda nic: (not nic.ip, not nic.speed_gbps))
    return list(dict.fromkeys(nic.mac for nic in nics))
