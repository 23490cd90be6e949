"""The queries and actions that reach an agent, or gather what it will need."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from metalshard.crds.deployment import Image
from metalshard.crds.images import PreprovisioningImageSpec, PreprovisioningImageStatus
from metalshard.worker.agent.inventory import Inventory
from metalshard.worker.agent.orders import Flush, Order
from metalshard.worker.agent.values import CheckedImage, ConfigDrive, Contact, DeployStep, Endpoint, Outcome
from metalshard.worker.lifecycle.operations import ObjectAction
from metalshard.worker.lifecycle.steps import Action, Impact, Query


@dataclass(frozen=True, slots=True)
class Derived:
    """What follows from a boot's ID and the gateway's key."""

    iso_url: str = field(repr=False)
    token: str = field(repr=False)
    contact: Contact


@dataclass(frozen=True, slots=True)
class Derive(Query[Derived]):
    boot: str
    sealed: str
    """The gateway's annotation."""
    about_machine: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class CheckImage(Query[CheckedImage]):
    image: Image = field(repr=False)
    about_machine: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class ReadConfigDrive(Query[ConfigDrive]):
    about_machine: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class CheckNetworkData(Query[str]):
    """Check the Secret with the agent's own network data. The answer is its version."""

    name: str
    about_machine: ClassVar[bool] = False


@dataclass(frozen=True, slots=True)
class ReadOutcomes(Query[tuple[Outcome, ...]]):
    agent: Endpoint


@dataclass(frozen=True, slots=True)
class ReadAgentInventory(Query[Inventory]):
    agent: Endpoint


@dataclass(frozen=True, slots=True)
class ReadDeploySteps(Query[tuple[DeployStep, ...]]):
    agent: Endpoint


@dataclass(frozen=True, slots=True)
class Give(Action):
    agent: Endpoint
    order: Order

    @property
    def impact(self) -> Impact:
        return Impact.SETTINGS if isinstance(self.order, Flush) else Impact.DESTROY

    def __str__(self) -> str:
        return f"have the agent run {self.order.step.rpartition(':')[2]}"


@dataclass(frozen=True, slots=True)
class RequestImage(ObjectAction):
    """Create the host's PreprovisioningImage, or bring it up to date."""

    spec: PreprovisioningImageSpec
    labels: Mapping[str, str] = field(hash=False)

    def __str__(self) -> str:
        return "write the PreprovisioningImage"


@dataclass(frozen=True, slots=True)
class AnswerImage(ObjectAction):
    old: PreprovisioningImageStatus
    new: PreprovisioningImageStatus

    def __str__(self) -> str:
        return "write the PreprovisioningImage's status"
