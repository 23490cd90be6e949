"""What a user does to a host's firmware objects, and sees of them."""

from tests.support import path

SETTINGS, COMPONENTS, POLICIES = "hostfirmwaresettings", "hostfirmwarecomponents", "hostupdatepolicies"
KINDS = {SETTINGS: "HostFirmwareSettings", COMPONENTS: "HostFirmwareComponents", POLICIES: "HostUpdatePolicy"}
QUICK_FIRMWARE = ("--firmware-settle-seconds", "0.5", "--firmware-apply-seconds", "5")


def create(site, plural, name, **spec):
    body = {"apiVersion": "metal3.io/v1alpha1", "kind": KINDS[plural], "metadata": {"name": name}, "spec": spec}
    site.api.create(path(plural, site.namespace), body)


def status(host, plural):
    return (host.api.find(host.companion(plural)) or {}).get("status", {})


def filled(host):
    return host.until(lambda: status(host, SETTINGS)["conditions"] and status(host, COMPONENTS)["conditions"])


def ask_settings(host, **settings):
    filled(host).api.patch(host.companion(SETTINGS), {"spec": {"settings": settings}})
    return host


def image(name):
    return f"http://images.example/{name}.bin"


def ask_updates(host, images):
    updates = [{"component": component, "url": image(name)} for component, name in images.items()]
    filled(host).api.patch(host.companion(COMPONENTS), {"spec": {"updates": updates}})
    return updates


def judged(host, plural, *, changed, valid=True):
    """Wait for this verdict on the present spec, and return the message of `Valid`."""

    def conditions():
        item = host.api.find(host.companion(plural)) or {}
        current = item["metadata"]["generation"]
        return {each["type"]: each for each in item["status"]["conditions"] if each["observedGeneration"] == current}

    wanted = {"ChangeDetected": str(changed), "Valid": str(valid)}
    host.until(lambda: {name: each["status"] for name, each in conditions().items()} == wanted)
    return conditions()["Valid"]["message"]


def versions(host):
    return {each["component"]: each["currentVersion"] for each in status(host, COMPONENTS)["components"]}


def flashes(machine):
    return [write.body["ImageURI"] for write in machine.writes if write.operation == "UpdateService.SimpleUpdate"]


def media(machine):
    return [boot.medium for boot in machine.boots]
