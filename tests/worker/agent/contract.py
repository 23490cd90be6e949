"""What the operator relies on in an agent. The simulated agent and the real one both go through this.

It is one sequence, not many tests, because the real agent takes most of a minute to boot.
"""

import contextlib
from dataclasses import replace

import pytest

from metalshard.worker.agent.client import AgentClient
from metalshard.worker.agent.inventory import hardware_of
from metalshard.worker.agent.orders import EraseMetadata, Flush, RunDeployStep, WriteImage
from metalshard.worker.agent.values import CheckedImage, ConfigDrive, Outcome, Progress
from metalshard.worker.faults import Busy, Passing, Standing
from metalshard.worker.shard import Fenced, Shard
from tests.support import eventually

UID = "5f1c0c5e-0000-4000-8000-000000000001"
DRIVE = ConfigDrive(b"canary-user-data", {"uuid": UID}, None)


async def check_agent(agent, mac, image, has_data, let_erase_end=lambda: None, timeout=60, vdi=None):
    """`image` is a served raw `spec.image`. The machine has two disks with data, which `has_data(serial)` looks for."""
    async with contextlib.aclosing(AgentClient(contextlib.nullcontext)) as client:

        async def outcome():
            async def ended():
                last = (await client.outcomes(agent))[-1]
                return last.progress is not Progress.RUNNING and last

            return await eventually(ended, timeout, interval=0.2)

        async def run(order):
            await client.give(agent, UID, order)
            return await outcome()

        # It obeys its token alone, and is known by the certificate of its heartbeat.
        with pytest.raises(Standing, match="HTTP 401") as refusal:
            await client.give(replace(agent, token="x" * 32), UID, EraseMetadata(()))
        assert "xxxx" not in str(refusal.value)
        with pytest.raises(Passing, match="another certificate"):
            await client.outcomes(replace(agent, fingerprint="00" * 32))
        async with contextlib.aclosing(AgentClient(Shard(lambda: "the Lease is in doubt").writing)) as fenced:
            with pytest.raises(Fenced):
                await fenced.give(agent, UID, EraseMetadata(()))
            with pytest.raises(Busy, match="in doubt"):
                await fenced.inventory(agent)
        assert await client.outcomes(agent) == ()

        # Questions are answered at once, and are listed like any command.
        inventory = await client.inventory(agent)
        hardware = hardware_of(inventory, {}, mac)
        assert ("eth0", mac, True) in [(nic.name, nic.mac, nic.pxe) for nic in hardware.nics]
        assert [disk.name.startswith("/dev/disk/by-path/") for disk in hardware.storage] == [True, True]
        assert hardware.cpu.arch == "x86_64"
        steps = await client.deploy_steps(agent, UID)
        assert "write_image" in [step.name for step in steps]
        assert not any(step.priority for step in steps)
        assert [past.progress for past in await client.outcomes(agent)] == [Progress.SUCCEEDED] * 2

        # One command runs at a time. A spared disk keeps what is in its partitions.
        root, spared = inventory.disks
        await client.give(agent, UID, EraseMetadata((spared.name,)))
        with pytest.raises(Busy):
            await client.give(agent, UID, Flush())
        let_erase_end()
        assert await outcome() == Outcome(Progress.SUCCEEDED, EraseMetadata.step)
        assert (has_data(root.serial), has_data(spared.serial)) == (False, True)

        # A failure names its cause, and repeats nothing that was sent or fetched.
        good = CheckedImage(image["url"], "raw", "sha256", image["checksum"])
        failures = {
            "DeviceNotFound": WriteImage("a", good, "/dev/sdz", DRIVE),
            "refused the host's request": WriteImage("b", replace(good, url=good.url + ".gone"), root.name, DRIVE),
            "does not match its checksum": WriteImage("c", replace(good, checksum="0" * 64), root.name, DRIVE),
            "no such step": RunDeployStep("install_nothing", None, root.name, DRIVE, cleaning=False),
        }
        for cause, order in failures.items():
            failed = await run(order)
            assert failed.progress is Progress.FAILED
            assert cause in failed.error
            assert not any(text in failed.error for text in ("canary", "://", image["checksum"], "<html"))

        by_file = replace(good, checksum=image["checksum_url"])
        assert await run(WriteImage("d", by_file, root.name, DRIVE)) == Outcome(Progress.SUCCEEDED, WriteImage.step)
        if vdi:
            converted = WriteImage("e", CheckedImage(vdi["url"], "vdi", "sha256", vdi["checksum"]), root.name, DRIVE)
            assert await run(converted) == Outcome(Progress.SUCCEEDED, WriteImage.step)
        assert await run(Flush()) == Outcome(Progress.SUCCEEDED, Flush.step)
        assert has_data(spared.serial)


def serve_image(site, content):
    image = site.image("os.raw", content)
    listing = site.image("SHA256SUMS", f"{'1' * 64}  other.raw\n{image['checksum']}  os.raw\n".encode())
    return image | {"checksum_url": listing["url"]}
