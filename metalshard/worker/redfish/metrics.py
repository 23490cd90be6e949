"""What the transport measures. Vendors are a fixed set, so no BMC can add series."""

from prometheus_client import Counter, Histogram

_VENDORS = ("dell", "hpe", "lenovo", "supermicro", "nvidia", "gigabyte", "cisco", "huawei", "fujitsu", "asrock")

LATENCY = Histogram(
    "metalshard_bmc_request_seconds",
    "Time from sending a request to a BMC until its whole reply is in.",
    ["vendor", "kind"],
    buckets=(0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60),
)
FAULTS = Counter("metalshard_bmc_faults", "Operations on a machine that ended in a fault.", ["vendor", "fault"])
LIMITER_WAIT = Counter("metalshard_bmc_limiter_wait_seconds", "Time that requests waited for a BMC's limits.")
LOGINS = Counter("metalshard_bmc_logins", "Attempts to log in to a BMC.", ["outcome"])


def vendor_of(manufacturer: str) -> str:
    name = manufacturer.lower()
    if name == "hp" or name.startswith("hewlett"):
        return "hpe"
    return next((vendor for vendor in _VENDORS if name.startswith(vendor)), "other")
