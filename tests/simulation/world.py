"""One host, its user and a succession of workers, with faults at every step.

A run is a few rounds. In each the user edits the host while faults strike; then they stop, and the host must converge.
Every edit says which changes of power it allows, and what a round has not used of that lapses.
"""

import asyncio
import random
import traceback

from metalshard.crds import names
from metalshard.crds.status import OperationalStatus, State
from metalshard.worker.machine import Power
from tests.simulation.clock import VirtualLoop, now
from tests.simulation.things import Machine, Store
from tests.simulation.workers import TIMING, Worker

ROUNDS = 8
CALM_SECONDS = 600
FENCE = f"{names.REBOOT}/fence"
ISOS = ("http://images.example/a.iso", "http://images.example/b.iso")


class Violation(AssertionError):
    pass


def simulate(seed):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(World(seed).run())


class World:
    def __init__(self, seed):
        self.seed, self.dice = seed, random.Random(seed)
        self.story, self.violations = [], []
        self.faulty, self.edits_left = False, 0
        self.always_on = self.dice.random() < 0.35
        self.store = Store(self, online=self.always_on, disablePowerOff=self.always_on)
        self.machine = Machine(self, self.dice.choice([0, 3, 20]), self.dice.choice(["transitional", "lagging"]))
        self.machine.allowed["on"] = int(self.always_on)
        self.workers, self.owner, self.succession = [], None, None

    async def run(self):
        self.appoint()
        await self.converge()
        for number in range(1, ROUNDS + 1):
            self.faulty, self.edits_left = True, self.dice.choice([0, 0, 1, 3])
            self.edit(self.delete if number == ROUNDS else None)
            for _ in range(6):
                await asyncio.sleep(self.dice.expovariate(1 / 8))
                self.stir(self.owner, odds=4)
            self.faulty, self.edits_left = False, 0
            await self.converge()
        return self

    # Faults

    def chance(self, probability):
        return self.faulty and self.dice.random() < probability

    def stir(self, worker, odds=1):
        if self.edits_left and self.chance(0.1 * odds):
            self.edits_left -= 1
            self.edit()
        if worker and worker is self.owner and not self.succession and self.chance(0.05 * odds):
            fault = self.dice.choice([self.crash, self.pause, self.cut_off, self.hand_over])
            self.note(fault.__name__)
            self.succession = asyncio.create_task(fault(worker))
            self.succession.add_done_callback(lambda _: setattr(self, "succession", None))

    async def crash(self, worker):
        worker.task.cancel()
        await asyncio.sleep(self.dice.choice([0.3, TIMING.duration]))
        self.appoint()

    async def hand_over(self, worker):
        await worker.hand_over()
        self.appoint()

    async def pause(self, worker):
        seconds = self.dice.uniform(1, 40)
        worker.paused_until = now() + seconds
        await self.fall_silent(worker, seconds)

    async def cut_off(self, worker):
        worker.cut_off = True
        await self.fall_silent(worker, self.dice.uniform(1, 60))
        worker.cut_off = False
        worker.cache.hear(self.store.host)

    async def fall_silent(self, worker, seconds):
        """Its Lease is not renewed. If that lasts, another takes over while it still runs."""
        worker.fenced_from = TIMING.fence(now())
        await asyncio.sleep(min(seconds, TIMING.duration))
        if seconds < TIMING.duration:
            worker.fenced_from = float("inf")
            worker.tender.wake()
        else:
            self.appoint()
            await asyncio.sleep(seconds - TIMING.duration + 2)
            worker.task.cancel()

    def appoint(self):
        if self.store.host:
            self.owner = Worker(self)
            self.owner.task.add_done_callback(self.judge_exit)
            self.workers = [*(worker for worker in self.workers if not worker.task.done()), self.owner]
            self.note("a new worker takes over")

    def announce(self, host):
        for worker in self.workers:
            lag = self.dice.uniform(0, 10) if self.chance(0.3) else 0.01
            asyncio.get_running_loop().call_later(lag, worker.cache.hear, host)

    # The user

    def edit(self, edit=None):
        if self.store.host and not self.store.host.metadata.deletion_timestamp:
            edits = [self.change_image, self.slip_up, self.reboot, self.reboot, self.fence, self.set_aside]
            (edit or self.dice.choice(edits + ([] if self.always_on else [self.flip, self.press_button])))()

    def ask(self, patch, **allows):
        self.note(f"the user asks {patch}")
        if self.always_on:
            allows = {"restart": allows.get("off", 0)}
        self.machine.allowed.update(allows)
        self.store.patch(patch)

    def toggle(self, annotation, value, setting, clearing):
        present = annotation in self.store.host.metadata.annotations
        self.ask(
            {"metadata": {"annotations": {annotation: None if present else value}}},
            **(clearing if present else setting),
        )

    def is_fenced(self):
        """Such a host is stopped again as soon as it has been deployed."""
        return FENCE in self.store.host.metadata.annotations

    def flip(self):
        online = not self.store.host.spec.online
        # Going online may also start a deployment that was waiting, and that stops the machine first.
        deploys = online and bool(self.store.host.spec.image)
        self.ask({"spec": {"online": online}}, on=online, off=(not online) + deploys * (1 + self.is_fenced()))

    def change_image(self):
        old = self.store.host.spec.image
        self.set_image(self.dice.choice([url for url in (*ISOS, None) if url != (old and old.url)]))

    def slip_up(self):
        """Change the image, and take that back at once."""
        old = self.store.host.spec.image
        self.change_image()
        if old:
            asyncio.get_running_loop().call_later(self.dice.random(), self.edit, lambda: self.set_image(old.url))

    def set_image(self, url):
        steps = bool(self.store.host.spec.image) + bool(url)
        self.ask(
            {"spec": {"image": url and {"url": url, "format": "live-iso"}}}, off=steps + self.is_fenced(), on=steps
        )

    def reboot(self):
        value = self.dice.choice(["", '{"mode":"hard"}'])
        if self.store.host.status.provisioning.state == State.PROVISIONED:
            self.ask({"metadata": {"annotations": {names.REBOOT: value}}}, off=1, on=1)

    def fence(self):
        self.toggle(FENCE, '{"mode":"hard"}', {"off": 1}, {"on": 1})

    def set_aside(self):
        self.toggle(self.dice.choice([names.PAUSED, names.DETACHED]), "", {}, {})

    def press_button(self):
        if not self.machine.switching:
            self.note("someone presses the power button")
            self.machine.allowed.update(on=1, off=1)
            self.machine.switch(not self.machine.on)

    def delete(self):
        self.ask({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}, off=1)

    # The invariants

    def note(self, event):
        self.story.append(f"{now():7.1f} {event}")

    def require(self, holds, violation):
        """Note, and do not raise: this is called from within the product, and from timers."""
        if not holds:
            self.note(f"VIOLATION {violation}")
            self.violations.append(violation)

    def judge_exit(self, task):
        defect = None if task.cancelled() else task.exception()
        self.require(not defect, f"defect: {defect and ''.join(traceback.format_exception(defect))}")

    def judge_write(self, worker, what):
        self.note(f"BMC: {what}")
        host = self.store.host
        self.require(worker is self.owner, "two writers")
        self.require(host and host.status.operational_status is not OperationalStatus.DETACHED, "unasked: not ours")

    def judge_record(self, worker, before, after):
        status, record = after.status, after.metadata.annotations.get(names.RECORD, "")
        self.note(f"API: {status.provisioning.state}, on={status.powered_on} {status.error_message} {record[19:]}")
        if record != before.metadata.annotations.get(names.RECORD, ""):
            self.machine.unrecorded_restart = False
        if "is starting" in status.error_message and status.error_message != before.status.error_message:
            self.require(worker.tender.executor.failing, "a passing refusal is taken to stand")
        if before.status.powered_on and not status.powered_on:
            self.require(worker.last_reading is Power.OFF, "falsely off")
        if (before.status.provisioning.state, status.provisioning.state) == (State.PROVISIONED, State.DEPROVISIONING):
            withdrawn = before.metadata.deletion_timestamp or before.spec.image != before.status.provisioning.image
            self.require(withdrawn and names.PAUSED not in before.metadata.annotations, "unasked: takedown")

    async def converge(self):
        self.note("faults stop")
        if self.succession:
            await self.succession
        if self.store.host:
            self.ask({"metadata": {"annotations": {names.PAUSED: None, names.DETACHED: None}}})
        deadline, quiet_since = now() + CALM_SECONDS, now()
        while now() < min(deadline, quiet_since + 35) and not self.violations:
            told = len(self.story)
            await asyncio.sleep(5)
            if self.unmet() or len(self.story) > told:
                quiet_since = now()
        self.require(self.violations or now() < deadline, f"no convergence: {self.unmet()}")
        if self.violations:
            raise Violation("\n".join([f"{self.violations[0]}, with seed {self.seed}", *self.story[-60:]]))
        self.machine.allowed.clear()
        self.story.clear()

    def unmet(self):
        host, machine = self.store.host, self.machine
        if host is None:
            return ""
        spec, status, annotations = host.spec, host.status, host.metadata.annotations
        deployed = status.provisioning.state == State.PROVISIONED
        url = spec.image.url if spec.image and (deployed or spec.online) else ""
        on = self.always_on or (spec.online and not (deployed and FENCE in annotations))
        checks = {
            "deletion": not host.metadata.deletion_timestamp,
            "state": status.provisioning.state == (State.PROVISIONED if url else State.AVAILABLE),
            "error": not status.error_message,
            "power": (status.powered_on, machine.on, machine.switching) == (on, on, None),
            "reboot": not (deployed and names.REBOOT in annotations),
            "medium": machine.medium == url,
            "what runs": not on or machine.runs == (url or "its disk") or machine.unanswered_restart,
        }
        return ", ".join(name for name, holds in checks.items() if not holds)
