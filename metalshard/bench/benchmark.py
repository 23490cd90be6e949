"""`shardctl bench`: the scenarios against the operator, then against the floor in a lab of its own."""

import os
import platform
import sys
from collections.abc import Callable, Collection
from datetime import UTC, datetime

from metalshard import __version__
from metalshard.bench.errors import LabError
from metalshard.bench.lab import Lab, Setup
from metalshard.bench.process import Child
from metalshard.bench.results import Report, Result, Row
from metalshard.bench.scenarios import SCENARIOS, Floor
from metalshard.bench.trial import Trial


def choose(wanted: Collection[str], setup: Setup) -> list[str]:
    """Return the scenarios to run, in order: those wanted, or else all that can run."""
    possible = [name for name, scenario in SCENARIOS.items() if not (scenario.restarts and setup.running_operator)]
    for name in wanted:
        if name not in possible:
            why = "restarts the operator, so it needs the lab's own" if name in SCENARIOS else "is not a scenario"
            raise LabError(f"{name} {why}. Choose from {', '.join(possible)}")
    return [name for name in possible if name in wanted or not wanted]


def run(setup: Setup, names: list[str], hosts: int, duration: float, floor: bool, say: Callable[[str], None]) -> Report:
    least: dict[str, Result | None] = {}

    def measure(subject: str, start: Callable[[Lab], object], names: list[str]) -> dict[str, Result]:
        results = {}
        with Lab(setup) as lab:
            if not setup.running_operator:
                start(lab)
            trial = Trial(lab, hosts, duration, say)
            for name in names:
                say(f"{subject}: {name}")
                # On a cluster of the user's, other controllers would act on the copies.
                trial.replays = floor and lab.plane is not None and SCENARIOS[name].floor is Floor.REPLAYED
                SCENARIOS[name].run(trial)
                results[name], least[name] = trial.result, trial.replayed
                say(f"  {trial.result.seconds:g} s")
                for label, figure in trial.result.notes.items():
                    say(f"  {label}: {figure:g}")
        return results

    ours = measure("operator", _start_operator, names)
    # A running operator would take the floor's hosts for its own.
    comparable = [
        name for name in names if SCENARIOS[name].floor is Floor.PLAYED and floor and not setup.running_operator
    ]
    if comparable:
        least |= measure("floor", _start_floor, comparable)
    return Report(
        version=__version__,
        date=datetime.now(UTC).isoformat(timespec="seconds"),
        machine=f"{os.cpu_count()} CPUs, {platform.system()} {platform.machine()}, Python {platform.python_version()}",
        hosts=hosts,
        workers=setup.workers,
        profile=setup.profile,
        rows=[Row(name, SCENARIOS[name].description, ours[name], least.get(name)) for name in names],
    )


def _start_operator(lab: Lab) -> None:
    lab.start_operator()


def _start_floor(lab: Lab) -> None:
    ready = lab.folder / "floor.ready"
    command = [sys.executable, "-m", "metalshard.bench.floor", lab.kubeconfig, lab.ca_file, ready]
    lab.operators.append(floor := Child("the floor", command, lab.folder / "floor.log"))
    floor.wait_until(ready.exists)
