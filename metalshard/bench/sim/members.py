"""Collections whose members come and go on one machine."""

import itertools
from typing import Any

from metalshard.bench.sim.generic import Tree
from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.messages import Json
from metalshard.bench.sim.model import link


def members(machine: Machine, collection: str) -> list[Json]:
    return [machine.document(link(each)) or {} for each in (machine.document(collection) or {}).get("Members", [])]


def add_member(machine: Machine, collection: str, schema: str, **fields: Any) -> str:
    """Add a resource under the lowest free number, as BMCs do, and return its path."""
    tree = Tree({collection: machine.edit(collection)})
    tree[collection].setdefault("Members@odata.count", len(tree[collection].setdefault("Members", [])))
    path = next(path for n in itertools.count(1) if not machine.document(path := f"{collection}/{n}"))
    tree.add(path, schema, **fields)
    machine.documents.update(tree)
    return path


def remove_member(machine: Machine, path: str) -> None:
    collection = machine.edit(path.rpartition("/")[0])
    collection["Members"] = [each for each in collection["Members"] if link(each) != path]
    collection["Members@odata.count"] = len(collection["Members"])
    machine.documents[path] = None
