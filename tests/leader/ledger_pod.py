"""`shardctl run` with a tenant that writes to a ledger where the reconciler would write to machines."""

import asyncio
import json
import os
import sys
import time
import types
from contextlib import suppress

from metalshard.kube.report import Report, Tally
from metalshard.worker.shard import Fenced

LEDGER = os.open(os.environ["LEDGER"], os.O_WRONLY | os.O_APPEND)


def note(at, event, buckets):
    os.write(LEDGER, json.dumps([at, os.getpid(), event, sum(1 << each for each in buckets)]).encode() + b"\n")


class LedgerTenant:
    def __init__(self, settings, client, shard):
        self.shard, self.buckets = shard, frozenset()

    async def run(self):
        while True:
            before_check = time.monotonic()
            with suppress(Fenced), self.shard.writing():
                note(before_check, "write", self.buckets)
            await asyncio.sleep(0.05)

    async def acquire(self, buckets):
        note(time.monotonic(), "acquire", buckets)
        self.buckets |= buckets

    async def release(self, buckets):
        await asyncio.sleep(0.1)  # Tasks take time to exit, and write meanwhile.
        self.buckets -= buckets

    async def close(self):
        pass

    def wake_all(self):
        note(time.monotonic(), "wake", ())

    def report(self):
        return Report(tallies=(Tally("available", len(self.buckets)),))


sys.modules["metalshard.worker.reconciler"] = types.SimpleNamespace(Reconciler=LedgerTenant)

from metalshard.shardctl.commands.run import command  # noqa: E402

command()
