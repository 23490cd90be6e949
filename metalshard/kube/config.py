"""Opening a client."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from metalshard.kube import credentials
from metalshard.kube.client import Client
from metalshard.kube.transport import Transport


@asynccontextmanager
async def connect(
    kubeconfig: str | os.PathLike[str] | None = None, context: str | None = None
) -> AsyncIterator[Client]:
    """Find the cluster as kubectl does, or raise `ConfigError`. Nothing is sent until the client is used."""
    load = partial(credentials.load, kubeconfig, context)
    async with Client(Transport(await load(), load)) as client:
        yield client
