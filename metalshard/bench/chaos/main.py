"""`shardctl bench chaos` and `shardctl bench recovery`: run one, show what it found, and keep that as JSON."""

import logging
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec
import structlog
import uvloop

from metalshard.bench.chaos import recovery, soak
from metalshard.bench.errors import LabError

SHOWN = 20


def run(scenario: str, plan: soak.Plan, out: Path, binaries: Path | None, say: Callable[[str], None]) -> None:
    # Our own watches complain of every outage that we cause.
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.ERROR))
    found: soak.Findings | recovery.Recovery
    if scenario == "chaos":
        try:
            found = uvloop.run(soak.run(plan, out, binaries, say))
        except* LabError as failures:
            raise LabError("\n".join(map(str, failures.exceptions))) from None
        lines, problems = _describe_chaos(found), found.verdict.violations + found.defects
    else:
        found = uvloop.run(recovery.run(plan, out, binaries, say))
        lines, problems = _describe_recovery(found), []
    (file := out / f"{scenario}.json").write_bytes(msgspec.json.format(msgspec.json.encode(found)))
    say("\n".join([*lines, f"Wrote {file}, beside the pods' logs"]))
    if problems:
        raise LabError("\n".join([f"the audit found {len(problems)} problems:", *problems[:SHOWN]]))


def _describe_chaos(found: soak.Findings) -> Iterator[str]:
    verdict = found.verdict
    yield f"{sum(found.faults.values())} faults in {found.seconds:.0f} s, with seed {found.plan.seed}"
    yield f"{sum(found.orders.values())} orders, {found.changes} changes, {len(verdict.violations)} violations"
    yield f"{verdict.late_writes} writes were in flight across a handover"
    yield f"With disablePowerOff: {verdict.lost_restarts} lost and {verdict.repeated_restarts} repeated restarts"
    yield f"{verdict.lost_flashes} flashes were never sent, and had to be asked for again"
    yield f"{verdict.orphaned_logins} logins are left for their BMCs to expire"
    yield f"Converged {found.seconds_to_converge} s after the last fault"
    for name, footprint in found.footprints.items():
        yield f"{name}: MiB {footprint.pss_mib}, descriptors {footprint.descriptors}"


def _describe_recovery(found: recovery.Recovery) -> Iterator[str]:
    yield f"Two thirds of the fleet, on and off: {found.storm} s"
    yield f"While the rest is flipped too: {found.storm_beside_sound_bmcs} s"
    yield f"While the rest is asked to, and dead: {found.storm_beside_dead_bmcs} s"
