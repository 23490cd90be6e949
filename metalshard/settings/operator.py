"""All of the operator's settings. Field names are unique across groups, as each becomes a flag."""

from msgspec import field

from metalshard.settings.agent import AgentSettings
from metalshard.settings.bmc import BmcSettings
from metalshard.settings.core import CoreSettings
from metalshard.settings.firmware import FirmwareSettings
from metalshard.settings.fleet import FleetSettings
from metalshard.settings.lifecycle import LifecycleSettings


class Settings(CoreSettings, frozen=True, kw_only=True):
    lifecycle: LifecycleSettings = field(default_factory=LifecycleSettings)
    bmc: BmcSettings = field(default_factory=BmcSettings)
    fleet: FleetSettings = field(default_factory=FleetSettings)
    firmware: FirmwareSettings = field(default_factory=FirmwareSettings)
    agent: AgentSettings = field(default_factory=AgentSettings)
