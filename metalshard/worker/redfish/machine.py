"""One machine, as the lifecycle sees it. A write is read back, and raises `Passing` if it has not taken."""

import orjson

from metalshard.crds.hardware import Hardware
from metalshard.worker.machine import Access, Boot, Reset, SecureBoot, Slot, System
from metalshard.worker.redfish import power, systems
from metalshard.worker.redfish.boot import BootOverride
from metalshard.worker.redfish.client import Client
from metalshard.worker.redfish.documents import Doc
from metalshard.worker.redfish.inventory import read_inventory
from metalshard.worker.redfish.media import Media
from metalshard.worker.redfish.metrics import vendor_of
from metalshard.worker.redfish.replies import Decode
from metalshard.worker.redfish.secureboot import read_secure_boot, set_secure_boot
from metalshard.worker.redfish.staged import Staged


class Machine:
    """Holds only what saves requests or what the BMC cannot be asked, so a new handle can always take over."""

    def __init__(self, client: Client, access: Access) -> None:
        self.client = client
        self.access = access
        self.path = access.address.path
        """The system's path. For an address without one it is empty until the first reading."""
        self._action: power.ResetAction | None = None
        self._staged = Staged()
        self._override = BootOverride(client, self._staged)
        self._media = Media(client)

    async def system(self) -> System:
        with self.client.operation():
            return systems.read_system(await self.document(systems.decode_polled), self.client.bmc.name)

    async def candidates(self) -> tuple[systems.Candidate, ...]:
        """List all the systems of this machine's BMC, whatever path the address has."""
        with self.client.operation():
            return tuple(
                systems.Candidate(
                    doc.path, bool(doc.action(systems.RESET)), systems.read_system(doc, self.client.bmc.name)
                )
                for doc in await systems.list_systems(self.client)
            )

    async def reset(self, reset: Reset) -> None:
        """Ask for a change of power. A refusal is no fault if the machine is already as wanted."""
        with self.client.operation():
            action = self._action or power.ResetAction.of(await self.document())
            if reset not in (Reset.SOFT_OFF, Reset.HARD_OFF):
                self._staged.starting()
            await power.reset(self.client, action, reset)

    async def inventory(self) -> Hardware:
        with self.client.operation():
            return await read_inventory(self.client, await self.document())

    async def boot(self) -> Boot:
        with self.client.operation():
            return await self._override.read(await self.document())

    async def set_boot(self, boot: Boot) -> None:
        """Make the next start obey `boot`. Where the BMC cannot persist it, it holds for that start alone."""
        with self.client.operation():
            await self._override.set(await self.document(), boot)

    async def slots(self) -> tuple[Slot, ...]:
        """List the drives that can take an ISO by URL, best first."""
        with self.client.operation():
            return await self._media.reread() or await self._media.discover(await self.document())

    async def insert(self, slot_path: str, url: str) -> None:
        """Put an image in a slot, in place of any other."""
        with self.client.operation():
            await self._media.insert(slot_path, url)

    async def eject(self, slot_path: str) -> None:
        with self.client.operation():
            await self._media.eject(slot_path)

    async def secure_boot(self) -> SecureBoot:
        with self.client.operation():
            return await read_secure_boot(self.client, await self.document(), self._staged)

    async def set_secure_boot(self, enabled: bool) -> None:
        with self.client.operation():
            await set_secure_boot(self.client, await self.document(), self._staged, enabled)

    async def document(self, decode: Decode = orjson.loads) -> Doc:
        """Read the ComputerSystem, within an operation."""
        if self.path:
            reply = await self.client.request("GET", self.path)
            doc = Doc() if reply.status == 404 else self.client.document(reply, decode)
            if not systems.is_system(doc):
                raise await systems.not_a_system(self.client, self.path)
        else:
            doc = await systems.only_host(self.client)
            self.path = doc.path
        self._action = power.ResetAction.of(doc)
        self.client.bmc.vendor = vendor_of(doc.text("Manufacturer"))
        return doc
