"""Where a host's inventory comes from: its BMC, the agent, or the user."""

from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.annotations import parse_hardware
from metalshard.crds.checks import inspection_disabled
from metalshard.crds.hardware import Hardware, HardwareData
from metalshard.crds.host import InspectionMode
from metalshard.crds.status import State
from metalshard.worker.faults import Standing
from metalshard.worker.lifecycle import agent, power
from metalshard.worker.lifecycle.operations import PublishHardware, ReadHardwareData, ReadInventory
from metalshard.worker.lifecycle.status import amend, enter, update
from metalshard.worker.lifecycle.steps import Edit, Event, Step
from metalshard.worker.lifecycle.view import View


def take_supplied(view: View) -> Step | None:
    """Copy what HardwareData or the annotation says. HardwareData wins."""
    data = view.companion(HardwareData)
    hardware = data and data.spec.hardware
    if hardware and hardware.cpu.arch and not view.spec.architecture:
        return Edit(architecture=hardware.cpu.arch)
    open_to_it = view.status.hardware is None or inspection_disabled(view.host)
    if hardware and open_to_it and (step := amend(view, hardware=hardware)):
        return step
    if names.HARDWARE_DETAILS not in view.annotations:
        return None
    if (text := view.annotations[names.HARDWARE_DETAILS]) and open_to_it and not hardware:
        try:
            given = parse_hardware(text)
        except ValueError:
            return None  # `check_supplied` reports it, where that holds up no power change.
        live = view.read(ReadHardwareData())
        if given != view.status.hardware and not (live and live.spec.hardware):
            event = Event("UpdateHardwareDetails", "Took the hardware details from their annotation")
            return update(view, replace(view.status, hardware=given), event)
    return Edit(remove_annotations=(names.HARDWARE_DETAILS,))


def check_supplied(view: View) -> None:
    if text := view.annotations.get(names.HARDWARE_DETAILS):
        try:
            parse_hardware(text)
        except ValueError as error:
            raise Standing(str(error)) from None


def begin(view: View) -> Step:
    return enter(view, State.INSPECTING, Event("InspectionStarted", "Hardware inspection started"))


def again_if_asked(view: View) -> Step | None:
    if not _asked(view):
        return None
    return Edit(remove_annotations=(names.INSPECT,)) if inspection_disabled(view.host) else begin(view)


def inspecting(view: View) -> Step:
    if inspection_disabled(view.host) or view.spec.externally_provisioned:
        return agent.dismiss(view) or enter(view, State.PREPARING)
    if _asked(view):
        return Edit(remove_annotations=(names.INSPECT,))
    mode = view.spec.inspection_mode or (InspectionMode.AGENT if view.settings.agent.enabled else InspectionMode.FAST)
    found = agent.inspect(view) if mode is InspectionMode.AGENT else view.read(ReadInventory())
    if not isinstance(found, Hardware):
        return found
    if step := view.once(PublishHardware(found)) or power.drop_reboot(view):
        return step
    event = Event("InspectionComplete", "Hardware inspection completed")
    return enter(view, State.PREPARING, event, replace(view.status, hardware=found))


def _asked(view: View) -> bool:
    return view.annotations.get(names.INSPECT, "disabled") != "disabled"
