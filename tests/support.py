"""Helpers for tests in any folder."""

import asyncio
import inspect
import time

from metalshard.bench.api import path
from metalshard.bench.manifests import host, secret

__all__ = ["enrol", "eventually", "eventually_sync", "host", "path", "secret"]

_NOT_YET = (AssertionError, LookupError)


async def eventually(check, timeout=60, interval=0.05):
    """Poll `check`, plain or async, until it returns something true, and return that.

    A failed assertion or a missing key counts as "not yet", and is the cause shown at the deadline.
    """
    deadline = time.monotonic() + timeout
    while True:
        cause = result = None
        try:
            result = check()
            if inspect.isawaitable(result):
                result = await result
        except _NOT_YET as error:
            cause, result = error, None
        if result:
            return result
        if time.monotonic() > deadline:
            raise AssertionError(f"still {cause or result!r} after {timeout} s") from cause
        await asyncio.sleep(interval)


def eventually_sync(check, timeout=60, interval=0.05):
    return asyncio.run(eventually(check, timeout, interval))


def enrol(api, namespace, machine, name=None, *, driver="redfish-virtualmedia", **spec):
    """Create the Secret and host for a simulated machine, and return the host's API path."""
    name = name or machine.name
    trust = {"ca.crt": machine.fleet.ca_pem} if machine.fleet.ca_pem else {}
    api.create(path("secrets", namespace), secret(f"{name}-bmc", machine.username, machine.password, **trust))
    api.create(path("baremetalhosts", namespace), host(name, machine.address(driver), machine.mac, **spec))
    return path("baremetalhosts", namespace, name)
