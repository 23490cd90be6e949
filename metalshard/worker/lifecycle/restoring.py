"""Hosts that arrive with a past: moved from another cluster, or restored from a backup."""

from msgspec.structs import replace

from metalshard.crds import names
from metalshard.crds.annotations import parse_status
from metalshard.crds.hardware import HardwareData
from metalshard.crds.status import Credentials, State
from metalshard.worker.faults import Standing
from metalshard.worker.lifecycle import deployment
from metalshard.worker.lifecycle.states import DEPLOYED
from metalshard.worker.lifecycle.status import enter, provisioning, stamp, update
from metalshard.worker.lifecycle.steps import Edit, Step
from metalshard.worker.lifecycle.view import View


def restore_status(view: View) -> Step | None:
    """Take the status from its annotation. Until that is done, nothing else may be."""
    if names.STATUS not in view.annotations:
        return None
    if view.status.last_updated or not view.annotations[names.STATUS]:
        return Edit(remove_annotations=(names.STATUS,))
    try:
        status = parse_status(view.annotations[names.STATUS])
    except ValueError as error:
        raise Standing(f"{error}. Correct or remove {names.STATUS}") from None
    data = view.companion(HardwareData)
    # Anyone can write the annotation, so it is no proof of a login.
    status = replace(
        provisioning(status, id=""),
        good_credentials=Credentials(),
        tried_credentials=Credentials(),
        hardware=(data and data.spec.hardware) or status.hardware,
        error_count=0,
        last_updated=stamp(view),
    )
    return update(view, status)


def note_use(view: View) -> Step | None:
    """Mark a deployed host where a backup without status will keep the mark, whoever deployed it."""
    if view.state not in DEPLOYED or not view.record_readable:
        return None
    return view.remember(in_use=True, clean=False, failures=None)


def resolve_lost_status(view: View) -> Step | None:
    """Hold a registering host that was in use before, until the user has chosen."""
    if not view.record.in_use:
        return None
    match view.annotations.get(names.RESTORE):
        case "reinstall":
            return Edit(remove_annotations=(names.RESTORE,), record=replace(view.record, in_use=False))
        case "adopt" if view.spec.externally_provisioned:
            return enter(view, State.EXTERNALLY_PROVISIONED)
        case "adopt" if deployment.requested(view):
            return deployment.adopt(view)
        case "adopt":
            raise Standing("There is nothing to adopt. Set spec.externallyProvisioned, or the image that the host runs")
    raise Standing(
        "This host was in use and has lost its status, so its machine is left alone. Annotate it with "
        f"{names.RESTORE}=adopt to keep what it runs, or {names.RESTORE}=reinstall to treat it as new"
    )


def drop_spent_choice(view: View) -> Step | None:
    """A choice left on the host would go into the next backup, and answer before the user was asked."""
    spent = names.RESTORE in view.annotations and view.state != State.REGISTERING
    return Edit(remove_annotations=(names.RESTORE,)) if spent else None
