"""Power, the boot override and Secure Boot."""

import time

from metalshard.bench.sim.machine import ENABLED, HTTP_URI, MODE, TARGET, Machine
from metalshard.bench.sim.messages import Json, Refusal, Reply, Request
from metalshard.bench.sim.routes import route, view

_ALLOWED = "@Redfish.AllowableValues"


@view("ComputerSystem")
def show_system(machine: Machine, path: str, document: Json) -> Json:
    shown = dict(document)
    if path == machine.model.boot_path:
        shown["Boot"] = document["Boot"] | machine.boot
    if path == machine.model.system:
        reading = machine.quirks.power_reading
        shown["PowerState"] = machine.power if reading == "" else reading
        if reading == "missing":
            del shown["PowerState"]
    return shown


@route("POST", "#ComputerSystem.Reset")
def reset(request: Request, path: str) -> Reply:
    machine, quirks = request.machine, request.machine.quirks
    if path != machine.model.system:
        raise Refusal(400, "ActionNotSupported", "ComputerSystem.Reset")
    kind = request.json().get("ResetType")
    if kind not in _reset_types(machine):
        raise Refusal(400, "ActionParameterValueNotInList", str(kind), "ResetType", "ComputerSystem.Reset")
    if _in_self_test(machine):
        raise Refusal(400, "iLO.2.15.InvalidOperationForSystemState")
    if kind in quirks.ignored_resets or kind == "Nmi":
        return Reply()
    running = machine.power in ("On", "PoweringOn")
    restart = kind in ("ForceRestart", "GracefulRestart", "PowerCycle")
    if restart and running:
        machine.restart()
        return Reply(effect="restart")
    on = restart or kind in ("On", "ForceOn") or (kind == "PushPowerButton" and not running)
    if on == running:
        if quirks.redundant_reset_status:
            raise Refusal(quirks.redundant_reset_status, "NoOperation")
        return Reply()
    machine.set_power(on, quirks.power_seconds)
    return Reply(effect="power on" if on else "power off")


@route("PATCH", "ComputerSystem")
def set_boot(request: Request, path: str) -> Reply:
    machine, quirks, body = request.machine, request.machine.quirks, request.json()
    boot = body.pop("Boot", None)
    if body or not isinstance(boot, dict):
        raise Refusal(400, "PropertyUnknown", *body)
    if _in_self_test(machine):
        raise Refusal(400, "iLO.2.15.UnableToModifyDuringSystemPOST")
    for name, value in boot.items():
        if name not in machine.boot or (name == MODE and quirks.boot_fields == "refuses-mode"):
            raise Refusal(400, "PropertyUnknown", name)
        if path != machine.model.boot_path:
            raise Refusal(400, "PropertyNotWritable", name)
        if value not in machine.model.boot.get(name + _ALLOWED, [value]) or (
            quirks.once_only and value == "Continuous"
        ):
            raise Refusal(400, "PropertyValueNotInList", str(value), name)
    if TARGET in boot:
        if quirks.boot_fields == "together" and ENABLED not in boot:
            raise Refusal(400, "PropertyMissing", ENABLED)
        if quirks.boot_fields == "resets-to-once":
            boot.setdefault(ENABLED, "Once")
        if quirks.boot_fields == "target-resets-mode":
            boot[MODE] = "Legacy"
    if quirks.bios_jobs and (mode := boot.pop(MODE, None)):
        machine.change_bios(lambda: machine.boot.update({MODE: mode}))
    if quirks.ignores_writes or machine.boot | boot == machine.boot:
        return Reply()
    machine.boot |= boot
    return Reply(effect="boot " + " ".join(str(value) for name, value in machine.boot.items() if name != HTTP_URI))


@view("SecureBoot")
def show_secure_boot(machine: Machine, path: str, document: Json) -> Json:
    shown = document | {"SecureBootEnable": machine.secure_boot}
    if machine.booted:
        shown["SecureBootCurrentBoot"] = "Enabled" if machine.booted.secure_boot else "Disabled"
    return shown


@route("PATCH", "SecureBoot")
def set_secure_boot(request: Request, path: str) -> Reply:
    machine, enable = request.machine, request.json().get("SecureBootEnable")
    if not isinstance(enable, bool):
        raise Refusal(400, "PropertyValueTypeError", str(enable), "SecureBootEnable")
    if enable and machine.boot.get(MODE) == "Legacy":
        raise Refusal(400, "PropertyValueConflict", "SecureBootEnable", MODE)
    if machine.quirks.ignores_writes or enable == machine.secure_boot:
        return Reply()
    machine.change_bios(lambda: setattr(machine, "secure_boot", enable))
    return Reply(effect=f"secure boot {'on' if enable else 'off'}")


def _reset_types(machine: Machine) -> list[str]:
    action = (machine.document(machine.model.system) or {})["Actions"]["#ComputerSystem.Reset"]
    parameters = (machine.document(action.get("@Redfish.ActionInfo", "")) or {}).get("Parameters", [])
    listed = next((each["AllowableValues"] for each in parameters if each["Name"] == "ResetType"), None)
    return action.get(f"ResetType{_ALLOWED}") or listed or ["On", "ForceOff", "GracefulShutdown", "ForceRestart"]


def _in_self_test(machine: Machine) -> bool:
    started = machine.booted.time if machine.booted and machine.power == "On" else 0
    return time.time() < started + machine.quirks.self_test_seconds
