"""UEFI Secure Boot, as the next start will have it."""

from metalshard.worker.faults import Unsupported
from metalshard.worker.machine import SecureBoot
from metalshard.worker.redfish.client import Client
from metalshard.worker.redfish.documents import Doc
from metalshard.worker.redfish.staged import Staged

_ENABLE = "SecureBootEnable"


async def read_secure_boot(client: Client, system: Doc, staged: Staged) -> SecureBoot:
    return _state(client, await _resource(client, system), staged)


async def set_secure_boot(client: Client, system: Doc, staged: Staged, enabled: bool) -> None:
    resource = await _resource(client, system)
    state = _state(client, resource, staged)
    if state.enabled == enabled:
        return
    if not state.supported:
        raise Unsupported(f"BMC {client.bmc.name} has no Secure Boot control; set spec.bootMode to UEFI")
    reply = await client.try_patch(resource, {_ENABLE: enabled})
    # iDRAC refuses while it holds a job, which may be an earlier worker's for this. If not, Secure Boot stays on.
    if enabled or not reply.mentions("SYS011"):
        client.check(reply)
    staged.note(_ENABLE, enabled, reply, client.bmc.vendor)
    if (await read_secure_boot(client, system, staged)).enabled != enabled:
        raise client.passing("accepted the Secure Boot change but does not show it; it will be set again", "PATCH")


async def _resource(client: Client, system: Doc) -> Doc:
    resource = await client.find(system.link("SecureBoot"))
    settings = await client.find(resource.settings_path)
    return resource if settings.flag(_ENABLE) is None else settings


def _state(client: Client, resource: Doc, staged: Staged) -> SecureBoot:
    enabled = staged.over(_ENABLE, resource.flag(_ENABLE))
    return SecureBoot(supported=enabled is not None, enabled=bool(enabled), queues=client.bmc.vendor == "dell")
