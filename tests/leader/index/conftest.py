"""A fleet in a namespace of its own."""

import pytest

from metalshard.kube.config import connect
from tests.leader.index.fleet import Fleet


@pytest.fixture
async def fleet(api, namespace, kubeconfig):
    async with connect(str(kubeconfig)) as client:
        fleet = Fleet(api, namespace, client)
        yield fleet
        await fleet.resign()
