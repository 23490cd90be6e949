"""Forecasts for hosts, with the installed operator's settings where there is one."""

import time
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key
from metalshard.kube.errors import ApiError
from metalshard.kube.freeze import Freeze
from metalshard.settings.agent import AgentSettings
from metalshard.settings.bmc import BmcSettings
from metalshard.settings.operator import Settings
from metalshard.shardctl.foresight.snapshot import Snapshot
from metalshard.shardctl.installation import Installation
from metalshard.shardctl.progress import each
from metalshard.worker.context import Context, Services
from metalshard.worker.forecast import Effect, Forecast, Premises, forecast
from metalshard.worker.lifecycle.steps import Impact
from metalshard.worker.shard import Shard

BMCS_AT_ONCE = 128
IMPACTS = {
    Impact.DESTROY: "wipe",
    Impact.STOP: "stop",
    Impact.START: "start",
    Impact.SETTINGS: "configure",
    Impact.OBJECTS: "none",
}

_PARTS = ("x86_64=assumed", "aarch64=assumed")
_SOME_AGENT = AgentSettings(
    agent_kernel=_PARTS,
    agent_initramfs=_PARTS,
    agent_esp=_PARTS,
    agent_bios_loader="assumed",
    gateway_url="https://gateway.invalid",
)


class Action(msgspec.Struct):
    action: str
    impact: str
    state: str


def actions_of(result: Forecast) -> list[Action]:
    return [Action(effect.what, IMPACTS[effect.impact], effect.state) for effect in result.effects]


@dataclass(frozen=True, slots=True)
class Outlook:
    found: Installation | None
    offline: bool
    ca_file: str | None
    agent: bool | None = None
    """Whether there is an agent image. None leaves that to the installation, and failing that assumes one."""

    @property
    def settings(self) -> Settings:
        installed = self.found and self.found.settings
        bmc = BmcSettings(bmc_ca_file=self.ca_file or "", bmc_connect_seconds=5, bmc_request_seconds=20)
        settings = replace(installed or Settings(agent=_SOME_AGENT), bmc=bmc)
        if self.agent not in (None, settings.agent.enabled):
            return replace(settings, agent=_SOME_AGENT if self.agent else AgentSettings())
        return settings

    def basis(self) -> list[str]:
        agent = f"with {'an' if self.settings.agent.enabled else 'no'} agent image"
        if self.found and self.found.settings:
            lines = [f"Using the settings of the operator in {self.found.namespace}, {agent}"]
        else:
            lines = [f"No running operator was found, so using the default settings, {agent}"]
        if self.found and self.found.freeze.frozen:
            lines.append("The fleet is frozen: this is what follows a thaw")
        if self.offline:
            lines.append("No BMC was asked: machines are taken to be as their status says, and new ones to be on")
        return lines

    async def of(
        self,
        hosts: Sequence[BareMetalHost],
        cluster: Snapshot,
        refusals: Mapping[Key, str],
        unasked: Container[Key] = (),
    ) -> list[Forecast]:
        brake = self.found.freeze if self.found else Freeze()
        closed = Shard(lambda: "this is only a forecast", identity="shardctl")

        async def one(host: BareMetalHost) -> Forecast:
            key = host.metadata.key
            premises = Premises(
                companions=cluster.companions_of(key),
                subscriptions=cluster.subscriptions_of(key),
                refusal=refusals.get(key),
                frozen=brake.frozen,
                frozen_seconds=brake.seconds(time.time()),
                offline=self.offline or key in unasked,
            )
            try:
                return await forecast(Context(services, host), premises)
            except ApiError:
                raise
            except Exception as defect:  # It must neither end the plan nor pass for harmless.
                what = f"perhaps anything: its forecast failed on a defect ({type(defect).__name__})"
                return Forecast(effects=[Effect(what, Impact.DESTROY, host.status.provisioning.state)])

        async with Services(self.settings, cluster, closed, lambda _: None) as services:
            return await each("Looking ahead", hosts, one, BMCS_AT_ONCE)
