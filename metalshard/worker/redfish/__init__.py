"""Speaks Redfish to BMCs. An operation returns or raises the `Fault` that names the remedy; none waits for power."""

from metalshard.worker.redfish.machine import Machine
from metalshard.worker.redfish.pool import Pool

__all__ = ["Machine", "Pool"]
