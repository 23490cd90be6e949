"""For plain locust: `locust -f metalshard/bench/locustfile.py`. Each user enrols a machine and then works it.

The lab starts with locust and ends with it. Run one locust process: the lab is not shared between several.
"""

import argparse
import contextlib
from pathlib import Path

from locust import User, between, events, task
from locust.env import Environment
from locust.exception import StopUser

from metalshard.bench.actions import Actions
from metalshard.bench.errors import LabError
from metalshard.bench.lab import Lab, Setup
from metalshard.bench.sim.fleet import LOOPBACK
from metalshard.bench.sim.quirks import PROFILES

_cleanup = contextlib.ExitStack()


class HostOwner(User):
    host = "the lab"
    wait_time = between(1, 5)
    lab: Lab

    def on_start(self) -> None:
        self.actions = Actions(self.lab, self.environment.events.request.fire)
        [machine] = self.lab.fleet.add(1)
        self.name = machine.name
        self.lab.create_secret(machine)
        if not self.actions.enrol(machine):
            raise StopUser

    @task(9)
    def flip_power(self) -> None:
        self.actions.flip(self.name)

    @task
    def run_a_live_iso(self) -> None:
        self.actions.boot_iso(self.name)
        self.actions.deprovision(self.name)


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("metalshard's lab")
    group.add_argument("--kubeconfig", type=Path, help="Use this cluster, in a new namespace, and start none.")
    group.add_argument("--context", help="Use this kubeconfig context.")
    group.add_argument("--binaries", type=Path, help="Folder that holds etcd, kube-apiserver and kubectl.")
    group.add_argument("--operator-workers", type=int, default=0, help="Worker processes. 0 means one for each CPU.")
    group.add_argument("--bmc-profile", choices=list(PROFILES), default="ideal", help="How the BMCs behave.")
    group.add_argument("--bmc-network", default=LOOPBACK, help="Address or network on which the BMCs listen.")
    group.add_argument("--running-operator", action="store_true", help="Drive the cluster's operator, and start none.")


def open_lab(environment: Environment, **_: object) -> None:
    given = environment.parsed_options
    assert given is not None
    try:
        setup = Setup(
            kubeconfig=given.kubeconfig,
            context=given.context,
            binaries=given.binaries,
            workers=given.operator_workers,
            profile=given.bmc_profile,
            bmc_network=given.bmc_network,
            running_operator=given.running_operator,
        )
        HostOwner.lab = _cleanup.enter_context(Lab(setup))
        if not setup.running_operator:
            HostOwner.lab.start_operator()
    except LabError as error:
        _cleanup.close()
        raise SystemExit(f"Error: {error}") from None


def close_lab(**_: object) -> None:
    _cleanup.close()


events.init_command_line_parser.add_listener(add_options)  # type: ignore[no-untyped-call]
events.init.add_listener(open_lab)  # type: ignore[no-untyped-call]
events.quit.add_listener(close_lab)  # type: ignore[no-untyped-call]
