"""`shardctl demo`: enrol a simulated fleet, show it converge, and stay up to be played with."""

import json
import shlex
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from metalshard.bench.errors import LabError
from metalshard.bench.lab import Lab, Setup
from metalshard.bench.manifests import LIVE_ISO
from metalshard.bench.sim.control import Snapshot

_STALL_SECONDS = 120
_LINE_SECONDS = 5


def run(setup: Setup, hosts: int, once: bool) -> None:
    console = Console(highlight=False, markup=False, soft_wrap=True)
    console.print(f"Starting the lab: the cluster, {hosts:,} simulated BMCs and the operator")
    with Lab(setup) as lab:
        machines = lab.fleet.add(hosts)
        lab.fleet.run_agents([machine.name for machine in machines], boot_seconds=3, clean_seconds=1, write_seconds=4)
        operator = lab.start_operator(agent=True)
        started = time.monotonic()
        _enrol(lab, machines, console)
        console.print(f"{hosts:,} hosts inspected and available in {time.monotonic() - started:.1f} s", style="green")
        if once:
            return
        console.print(_instructions(lab, machines[0].name, machines[-1].name))
        console.print(f"Metrics: {operator.url}/metrics\nLog: {operator.log}")
        console.print("What the machines are asked to do appears below. Ctrl-C removes everything.\n")
        _narrate(lab, console)


def _enrol(lab: Lab, machines: list[Snapshot], console: Console) -> None:
    def create(machine: Snapshot) -> None:
        lab.create_secret(machine)
        lab.create_host(machine, inspect=True)

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    pool = ThreadPoolExecutor(8)
    try:
        with Progress(*columns, console=console, disable=not console.is_terminal, refresh_per_second=4) as progress:
            bar, creations = progress.add_task("", total=len(machines)), [pool.submit(create, m) for m in machines]
            last, changed, printed = "", time.monotonic(), time.monotonic()
            while True:
                lab.check()
                while creations and creations[0].done():
                    creations.pop(0).result()
                seen, now = list(lab.watch.hosts.values()), time.monotonic()
                states = Counter("failing" if host.error else host.state or "new" for host in seen)
                summary = ", ".join(f"{count:,} {state}" for state, count in sorted(states.items()))
                progress.update(bar, completed=states["available"], description=summary)
                if states["available"] == len(machines):
                    return
                if summary != last:
                    last, changed = summary, now
                elif now - changed > _STALL_SECONDS:
                    cause = next((f" One says: {host.error}" for host in seen if host.error), "")
                    raise LabError(f"no host has moved for {_STALL_SECONDS} s: {summary}.{cause}")
                if not console.is_terminal and now - printed > _LINE_SECONDS:
                    printed = now
                    console.print(summary)
                time.sleep(0.2)
    finally:
        pool.shutdown(cancel_futures=True)


def _instructions(lab: Lab, name: str, other: str) -> str:
    kubectl = shlex.join([str(lab.kubectl), "--kubeconfig", str(lab.kubeconfig)])

    def patch(host: str = name, **spec: object) -> str:
        return f"{kubectl} patch bmh {host} --type merge -p {shlex.quote(json.dumps({'spec': spec}))}"

    steps = {
        "List the fleet": f"{kubectl} get bmh",
        "Power a host on": patch(online=True),
        "Boot a live ISO on it": patch(online=True, image=LIVE_ISO),
        "See what became of it": f"{kubectl} describe bmh {name}",
        "Clean a host's disks and write an image to one": patch(
            other, online=True, automatedCleaningMode="metadata", image=lab.site.image()
        ),
    }
    return "\nIn another terminal:\n\n" + "".join(f"# {what}\n{command}\n\n" for what, command in steps.items())


def _narrate(lab: Lab, console: Console) -> None:
    told = len(lab.fleet.ledger())
    while True:
        lab.check()
        for write in lab.fleet.ledger(told):
            told += 1
            console.print(f"{write.machine}: {write.operation}: {write.effect or f'no change ({write.status})'}")
        time.sleep(0.5)
