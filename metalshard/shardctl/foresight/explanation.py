"""One host's present and future, in words."""

import math
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import click
import msgspec

from metalshard.crds import names
from metalshard.crds.buckets import bucket_of
from metalshard.crds.host import BareMetalHost
from metalshard.crds.meta import Key
from metalshard.crds.status import ErrorType, OperationalStatus, State
from metalshard.kube.client import Client
from metalshard.kube.resources import HOSTS
from metalshard.shardctl import installation
from metalshard.shardctl.foresight import verdicts
from metalshard.shardctl.foresight.outlook import IMPACTS, Action, Outlook, actions_of
from metalshard.shardctl.foresight.snapshot import Snapshot
from metalshard.shardctl.output import duration, table
from metalshard.worker.forecast import Forecast
from metalshard.worker.lifecycle import deployment
from metalshard.worker.lifecycle.record import read_record
from metalshard.worker.lifecycle.steady import SETTLED
from metalshard.worker.lifecycle.view import View

_REMEDIES = {
    ErrorType.REGISTRATION: "Correct spec.bmc or its Secret. `shardctl probe` tries an address and a login",
    ErrorType.PROVISIONED_REGISTRATION: "Correct the BMC Secret. The machine keeps running meanwhile",
    ErrorType.INSPECTION: "Remove the cause, or choose another spec.inspectionMode",
    ErrorType.PREPARATION: "Correct or remove the RAID, BIOS or firmware request",
    ErrorType.PROVISIONING: "Remove the cause, or change or remove spec.image",
    ErrorType.POWER_MANAGEMENT: "Check the BMC with `shardctl probe`, and the machine's console",
    ErrorType.SERVICING: "Correct or remove the BIOS or firmware request",
}


class Explanation(msgspec.Struct, kw_only=True, rename="camel"):
    host: str
    state: str
    powered_on: bool
    bucket: int
    worker: str
    consumer: str
    waiting_for: str
    error_type: str
    error: str
    error_count: int
    next_retry: str
    impact: str
    actions: list[Action]
    next_states: list[str]
    next_error: str
    advice: list[str]
    basis: list[str]


async def make(client: Client, outlook: Outlook, key: Key) -> Explanation:
    host = await client.get(HOSTS, key)
    if host is None:
        raise click.ClickException(f"There is no host {key.name} in the namespace {key.namespace}")
    cluster, managed = Snapshot(client), outlook.settings.namespaces
    await cluster.load_one(key)
    refusals = {}
    if verdicts.claimant_of(host).verdict is None:
        refusals = verdicts.refusals(await verdicts.listed(client, [key.namespace]))
    (result,) = await outlook.of([host], cluster, refusals)

    status, consumer, bucket = host.status, host.spec.consumer_ref, bucket_of(key, host.address)
    ours = not managed or key.namespace in managed
    owner = outlook.found.owner_of(bucket) if outlook.found and ours else None
    worker = owner.spec.holder_identity if owner and not installation.is_silent(owner) else ""
    if outlook.found is None:
        worker = "unknown"
    return Explanation(
        host=str(key),
        state=status.provisioning.state,
        powered_on=status.powered_on,
        bucket=bucket,
        worker=worker,
        consumer=f"{consumer.kind} {consumer.namespace}/{consumer.name}" if consumer else "",
        waiting_for=_waiting_for(host, result) if worker else "a worker to take it on",
        error_type=status.error_type or "",
        error=status.error_message if status.error_type else "",
        error_count=status.error_count,
        next_retry=_next_retry(host, result, outlook) if status.error_type and worker else "",
        impact=IMPACTS[result.impact],
        actions=actions_of(result),
        next_states=result.states,
        next_error=result.error,
        advice=list(_advice(host, result, outlook, tended=bool(worker))),
        basis=outlook.basis() + result.assumptions,
    )


def _waiting_for(host: BareMetalHost, result: Forecast) -> str:
    wait, record = result.waiting, read_record(host.metadata)
    if wait and wait is not SETTLED and not wait.failing:
        return wait.reason
    if record and record.agent and record.agent.job:
        return f"the agent to finish its job ({record.agent.job.purpose})"
    if host.status.error_type or (wait and wait.failing):
        return "the cause of its error to go"
    return wait.reason if wait else "nothing: its next step is due"


def _next_retry(host: BareMetalHost, result: Forecast, outlook: Outlook) -> str:
    wait, record, settings = result.waiting, read_record(host.metadata), outlook.settings
    seconds = wait.seconds if wait and not wait.failing else None
    if record and record.failures and host.status.provisioning.state == State.AVAILABLE:
        now, frozen = datetime.now(UTC), outlook.found.freeze.seconds(time.time()) if outlook.found else 0
        view = View(host=host, record=record, settings=settings, now=now, clock=now - timedelta(seconds=frozen))
        pause = deployment.seconds_until_retry(view)
        seconds = math.inf if pause is None else pause
    if seconds is None:
        return f"within {duration(settings.lifecycle.poll_seconds)}, unless the error names a longer pause"
    return "none until the host is changed" if seconds == math.inf else f"in {duration(seconds)}"


def _advice(host: BareMetalHost, result: Forecast, outlook: Outlook, *, tended: bool) -> Iterator[str]:
    key, status, annotations = host.metadata.key, host.status, host.metadata.annotations
    target = f"-n {key.namespace} bmh {key.name}"
    if outlook.found is None:
        yield f"{installation.NOT_FOUND}, so check that one is running"
    if not tended:
        yield "No live worker has this host. `shardctl status` shows the workers"
    if outlook.found and outlook.found.freeze.frozen:
        yield "End the freeze: shardctl thaw"
    for annotation in annotations:
        if annotation in (names.PAUSED, names.DETACHED) or annotation.startswith(f"{names.REBOOT}/"):
            yield f"Let it go on: kubectl annotate {target} {annotation}-"
    if status.error_type:
        yield _REMEDIES[status.error_type]
        yield f"See its history: kubectl describe {target}"
    if status.operational_status is OperationalStatus.DELAYED:
        yield "Wait for its turn, revert the edit that led here, or raise the operator's limit"
    if result.effects and names.PAUSED not in annotations:
        yield f"Hold it as it is: kubectl annotate {target} {names.PAUSED}="
    elif result.ending is SETTLED and not status.error_type and status.provisioning.state == State.AVAILABLE:
        yield "Provision it: set spec.image and spec.online"


def as_text(it: Explanation) -> str:
    future = [f"{each.action} ({each.state})" for each in it.actions]
    future += [f"it becomes {state}" for state in it.next_states[-1:]]
    future += [f"it fails: {it.next_error}"] if it.next_error and it.next_error != it.error else []
    fields = {
        "Host": [it.host],
        "State": [f"{it.state or 'new'}, powered {'on' if it.powered_on else 'off'}"],
        "Worker": [f"{it.worker or 'none'} (bucket {it.bucket})"],
        "Used by": [it.consumer],
        "Waiting for": [it.waiting_for],
        "Error": [it.error and f"{it.error_type} (count {it.error_count}): {it.error}"],
        "Next retry": [it.next_retry],
        "Once mended" if it.error and not it.next_error else "Next": future or ["nothing"],
        "You can": it.advice,
        "Basis": it.basis,
    }
    return table(
        (),
        [
            ("" if index else f"{name}:", line)
            for name, lines in fields.items()
            for index, line in enumerate(lines)
            if line
        ],
    )
