"""Asking the leader for a turn at something that is limited across the fleet."""

from msgspec.structs import replace

from metalshard.crds.grant import Permit, Request
from metalshard.crds.status import OperationalStatus
from metalshard.worker.lifecycle.status import cleared, rest
from metalshard.worker.lifecycle.steps import Step, Wait
from metalshard.worker.lifecycle.view import View


def obtain(view: View, permit: Permit) -> Step | None:
    """Return None once the permit is granted. Withdraw the request when it has served."""
    request, grant = view.record.request, view.grant
    if request is None or request.permit is not permit:
        return view.remember(request=Request(permit, f"{view.now:%Y%m%d%H%M%S%f}"))
    if grant and grant.permitted == request.id:
        return None
    if not grant or not grant.withheld:
        return Wait(f"the leader to permit a {permit}")
    delayed = replace(
        cleared(view, view.status), operational_status=OperationalStatus.DELAYED, error_message=grant.withheld
    )
    return rest(view, Wait(grant.withheld), delayed)


def withdraw(view: View, permit: Permit) -> Step | None:
    request = view.record.request
    return view.remember(request=None) if request and request.permit is permit else None


def clear_for_takedown(view: View) -> Step | None:
    """Return None once a deployed host may be taken down. Until then, reverting the edit keeps it as it is."""
    if view.frozen:
        return Wait("the fleet to be thawed")
    return obtain(view, Permit.TAKEDOWN) if view.settings.fleet.takedown_budget else None
