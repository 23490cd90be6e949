"""The pace and patience with which hosts are tended."""

from typing import Annotated

from msgspec import Meta, Struct


class LifecycleSettings(Struct, frozen=True, kw_only=True):
    poll_seconds: Annotated[float, Meta(gt=0, description="Time between readings of a quiet machine's power.")] = 30.0
    power_on_rate: Annotated[float, Meta(gt=0, description="Power-ons a second in the fleet, after a burst.")] = 100.0
    power_on_burst: Annotated[int, Meta(ge=1, description="Power-ons in the fleet before their rate applies.")] = 500
    power_seconds: Annotated[float, Meta(gt=0, description="Time allowed for a power-on or a forced power-off.")] = (
        120.0
    )
    soft_off_seconds: Annotated[
        float, Meta(gt=0, description="Time allowed for an OS to shut down before its power is cut.")
    ] = 180.0
    patience_seconds: Annotated[
        float, Meta(ge=0, description="Time for which a passing fault is retried before it shows on the host.")
    ] = 25.0
    retry_seconds: Annotated[
        float, Meta(gt=0, description="First pause after a failed deployment or deletion step. It then grows.")
    ] = 3.0
    provisioning_attempts: Annotated[int, Meta(ge=1, description="Tries at one image before a host stops.")] = 5
