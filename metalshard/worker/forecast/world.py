"""The world as a rehearsal sees it: what was really read, with the pretended actions laid over it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

import msgspec

from metalshard.crds.hardware import Hardware
from metalshard.crds.images import PreprovisioningImage
from metalshard.crds.meta import Object, ObjectMeta
from metalshard.crds.status import REGISTRATION_ERRORS
from metalshard.crds.subscription import BMCEventSubscription
from metalshard.kube.errors import Forbidden, Invalid, Malformed
from metalshard.worker.agent import images
from metalshard.worker.agent.values import ConfigDrive
from metalshard.worker.context import Context
from metalshard.worker.faults import Fault, Standing, Unsupported
from metalshard.worker.forecast import agent, firmware
from metalshard.worker.lifecycle import operations as op
from metalshard.worker.lifecycle.agent import operations as agent_op
from metalshard.worker.lifecycle.companion_steps import SetSubscriptionFinalizers
from metalshard.worker.lifecycle.firmware import operations as firmware_op
from metalshard.worker.lifecycle.record import Record
from metalshard.worker.lifecycle.steps import Action, Impact, Query
from metalshard.worker.lifecycle.subscriptions import ReadDestinations
from metalshard.worker.machine import Power, Reset, SecureBoot, Slot, System
from metalshard.worker.performers import answer

_POWER_AFTER = {Reset.SOFT_OFF: Power.OFF, Reset.HARD_OFF: Power.OFF}
_SETTLED = {Power.POWERING_ON: Power.ON, Power.POWERING_OFF: Power.OFF}


class World:
    def __init__(
        self,
        context: Context,
        companions: Mapping[type, Object],
        subscriptions: tuple[BMCEventSubscription, ...],
        *,
        offline: bool,
    ) -> None:
        self.companions = dict(companions)
        self.subscriptions = subscriptions
        self.assumptions: list[str] = []
        self.guessed = False
        """Whether an answer was made up with nothing to go by, so that an error which follows may be our own."""
        self._context = context
        self._offline = offline
        self._known: dict[Query[Any], object] = {}
        self._agent = agent.StandIn(context.host)
        self._firmware = firmware.StandIn(context.host, self.companions, self._ask_once)
        self._login_failed = context.host.status.error_type in REGISTRATION_ERRORS

    async def begin(self) -> None:
        with suppress(Fault):  # Then the worker can give no verdict either.
            await self._firmware.judge_edits()

    async def read(self, query: Query[object], record: Record) -> object:
        """Return the answer, or the fault that the query met."""
        try:
            if isinstance(query, agent.AgentQuery):
                self.guessed |= isinstance(query, agent_op.ReadAgentInventory | agent_op.ReadDeploySteps)
                return self._agent.answer(query, self._context.host, record)
            if isinstance(query, firmware.FirmwareQuery):
                return await self._firmware.answer(query)
            return await self._ask_once(query)
        except Fault as fault:
            return fault

    async def pretend(self, action: Action) -> None:
        match action:
            case op.SetPower(reset):
                self._set_power(_POWER_AFTER.get(reset, Power.ON))
            case op.InsertMedia(slot, url):
                self._set_slot(Slot(slot, url))
            case op.EjectMedia(slot):
                self._set_slot(Slot(slot))
            case op.SetSecureBoot(enabled):
                self._known[op.ReadSecureBoot()] = SecureBoot(True, enabled)
            case op.SetBoot():
                pass
            case SetSubscriptionFinalizers(name, _, finalizers):
                self.subscriptions = tuple(
                    _with_finalizers(each, finalizers) if each.metadata.name == name else each
                    for each in self.subscriptions
                )
            case agent_op.Give(order=order):
                self._agent.give(order)
            case agent_op.RequestImage(spec, labels):
                self._set_image(spec=spec, metadata=ObjectMeta(labels=labels))
            case agent_op.AnswerImage(new=status):
                self._set_image(status=status)
            case firmware_op.StageSettings() | firmware_op.SendUpdate() | firmware_op.Publication():
                with suppress(Fault):
                    await self._firmware.pretend(action)
            case _:
                self.guessed |= action.impact is not Impact.OBJECTS

    def move_on(self, record: Record) -> bool:
        """Let the machine and its agent finish what they have begun. Say whether there was anything."""
        system = self._known.get(op.ReadSystem())
        if isinstance(system, System):
            power = _POWER_AFTER.get(record.power.reset, Power.ON) if record.power else _SETTLED.get(system.power)
            if power and power is not system.power:
                self._set_power(power)
                return True
        return self._agent.move_on(record)

    async def _ask_once(self, query: Query[object]) -> object:
        if query not in self._known:
            try:
                self._known[query] = await self._ask(query)
            except Fault as fault:
                self._known[query] = fault
        if isinstance(known := self._known[query], Fault):
            raise known
        return known

    async def _ask(self, query: Query[object]) -> object:
        if isinstance(query, agent_op.CheckImage):
            return images.as_given(query.image)  # The operator's network is not ours.
        if isinstance(query, op.ReadInventory):
            return self._assume(query)  # It takes long, and changes no decision.
        if query.about_machine and self._login_failed and not self._offline:
            self._go_offline("it has a registration error, and another login could lock the account")
        if query.about_machine and self._offline:
            return self._assume(query)
        try:
            return await answer(query, self._context)
        except (Invalid, Malformed) as error:
            raise Standing(str(error)) from None
        except Forbidden:
            if query.about_machine or isinstance(query, op.ReadCredentials):
                self._go_offline("you may not read its Secret")
        except Unsupported:
            raise
        except Fault as fault:
            if not query.about_machine:
                raise
            # The operator may get through where we do not.
            self._go_offline(str(fault))
        return self._assume(query)

    def _go_offline(self, why: str) -> None:
        if not self._offline:
            self._offline = True
            self.assumptions.append(f"The machine is taken to be as the host's status says: {why}")

    def _assume(self, query: Query[object]) -> object:
        status = self._context.host.status
        match query:
            case op.ReadCredentials():
                return (status.good_credentials.credentials_version or "unread",)
            case op.ReadSystem():
                # A machine that nobody has seen yet may well be running something.
                off = status.provisioning.id and not status.powered_on
                return System(Power.OFF if off else Power.ON, fingerprint=status.provisioning.id or "unread")
            case op.ReadInventory():
                return status.hardware or Hardware()
            case op.ReadSlots():
                return (Slot("the virtual CD", status.provisioning.image.url if status.provisioning.image else ""),)
            case op.ReadSecureBoot():
                return SecureBoot(supported=True)
            case ReadDestinations() if not any(each.status.subscription_id for each in self.subscriptions):
                return ()
            case op.IsCrdBeingDeleted():
                return False
            case agent_op.ReadConfigDrive():
                return ConfigDrive(b"", {}, None)
        self.guessed = True
        if isinstance(query, firmware_op.ReadBios | firmware_op.ReadInstalled):
            return self._firmware.as_recorded(query)
        raise Unsupported("it depends on what has not been read")

    def _set_power(self, power: Power) -> None:
        self._known[op.ReadSystem()] = replace(cast("System", self._known[op.ReadSystem()]), power=power)
        if power is Power.ON:
            self._firmware.start()

    def _set_slot(self, new: Slot) -> None:
        slots = cast("tuple[Slot, ...]", self._known[op.ReadSlots()])
        self._known[op.ReadSlots()] = tuple(new if slot.path == new.path else slot for slot in slots)

    def _set_image(self, **parts: object) -> None:
        image = self.companions.get(PreprovisioningImage, PreprovisioningImage())
        self.companions[PreprovisioningImage] = msgspec.structs.replace(image, **parts)


def _with_finalizers(item: BMCEventSubscription, finalizers: tuple[str, ...]) -> BMCEventSubscription:
    return msgspec.structs.replace(item, metadata=msgspec.structs.replace(item.metadata, finalizers=finalizers))
