"""A worker process: the reconciler, as the tenant of whatever buckets the leader assigns."""

import ctypes
import platform
from functools import partial

from metalshard.kube.client import Client
from metalshard.kube.process import Seat
from metalshard.settings.operator import Settings
from metalshard.worker.membership import Membership
from metalshard.worker.reconciler import Reconciler

_M_MMAP_THRESHOLD = -3


async def serve(settings: Settings, client: Client, seat: Seat) -> None:
    if platform.libc_ver()[0] == "glibc":
        # Each TLS connection has a buffer of 256 KiB, and uses little of it. On fresh pages the rest costs nothing.
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 200 << 10)
    await Membership(settings, client, seat, partial(Reconciler, settings, client)).run()
