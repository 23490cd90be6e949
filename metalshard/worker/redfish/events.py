"""The event service's subscriptions."""

from collections.abc import Mapping

from metalshard.worker.faults import Standing, Unsupported
from metalshard.worker.redfish.client import Client
from metalshard.worker.redfish.documents import Doc, canonical, local_path, printable
from metalshard.worker.redfish.login import ROOT


async def read_subscriptions(client: Client) -> list[Doc]:
    """A collection that cannot be read is a fault: taken for empty, it would get duplicates."""
    with client.operation():
        members = await client.all_members(await client.get(await _collection(client)))
        return await client.find_all([member.path for member in members])


async def subscribe(client: Client, destination: str, context: str, headers: Mapping[str, str]) -> str:
    """Return the new subscription's ID, or "" if the answer does not give it."""
    body: dict[str, object] = {"Destination": destination, "Context": context, "Protocol": "Redfish"}
    if headers:
        body["HttpHeaders"] = [{name: value} for name, value in headers.items()]
    with client.operation():
        path = await _collection(client)
        reply = await client.request("POST", path, body | {"EventTypes": ["Alert"]})
        # Older BMCs demand the property, and newer ones refuse it as deprecated.
        if not reply.ok and reply.mentions("EventTypes") and issubclass(reply.remedy()[0], Standing):
            reply = await client.request("POST", path, body)
        location = local_path(client.check(reply).headers.get("Location", ""))
    return id_of(location) if canonical(location).startswith(f"{canonical(path)}/") else ""


async def unsubscribe(client: Client, path: str) -> None:
    with client.operation():
        await client.delete(path)


def id_of(path: str) -> str:
    return printable(path.rstrip("/").rpartition("/")[2])


async def _collection(client: Client) -> str:
    service = await client.find((await client.get(ROOT)).link("EventService"))
    if path := service.link("Subscriptions"):
        return path
    raise Unsupported(f"BMC {client.bmc.name} has no event service that takes subscriptions")
