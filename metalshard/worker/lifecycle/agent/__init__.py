"""The work that needs the agent. Each function returns None when there is nothing left to do."""

from metalshard.crds.hardware import Hardware
from metalshard.worker.faults import Unsupported
from metalshard.worker.lifecycle import booting
from metalshard.worker.lifecycle.steps import Step
from metalshard.worker.lifecycle.view import View


def inspect(view: View) -> Step | Hardware:
    raise _missing("Agent inspection", "set spec.inspectionMode to fast or disabled")


def needs_preparing(view: View) -> bool:
    return bool(view.spec.raid and view.spec.raid.software_raid_volumes)


def prepare(view: View) -> Step | None:
    if needs_preparing(view):
        raise _missing("Software RAID", "remove spec.raid.softwareRAIDVolumes")
    return None


def check_cleaning(view: View) -> Step | None:
    raise _missing("Cleaning", "set spec.automatedCleaningMode to disabled")


def clean(view: View) -> Step | None:
    return check_cleaning(view)


def check_deployment(view: View) -> Step | None:
    raise _missing("Writing an image", "use an image of format live-iso")


def deploy(view: View) -> Step | None:
    """Clean if need be, and write the image. Return None once only the boot from disk is left."""
    return check_deployment(view)


def aim_at_disk(view: View) -> Step | None:
    return booting.withdraw_iso(view)


def idle(view: View) -> Step | None:
    """Keep or dismiss an agent that is still running on an available host."""
    return dismiss(view)


def dismiss(view: View) -> Step | None:
    return view.remember(agent=None)


def _missing(work: str, way_out: str) -> Unsupported:
    return Unsupported(
        f"{work} needs the agent, and the operator has no agent image. "
        f"Give it one (--agent-kernel, --agent-initramfs), or {way_out}"
    )
