"""A stand-in for the agent: it calls when it is waited for, has the disks that the host expects, and never fails."""

from typing import TypeAlias, assert_never

from metalshard.crds import names
from metalshard.crds.deployment import RootDeviceHints
from metalshard.crds.host import BareMetalHost
from metalshard.worker.agent.inventory import BlockDevice, Inventory
from metalshard.worker.agent.orders import Order, WriteImage
from metalshard.worker.agent.values import Contact, DeployStep, Outcome, Progress
from metalshard.worker.lifecycle.agent.operations import (
    Derive,
    Derived,
    ReadAgentInventory,
    ReadDeploySteps,
    ReadOutcomes,
)
from metalshard.worker.lifecycle.record import Record, read_record

AgentQuery: TypeAlias = Derive | ReadOutcomes | ReadAgentInventory | ReadDeploySteps

_NOWHERE = "https://agent.invalid"
_ROOMY = 1 << 50


class StandIn:
    def __init__(self, host: BareMetalHost) -> None:
        record = read_record(host.metadata)
        running = record.agent if record and names.AGENT in host.metadata.annotations else None
        self._called = {running.boot} if running and running.started else set()
        self._outcomes: list[Outcome] = []

    def answer(self, query: AgentQuery, host: BareMetalHost, record: Record) -> object:
        job = record.agent.job if record.agent else None
        match query:
            case Derive(boot):
                up = job is not None or boot in self._called
                contact = Contact(boot=boot, url=_NOWHERE if up else "", fingerprint=job.agent if job else "")
                return Derived(f"{_NOWHERE}/{boot}", "", contact)
            case ReadOutcomes():
                # Of a job that is under way, every order is taken to be still to come.
                self._outcomes += [Outcome(Progress.SUCCEEDED)] * ((job.base if job else 0) - len(self._outcomes))
                return tuple(self._outcomes)
            case ReadAgentInventory():
                return Inventory(disks=_disks(host))
            case ReadDeploySteps():
                custom = host.spec.custom_deploy
                return (DeployStep(custom.method if custom and custom.method else WriteImage.step.partition(":")[2]),)
            case _:
                assert_never(query)

    def give(self, order: Order) -> None:
        self._outcomes.append(Outcome(Progress.SUCCEEDED, order.step))

    def move_on(self, record: Record) -> bool:
        if record.agent is None or not record.agent.started or record.agent.boot in self._called:
            return False
        self._called.add(record.agent.boot)
        return True


def _disks(host: BareMetalHost) -> tuple[BlockDevice, ...]:
    hints = host.status.provisioning.root_device_hints or RootDeviceHints()
    volumes = host.status.provisioning.raid.software_raid_volumes if host.status.provisioning.raid else None
    root = BlockDevice(
        name=hints.device_name or "/dev/sda",
        by_path=hints.device_name,
        size=_ROOMY,
        rotational=bool(hints.rotational),
        model=hints.model,
        vendor=hints.vendor,
        serial=hints.serial_number,
        wwn=hints.wwn,
        wwn_with_extension=hints.wwn_with_extension,
        wwn_vendor_extension=hints.wwn_vendor_extension,
        hctl=hints.hctl,
    )
    arrays = (BlockDevice(f"/dev/md{number}", _ROOMY) for number, _ in enumerate(volumes or ()))
    return root, BlockDevice("/dev/another", _ROOMY), *(array for array in arrays if array.name != root.name)
