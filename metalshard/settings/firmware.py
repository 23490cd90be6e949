"""The pace and patience of work on BIOS settings and firmware."""

from typing import Annotated

from msgspec import Meta, Struct


class FirmwareSettings(Struct, frozen=True, kw_only=True):
    firmware_refresh_seconds: Annotated[
        float, Meta(gt=0, description="Time between readings of a machine's BIOS settings and firmware versions.")
    ] = 3600.0
    firmware_apply_seconds: Annotated[
        float, Meta(gt=0, description="Time allowed, from a boot, for staged settings and firmware to show.")
    ] = 900.0
    firmware_flash_seconds: Annotated[
        float, Meta(gt=0, description="Time allowed for a BMC to fetch and flash one image.")
    ] = 2700.0
    firmware_settle_seconds: Annotated[
        float, Meta(ge=0, description="Time for which an updated BMC must keep answering before it is trusted.")
    ] = 30.0
