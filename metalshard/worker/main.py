"""A worker process: the reconciler, as the tenant of whatever buckets the leader assigns."""

from functools import partial

from metalshard.kube.client import Client
from metalshard.kube.process import Seat
from metalshard.settings.operator import Settings
from metalshard.worker.membership import Membership
from metalshard.worker.reconciler import Reconciler


async def serve(settings: Settings, client: Client, seat: Seat) -> None:
    await Membership(settings, client, seat, partial(Reconciler, settings, client)).run()
