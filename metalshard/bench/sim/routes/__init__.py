"""What a BMC does with each kind of resource. Every module in this package is loaded, and registers its own."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import TypeVar

from metalshard.bench.sim.machine import Machine
from metalshard.bench.sim.messages import Json, Reply, Request

Route = Callable[[Request, str], Reply]
"""Takes the request, and the path of the resource that it acts on."""
View = Callable[[Machine, str, Json], Json]
"""Takes a path and its document, and returns a copy with the machine's state in it."""

ROUTES: dict[tuple[str, str], Route] = {}
VIEWS: dict[str, list[View]] = {}
EQUIPMENT: list[Callable[[Machine], None]] = []
"""Run on each new machine, to add hooks to it."""

_Route = TypeVar("_Route", bound=Route)
_View = TypeVar("_View", bound=View)


def route(method: str, subject: str) -> Callable[[_Route], _Route]:
    """Serve a method on a schema, as `Bios`, or on an action, as `#Bios.ResetBios`."""

    def register(function: _Route) -> _Route:
        ROUTES[method, subject] = function
        return function

    return register


def view(kind: str) -> Callable[[_View], _View]:
    def register(function: _View) -> _View:
        VIEWS.setdefault(kind, []).append(function)
        return function

    return register


for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
