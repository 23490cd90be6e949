"""Limits on what may happen to the whole fleet at once. The elected leader enforces them."""

from typing import Annotated

import msgspec
from msgspec import Meta


class FleetSettings(msgspec.Struct, frozen=True, kw_only=True):
    takedown_budget: Annotated[bool, Meta(description="Limit how many deployed hosts are taken down in an hour.")] = (
        True
    )
    takedown_percent: Annotated[
        float, Meta(ge=0, le=100, description="Percentage of the fleet that may be taken down in any hour.")
    ] = 10.0
    takedown_minimum: Annotated[
        int, Meta(ge=0, description="Hosts that may be taken down in any hour, however small the fleet.")
    ] = 50
    flash_limit: Annotated[int, Meta(ge=0, description="Hosts that may flash firmware at the same time.")] = 10
