import pytest

from metalshard.kube.config import connect


@pytest.fixture
async def client(kubeconfig):
    async with connect(kubeconfig) as client:
        yield client
