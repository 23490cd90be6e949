"""Orders as the agent's JSON, and its command records as outcomes.

A record can echo the config drive, URLs with credentials and the body of any page that the agent was sent to fetch.
None of that gets past this module.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, assert_never

import msgspec

from metalshard.crds.address import redact
from metalshard.worker.agent import configdrive
from metalshard.worker.agent.disks import MULTIPATH
from metalshard.worker.agent.orders import (
    AddBootEntry,
    CreateArrays,
    DeleteArrays,
    EraseMetadata,
    Flush,
    Order,
    RunDeployStep,
    WriteImage,
)
from metalshard.worker.agent.values import CheckedImage, Outcome, Progress

Json = dict[str, Any]

_LONGEST_DETAIL = 400
_CAUSES = {
    "ImageDownloadError": "the host could not download the image or its checksum",
    "ImageDownloadFatalError": "the server refused the host's request for the image or its checksum",
    "ImageDownloadTimeoutError": "the host's download of the image timed out",
    "ImageDownloadOutofSpaceError": "the image does not fit in the host's memory; a raw image needs none",
    "ImageChecksumError": "the image does not match its checksum",
    "HardwareManagerMethodNotFound": "the agent image has no such step",
}
_UNREADABLE_TABLE = "the image has no partitions that this disk can read; it must be built for the disk's sector size"
_NO_ROOM = "the config drive could not be added; the disk needs 64 MiB free after the image's last partition"
# A DeploymentError can quote anything, so it is told by the agent's fixed phrases.
_DEPLOYMENT_CAUSES = {
    "Unable to find a valid partition table": _UNREADABLE_TABLE,
    "No partitions found on the device": _UNREADABLE_TABLE,
    "uses MBR partitioning and already has": "the image has four primary partitions, and the config drive needs one",
    "Failed to create config drive on disk": _NO_ROOM,
    "Unable to retrieve config drive partition": _NO_ROOM,
}
# The failures of a deploy step whose text is about disks alone.
_QUOTABLE = {"DeviceNotFound", "BlockDeviceError", "ImageWriteError", "InvalidImage", "ProtectedDeviceError"}


class _Error(msgspec.Struct):
    type: str = ""
    details: Any = ""


class _Step(msgspec.Struct):
    step: str = ""


class _StepResult(msgspec.Struct):
    clean_step: _Step | None = None
    deploy_step: _Step | None = None


class Record(msgspec.Struct):
    command_name: str
    command_status: str
    command_result: msgspec.Raw = msgspec.Raw(b"null")
    command_error: _Error | None = None


def node(uid: str, **more: object) -> Json:
    return {"uuid": uid, "properties": {}, "instance_info": {}, "driver_internal_info": {}, **more}


def command(uid: str, order: Order) -> Json:
    """Return the body that gives an order. Packing a config drive takes milliseconds of CPU."""
    match order:
        case EraseMetadata(spared, skipped):
            return _step(order, "deploy", node(uid, properties=_skipping(spared, skipped)))
        case DeleteArrays():
            return _step(order, "raid", node(uid))
        case CreateArrays(arrays):
            volumes = [
                {
                    "controller": "software",
                    "raid_level": array.level,
                    "size_gb": array.gibibytes or "MAX",
                    "physical_disks": [_named(member) for member in array.members],
                }
                for array in arrays
            ]
            return _step(order, "raid", node(uid, target_raid_config={"logical_disks": volumes}))
        case WriteImage(id, image, root, drive):
            arguments = {"image_info": _image_info(id, uid, image), "configdrive": configdrive.pack(drive)}
            return _step(order, "deploy", node(uid, instance_info={"root_device": _named(root)}), arguments)
        case RunDeployStep(_, source, root, drive, cleaning, spared):
            info: Json = {"configdrive": configdrive.as_object(drive)}
            if root:
                info["root_device"] = _named(root)
            if source:
                info |= {"image_source": source.url, "image_checksum": source.checksum}
            # With `automated_clean`, a step may delete every software RAID array, whatever the skip list says.
            careful = {"properties": _skipping(spared), "automated_clean": cleaning and not spared}
            return _step(order, "deploy", node(uid, instance_info=info, **careful))
        case AddBootEntry():
            return {"name": "image.install_bootloader", "params": {"root_uuid": None, "target_boot_mode": "uefi"}}
        case Flush():
            return {"name": "standby.sync", "params": {}}
        case _:
            assert_never(order)


def _step(order: Order, interface: str, node: Json, arguments: Json | None = None) -> Json:
    kind, _, name = order.step.partition(":")
    step = {"interface": interface, "step": name, "args": arguments or {}}
    return {"name": f"{kind}.execute_{kind}_step", "params": {"step": step, "node": node, "ports": []}}


def _named(device: str) -> Json:
    return {"name": f"s== {device}"}


def _skipping(spared: Sequence[str], skipped: Sequence[str] = ()) -> Json:
    # The inventory does not say which disks an array lies on.
    arrays = [{"name": "<in> /dev/md"}] if spared else []
    return {"skip_block_devices": [*_with_partitions([*spared, *skipped]), *arrays]}


def _with_partitions(devices: Sequence[str]) -> Iterator[Json]:
    """The agent wipes each partition and array as a device of its own, so naming a disk does not spare its data."""
    for device in devices:
        yield _named(device)
        if device.startswith(MULTIPATH):
            partitions = [MULTIPATH]
        elif device[-1].isdigit():
            partitions = [f"{device}p"]
        else:
            partitions = [f"{device}{digit}" for digit in range(1, 10)]
        yield from ({"name": f"<in> {prefix}"} for prefix in partitions)


def _image_info(id: str, uid: str, image: CheckedImage) -> Json:
    info: Json = {"id": id, "node_uuid": uid, "urls": [image.url], "image_type": "whole-disk"}
    if image.algorithm:
        info |= {"os_hash_algo": image.algorithm, "os_hash_value": image.checksum}
    else:
        info["checksum"] = image.checksum
    if image.format:
        info |= {"disk_format": image.format, "stream_raw_images": image.format == "raw"}
    return info


def outcome(record: Record) -> Outcome:
    if record.command_status == "RUNNING":
        return Outcome(Progress.RUNNING)
    if record.command_status != "SUCCEEDED":
        return Outcome(Progress.FAILED, error=_cause(record))
    step = record.command_name
    if step in ("execute_clean_step", "execute_deploy_step"):
        result = msgspec.json.decode(record.command_result, type=_StepResult)
        if result.clean_step:
            step = f"clean:{result.clean_step.step}"
        elif result.deploy_step:
            step = f"deploy:{result.deploy_step.step}"
    return Outcome(Progress.SUCCEEDED, step)


def _cause(record: Record) -> str:
    error = record.command_error or _Error()
    if error.type in _CAUSES:
        return _CAUSES[error.type]
    if error.type == "DeploymentError":
        for phrase, cause in _DEPLOYMENT_CAUSES.items():
            if phrase in str(error.details):
                return cause
    kind = error.type if re.fullmatch(r"\w{1,64}", error.type) else "an unknown error"
    if record.command_name == "execute_deploy_step" and kind not in _QUOTABLE:
        return f"{kind}; the agent's log on the host says more"
    words = str(error.details)[: _LONGEST_DETAIL * 10].split()
    details = " ".join(redact(word[word.index("http") :]) if re.search("https?://", word) else word for word in words)
    return f"{kind}: {details[:_LONGEST_DETAIL]}"
