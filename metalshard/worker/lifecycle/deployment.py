"""Putting an image on a machine, and taking it off again."""

from urllib.parse import urlsplit

from msgspec.structs import replace

from metalshard.crds import checks, names
from metalshard.crds.deployment import BootMode, CustomDeploy, DiskFormat, Image
from metalshard.crds.grant import Permit
from metalshard.crds.status import ErrorType, HostStatus, State
from metalshard.worker.faults import Denied, Standing, Unsupported
from metalshard.worker.lifecycle import agent, booting, dataimage, permits, power, secureboot
from metalshard.worker.lifecycle.digests import digest
from metalshard.worker.lifecycle.errors import LONGEST_MESSAGE, failure_event
from metalshard.worker.lifecycle.record import Deployment, Failures
from metalshard.worker.lifecycle.status import cleared, enter, provisioning, update
from metalshard.worker.lifecycle.steps import Event, Remember, Step
from metalshard.worker.lifecycle.view import View

_ISO_SCHEMES = ("http", "https", "ftp", "nfs", "cifs", "smb")
_UNCHECKED = Deployment(request="")
"""The machine is still untouched. With no record at all, another operator may have done anything to it."""


def requested(view: View) -> bool:
    return any(_request(view))


def outdated(view: View) -> bool:
    """Say whether what was deployed is no longer asked for."""
    recorded = view.status.provisioning
    deployed = _identity(recorded.image, recorded.custom_deploy)
    changed = any(before and before != now for before, now in zip(deployed, _request(view), strict=True))
    return changed or not requested(view)


def forget_other_failures(view: View) -> Step | None:
    failures = view.record.failures
    return view.remember(failures=None) if failures and failures.request != _attempt(view) else None


def seconds_until_retry(view: View) -> float | None:
    """Return how long the next attempt has to wait, or None if there will be no more."""
    failures, settings = view.record.failures, view.settings.lifecycle
    if failures is None:
        return 0.0
    if failures.count >= settings.provisioning_attempts:
        return None
    return max(0.0, settings.retry_seconds * 4.0**failures.count - view.seconds_since(failures.at))


def forget_last(view: View) -> Step | None:
    """Clear an available host's record of its last deployment, but not of one that is about to begin."""
    next_one = view.record.deployment == _UNCHECKED and view.spec.online and requested(view)
    return view.remember(in_use=False, deployment=_UNCHECKED if next_one else None, torn_down=False)


def begin(view: View) -> Step:
    event = Event("ProvisioningStarted", "Provisioning started")
    return view.remember(deployment=_UNCHECKED) or enter(view, State.PROVISIONING, event)


def end(view: View) -> Step:
    return enter(view, State.DEPROVISIONING, Event("DeprovisioningStarted", "Deprovisioning started"))


def adopt(view: View) -> Step:
    """Take the machine to be running what the spec asks for."""
    return enter(view, State.PROVISIONED, status=_as_deployed(view))


def prepare_start(view: View) -> Step | None:
    """See that a provisioned machine will boot what it was given. A BMC may have forgotten its live ISO."""
    recorded = view.status.provisioning
    url = _live_iso(recorded.image, recorded.custom_deploy) if view.state == State.PROVISIONED else ""
    return booting.aim_at_iso(view, url, persistent=True) if url else None


def provisioning_host(view: View) -> Step:
    under_way, failures = view.record.deployment, view.record.failures
    if under_way and under_way.failed and failures:
        return enter(view, State.DEPROVISIONING, failure_event(ErrorType.PROVISIONING, failures.message))
    if not requested(view) or (under_way and under_way.request not in ("", digest(_request(view)))):
        return end(view)
    if under_way is None or under_way == _UNCHECKED:
        begun = Deployment(request=digest(_request(view)), writing=under_way is None)
        return _check(view) or _drop_error(view) or Remember(replace(view.record, in_use=True, deployment=begun))
    try:
        step = _deploy(view, under_way)
    except Denied:
        raise
    except Standing as fault:
        return _fail_attempt(view, under_way, str(fault))
    event = Event("ProvisioningComplete", "Provisioning completed")
    return (
        step
        or power.drop_reboot(view)
        or view.remember(failures=None, clean=False)
        or enter(view, State.PROVISIONED, event, _as_deployed(view))
    )


def deprovisioning_host(view: View) -> Step:
    recorded, attempt = view.status.provisioning, view.record.deployment
    deployed = any(_identity(recorded.image, recorded.custom_deploy))
    # An attempt that failed on a hint, say, has changed no disk, and must not cost their data.
    used = deployed or attempt is None or attempt.writing or attempt.started
    if step := (
        permits.withdraw(view, Permit.TAKEDOWN)
        or (_tear_down(view) if used or attempt != _UNCHECKED else None)
        or (_clean(view) if used else None)
    ):
        return step
    state = State.POWERING_OFF_BEFORE_DELETE if view.deleted else State.AVAILABLE
    event = Event("DeprovisioningComplete", "Deprovisioning completed")
    status = provisioning(view.status, image=Image(), custom_deploy=None)
    return power.drop_reboot(view) or enter(view, state, event, status)


def check_request(view: View) -> None:
    """Raise what is wrong with the image, the Secrets or the hints. A deployed host asks before it is taken down."""
    host, image = view.host, view.spec.image
    problems = checks.hint_problems(host) + checks.secret_problems(host)
    if problems := problems + (checks.image_problems(host) if image and image.url else []):
        raise Standing("; ".join(problems))
    if image and image.url.lower().startswith("oci://"):
        raise Unsupported("oci:// images are not supported yet. Serve the image over HTTP or HTTPS")
    if url := _live_iso(image, view.spec.custom_deploy):
        if urlsplit(url).scheme not in _ISO_SCHEMES:
            raise Standing(f"The URL of a live ISO must start with one of {', '.join(_ISO_SCHEMES)}")
        if view.cleans:
            agent.check_cleaning(view)
    else:
        agent.check_deployment(view)


def _check(view: View) -> Step | None:
    """Raise what would make the deployment fail, while the machine is still untouched."""
    live = _live_iso(view.spec.image, view.spec.custom_deploy)
    if step := agent.request_image(view):
        return step
    check_request(view)
    secureboot.check(view)
    if live:
        booting.check_iso_boot(view)
    return agent.check_boot(view) if view.cleans or not live else None


def _drop_error(view: View) -> Step | None:
    """What the checks found has been mended, and should not show for as long as the deployment takes."""
    status = cleared(view, view.status)
    return None if status == view.status else update(view, status)


def _deploy(view: View, under_way: Deployment) -> Step | None:
    url = _live_iso(view.spec.image, view.spec.custom_deploy)

    def aim(view: View) -> Step | None:
        return booting.aim_at_iso(view, url, persistent=True) if url else agent.aim_at_disk(view)

    def prepare(view: View) -> Step | None:
        return secureboot.before_deployment(view, aim)

    if under_way.started:
        return power.switch_on(view, prepare)
    started = replace(view.record, clean=False, agent=None, deployment=replace(under_way, started=True))
    return (_clean(view) if url else agent.deploy(view, under_way)) or booting.boot_anew(
        view, prepare, started, surely=True
    )


def _fail_attempt(view: View, under_way: Deployment, cause: str) -> Step:
    earlier, allowed = view.record.failures, view.settings.lifecycle.provisioning_attempts
    count = 1 + (earlier.count if earlier else 0)
    ending = ", the last. Change or remove the image to try again" if count >= allowed else ""
    message = f"{cause[:LONGEST_MESSAGE].rstrip('.')}. That was attempt {count} of {allowed}{ending}"
    failures = Failures(request=_attempt(view), count=count, at=view.clock, message=message)
    return Remember(replace(view.record, failures=failures, deployment=replace(under_way, failed=True)))


def _tear_down(view: View) -> Step | None:
    if view.record.torn_down:
        return None
    image, stays_on = view.status.provisioning.image, view.spec.disable_power_off
    # Off first: an OS that runs from the ISO must not have it pulled away.
    step = (
        (None if stays_on else power.switch_off(view, hard=True))
        or booting.withdraw_iso(view, image.url if image else "")
        or dataimage.dismiss(view)
        or secureboot.end(view, wanted_again=requested(view) and view.spec.boot_mode is BootMode.UEFI_SECURE_BOOT)
    )
    done = replace(view.record, torn_down=True, clean=False, agent=None)
    return step or (booting.restart_surely(view, done) if stays_on and view.status.powered_on else Remember(done))


def _clean(view: View) -> Step | None:
    if not view.cleans:
        return agent.dismiss(view) if view.state == State.DEPROVISIONING else None
    to_write = requested(view) and not view.deleted and not _live_iso(view.spec.image, view.spec.custom_deploy)
    return None if view.record.clean else agent.clean(view, to_write=to_write)


def _as_deployed(view: View) -> HostStatus:
    return provisioning(view.status, image=view.spec.image, custom_deploy=view.spec.custom_deploy)


def _live_iso(image: Image | None, custom: CustomDeploy | None) -> str:
    url, method = _identity(image, custom)
    return url if image and image.format is DiskFormat.LIVE_ISO and not method else ""


def _identity(image: Image | None, custom: CustomDeploy | None) -> tuple[str, str]:
    return (image.url if image else "", custom.method if custom else "")


def _request(view: View) -> tuple[str, str]:
    return _identity(view.spec.image, view.spec.custom_deploy)


def _attempt(view: View) -> str:
    """Name the request with its whole image, disks and boot mode, since a correction deserves new attempts."""
    parts = (view.spec.image, view.spec.root_device_hints, view.annotations.get(names.SPARE_DISKS))
    layout = [each for each in (view.spec.raid, view.spec.boot_mode) if each]
    return digest((_request(view), (*parts, *layout)))
