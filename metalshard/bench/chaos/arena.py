"""Everything that a run needs: a control plane, pods behind relays, machines, and watches that gather evidence.

The machines and relays share this process and its clock, so the evidence needs no reconciling of times.
"""

import asyncio
import contextlib
import random
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path

from yarl import URL

from metalshard.bench import manifests
from metalshard.bench.agent.site import Site
from metalshard.bench.api import path
from metalshard.bench.chaos.audit import Evidence, Generation, Moment
from metalshard.bench.chaos.pod import LEADER, Pod
from metalshard.bench.chaos.relay import LOOPBACK, Relay, overloaded_server
from metalshard.bench.chaos.tokens import Tokens
from metalshard.bench.controlplane import ControlPlane
from metalshard.bench.errors import LabError
from metalshard.bench.process import free_port
from metalshard.bench.sim.fleet import Fleet
from metalshard.crds.buckets import BUCKETS
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key
from metalshard.kube import assignment, documents, leases
from metalshard.kube.assignment import Assignment
from metalshard.kube.config import connect
from metalshard.kube.informer import Informer
from metalshard.kube.objects import ConfigMap
from metalshard.kube.resources import CONFIG_MAPS, HOSTS, LEASES

NAMESPACE = "default"
SECRET = "shared-bmc"
PATIENCE_SECONDS = 300


async def until(check: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not check():
        if time.monotonic() > deadline:
            raise LabError(f"gave up waiting for {what} after {PATIENCE_SECONDS} s")
        await asyncio.sleep(0.05)


class Arena:
    """Use `async with Arena(...).open()`. It starts with no pods and no machines."""

    def __init__(self, logs: Path, flags: Sequence[object], binaries: Path | None, *, agent: bool) -> None:
        self.evidence = Evidence()
        self.pods: list[Pod] = []
        self.former_pods: list[Pod] = []
        self.assignment = Assignment(epoch="")
        self.news: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        """By host. Set at each change to it, or to its machine's power."""
        self._logs, self._flags, self._binaries, self._agent = logs, list(flags), binaries, agent

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator["Arena"]:
        async with contextlib.AsyncExitStack() as stack:
            self.plane = plane = stack.enter_context(ControlPlane(binaries=self._binaries))
            self.api_port = URL(plane.url).port or 0
            self.tokens = Tokens(plane, NAMESPACE, plane.folder / "token")
            self.fleet = await stack.enter_async_context(Fleet(keep_requests=False))
            self.overloaded_port = await stack.enter_async_context(overloaded_server(plane.authority))
            self.client = client = await stack.enter_async_context(connect(plane.kubeconfig))
            (ca_file := plane.folder / "bmc-ca.crt").write_text(self.fleet.ca_pem)
            self._flags += ["--namespaces", NAMESPACE, "--bmc-ca-file", ca_file, "--no-takedown-budget"]
            plane.api.create(path("secrets", NAMESPACE), manifests.secret(SECRET))
            if self._agent:
                site, service = stack.enter_context(Site(plane.folder)), Relay(self._any_gateway)
                self.disk_image = site.image()
                self._flags += [flag for flag in site.flags() if flag.startswith("--agent-")]
                self._flags += ["--gateway-url", f"https://{LOOPBACK}:{await service.listen()}"]
                stack.callback(service.close)
            self._hosts = Informer(client, HOSTS, [NAMESPACE], self._on_host)
            self._leases = Informer(client, LEASES, [NAMESPACE], lambda *_: None, leases.EVERYONE)
            state = Informer(client, CONFIG_MAPS, [NAMESPACE], self._on_state, documents.SELECTOR)
            for informer in (self._hosts, self._leases, state):
                stack.callback(asyncio.create_task(informer.run()).cancel)
            stack.callback(self._kill_pods)
            yield self

    def host(self, name: str) -> BareMetalHost | None:
        return self._hosts.items.get(Key(NAMESPACE, name))

    def leading_pod(self) -> Pod | None:
        lease = self._leases.items.get(Key(NAMESPACE, leases.ELECTION))
        for pod in self.pods:
            if lease and (life := pod.processes().get(LEADER)) and life.holder == lease.spec.holder_identity:
                return pod
        return None

    async def start_pod(self, *, relayed: bool = True) -> Pod:
        relay, gateway_port = Relay(lambda: self.api_port), free_port()
        port, name = await relay.listen(), f"pod-{len(self.pods) + len(self.former_pods)}"
        server = f"https://{LOOPBACK}:{port if relayed else self.api_port}"
        kubeconfig = self.tokens.write_kubeconfig(self.plane.folder / name, server)
        flags = [*self._flags, "--gateway-address", f"{LOOPBACK}:{gateway_port}"]
        (log := self._logs / f"{name}.log").write_bytes(b"")
        self.pods.append(pod := Pod(kubeconfig, log, flags, relay, gateway_port))
        await until(pod.has_joined, f"{name} to join")
        pod.serving = True
        return pod

    async def end_pod(self, pod: Pod, *, kill: bool = False) -> None:
        self.pods.remove(pod)
        self.former_pods.append(pod)
        await asyncio.to_thread(pod.kill if kill else pod.stop)
        pod.relay.close()

    async def balanced(self) -> None:
        """Wait until the workers of the serving pods, and no others, have equal shares."""

        def check() -> bool:
            held = [
                life.leases[-1] if life.leases else "" for pod in self.pods if pod.serving for life in pod.workers()
            ]
            sizes = [len(self.assignment.owned_by(lease)) for lease in held]
            return sum(sizes) == BUCKETS and max(sizes) - min(sizes) <= 1

        await until(check, "the buckets to be shared out")

    def _any_gateway(self) -> int:
        return random.choice([pod.gateway_port for pod in self.pods if pod.serving] or [0])

    def _kill_pods(self) -> None:
        for pod in self.pods:
            pod.kill()
            pod.relay.close()

    def _on_host(self, key: Key, old: BareMetalHost | None, new: BareMetalHost | None) -> None:
        if old and new and old.metadata.uid == new.metadata.uid and old.status.powered_on > new.status.powered_on:
            self.evidence.reported_off.append(Moment(key.name, time.time()))
        self.news[key.name].set()

    def _on_state(self, key: Key, _: ConfigMap | None, new: ConfigMap | None) -> None:
        if key.name == assignment.NAME and (seen := documents.read(new, Assignment)):
            self.assignment = seen
            holders = {each: name for name, share in seen.shares.items() for each in share.owned + share.draining}
            self.evidence.generations.append(Generation(time.time(), seen.generation, holders))
