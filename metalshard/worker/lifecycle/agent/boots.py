"""Getting a running agent, and getting rid of one. An agent that is already there is used again."""

import re
from dataclasses import dataclass
from datetime import timedelta

from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.address import BootMethod, parse_address
from metalshard.crds.deployment import BootMode
from metalshard.crds.status import State
from metalshard.worker.agent.values import AgentRecord, Contact, Endpoint, Outcome, Source
from metalshard.worker.faults import Fault, Passing, Standing, Unsupported
from metalshard.worker.lifecycle import annotations, booting, power, secureboot
from metalshard.worker.lifecycle.agent import preprovisioning
from metalshard.worker.lifecycle.agent.operations import Derive, Derived, ReadOutcomes
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.operations import ReadSystem
from metalshard.worker.lifecycle.status import OPERATIONS
from metalshard.worker.lifecycle.steps import Edit, Remember, Step, Wait
from metalshard.worker.lifecycle.view import View
from metalshard.worker.machine import BootTarget, Power, Reset

SILENCE_SECONDS = 300
"""How long an agent at work may be out of reach, unless the boot timeout is shorter."""


@dataclass(frozen=True, slots=True)
class Agent:
    """An agent that has answered in this pass."""

    record: AgentRecord
    contact: Contact
    endpoint: Endpoint
    outcomes: tuple[Outcome, ...]


def occasion(view: View) -> str:
    """Name this stay in the host's state."""
    interval = getattr(view.status.operation_history, OPERATIONS.get(view.state, ""), None)
    return f"{view.state} {interval.start.timestamp():.0f}" if interval and interval.start else view.state


def check(view: View) -> Source | Step:
    """Raise, while the machine is untouched, whatever would keep it from booting the agent."""
    source = preprovisioning.choose(view)
    if not isinstance(source, Source) or _by_network(view):
        return source
    booting.check_iso_boot(view)
    image = view.settings.agent.image(preprovisioning.architecture(view))
    flag, loader = ("--agent-bios-loader", image.bios_loader) if _legacy(view) else ("--agent-esp", image.esp)
    if source is not Source.ISO and not loader:
        raise Unsupported(f"The agent's ISO needs {flag} to boot a host of this architecture and boot mode")
    return source


def running(view: View) -> Agent | Step:
    """Return the agent, or the next step towards it. Raise `Standing` if this boot has failed."""
    record = view.record.agent
    if record is None:
        return _new_boot(view)
    inherited = record.occasion != occasion(view)
    # Inspection wants what an agent hears as it starts.
    if inherited and (view.state == State.INSPECTING or record.legacy != _legacy(view)):
        return _forget(view)
    contact = _derive(view, record).contact
    reboot = annotations.reboots(view.annotations).requests.get(names.REBOOT)
    if reboot and reboot.force and record.job is None:
        return Edit(remove_annotations=(names.REBOOT,), record=replace(view.record, agent=None))
    if not contact.url:
        return _await_call(view, record)
    if view.read(ReadSystem()).power is Power.OFF:
        if record.job:
            raise Standing("The machine was switched off while the agent was at work")
        return _forget(view)
    if view.frozen:
        return Wait("the fleet to be thawed")
    try:
        agent = _reach(view, record)
    except Passing as fault:
        # Timed apart from the host's other faults, so that an outage of its BMC does not count.
        if record.silent_since is None:
            return Remember(replace(view.record, agent=replace(record, silent_since=view.clock)))
        silence = view.seconds_since(record.silent_since)
        if (
            inherited
            and record.job is None
            and max(silence, view.failing_for) >= view.settings.lifecycle.patience_seconds
        ):
            return _forget(view)
        if silence >= min(SILENCE_SECONDS, view.settings.agent.agent_boot_timeout):
            raise Standing(str(fault)) from None
        raise
    return view.remember(agent=replace(record, silent_since=None)) or agent


def dismiss(view: View) -> Step | None:
    """Stop the agent, take its media away and end its token. Off first, since it may run from that media."""
    record = view.record.agent
    if record is None:
        return None
    stop = record.started and not view.spec.disable_power_off and not _may_run_something_else(view, record)
    # Whatever runs on an available host that is to be off is shut down, before it loses its medium.
    to_be_off = view.state == State.AVAILABLE and not (view.spec.online or view.spec.externally_provisioned)
    reboots = annotations.reboots(view.annotations).requests.values()
    step = None
    if stop or (to_be_off and not view.spec.disable_power_off):
        step = power.switch_off(view, hard=stop or any(each.force and each.mode == "hard" for each in reboots))
    return step or eject(view) or booting.aim(view, BootTarget.NONE) or _forget(view)


def eject(view: View) -> Step | None:
    return None if _by_network(view) else booting.eject_iso(view)


def _new_boot(view: View) -> Step:
    source = check(view)
    if not isinstance(source, Source):
        return source
    record = AgentRecord(
        boot=digest((view.host.metadata.resource_version, view.now)),
        at=view.clock,
        expires=view.now + timedelta(seconds=view.settings.agent.agent_boot_timeout),
        occasion=occasion(view),
        architecture=preprovisioning.architecture(view),
        legacy=_legacy(view),
        source=source,
        network=_by_network(view),
        inspect=view.state == State.INSPECTING,
        started=view.read(ReadSystem()).power is Power.OFF and view.record.power is None,
    )
    return Remember(replace(view.record, agent=record, clean=view.record.clean and not record.inspect))


def _await_call(view: View, record: AgentRecord) -> Step:
    def prepare(view: View) -> Step | None:
        return secureboot.drop(view) or aim(view)

    def aim(view: View) -> Step | None:
        if record.network:
            return booting.aim(view, BootTarget.NETWORK)
        if record.source is Source.ISO:
            return booting.aim_at_iso(view, preprovisioning.ready_made_url(view))
        try:
            return booting.aim_at_iso(view, _derive(view, record).iso_url)
        except Fault as fault:
            # A BMC's refusal may quote the URL, which leads to the token.
            message = re.sub(r"/media/\S*", "/media/...", str(fault))
            raise type(fault)(message, retry_after=fault.retry_after) from None

    allowed = view.settings.agent.agent_boot_timeout
    if view.now > record.expires:
        booted = record.started and view.read(ReadSystem()).power is Power.ON
        # After a freeze or a fault of the BMC, the media has expired without the machine having had its time.
        if booted and view.seconds_since(record.at) >= allowed:
            raise Standing(
                f"The agent has not called within {allowed:.0f} s. "
                f"Check the machine's console, and that it and its BMC can reach {view.settings.agent.gateway_url}"
            )
        return _forget(view)
    if not record.started:
        return booting.boot_anew(view, prepare, replace(view.record, agent=replace(record, started=True)), surely=True)
    # The gateway's annotation wakes the host.
    pause = min((record.expires - view.now).total_seconds() + 0.1, view.settings.lifecycle.poll_seconds)
    return power.switch_on(view, prepare) or Wait("the agent to call", pause)


def _reach(view: View, record: AgentRecord) -> Agent:
    derived = _derive(view, record)
    endpoint = Endpoint(derived.contact.url, derived.contact.fingerprint, derived.token)
    return Agent(record, derived.contact, endpoint, view.read(ReadOutcomes(endpoint)))


def _may_run_something_else(view: View, record: AgentRecord) -> bool:
    """A host left available or failing may have been installed by other means, and must then keep running."""
    started_or_cut = view.record.power and view.record.power.reset is not Reset.SOFT_OFF
    if started_or_cut or not (view.state == State.AVAILABLE or view.spec.externally_provisioned):
        return False
    if (
        not view.settings.agent.enabled
        or view.read(ReadSystem()).power is not Power.ON
        or not _derive(view, record).contact.url
    ):
        return True
    try:
        _reach(view, record)
    except Fault:
        return True
    return False


def _derive(view: View, record: AgentRecord) -> Derived:
    return view.read(Derive(record.boot, view.annotations.get(names.AGENT, "")))


def _forget(view: View) -> Step:
    return Remember(replace(view.record, agent=None))


def _legacy(view: View) -> bool:
    return view.status.provisioning.boot_mode is BootMode.LEGACY


def _by_network(view: View) -> bool:
    return parse_address(view.host.address).boot_method is BootMethod.IPXE
