"""Event subscriptions. No event is sent."""

from metalshard.bench.sim.generic import PARTS, Tree
from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.members import add_member, remove_member
from metalshard.bench.sim.messages import Json, Refusal, Reply, Request
from metalshard.bench.sim.model import ROOT
from metalshard.bench.sim.routes import route, view

SUBSCRIPTIONS = f"{ROOT}/EventService/Subscriptions"


def _event_service(tree: Tree) -> None:
    subscriptions = tree.collection(SUBSCRIPTIONS, "EventDestination")
    service = tree.add(f"{ROOT}/EventService", "EventService.v1_7_0", ServiceEnabled=True, Subscriptions=subscriptions)
    tree[ROOT]["EventService"] = service


PARTS.append(_event_service)


@view("EventDestination")
def hide_headers(machine: Machine, path: str, document: Json) -> Json:
    return document | {"HttpHeaders": []}


@route("POST", "EventDestinationCollection")
def subscribe(request: Request, path: str) -> Reply:
    body = request.json()
    for name in ("Destination", "Protocol"):
        if not body.get(name):
            raise Refusal(400, "PropertyMissing", name)
    made = add_member(request.machine, path, "EventDestination.v1_10_0", **body)
    return Reply(201, headers={"Location": made}, effect="subscribe")


@route("DELETE", "EventDestination")
def unsubscribe(request: Request, path: str) -> Reply:
    remove_member(request.machine, path)
    return Reply(effect="unsubscribe")
