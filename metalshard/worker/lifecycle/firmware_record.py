"""The progress of work on firmware, BIOS settings and RAID."""

from metalshard.crds.meta import Model


class FirmwareRecord(Model, frozen=True, kw_only=True):
    pass
