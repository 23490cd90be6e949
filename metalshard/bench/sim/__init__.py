"""A fleet of simulated machines, each behind a stateful Redfish BMC.

A request passes through `wire` (HTTP), `bmc` (faults, login, ETags, the ledger) and one of `routes`, which reads or
changes a `Machine`. What a machine looks like is its `Model`; how it misbehaves is its `Quirks`.
"""
