"""Hosts and machines as the Bare Metal Operator v0.13 and Ironic leave them."""

import uuid
from datetime import UTC, datetime

from metalshard.bench.api import METAL3
from metalshard.bench.sim.machine import ENABLED, TARGET
from metalshard.crds import names
from tests.support import path

THEN = "2026-01-01T00:00:00Z"
LEASE = path("leases", "default", "baremetal-operator")
HARDWARE = {"hostname": "as-ironic-saw-it", "ramMebibytes": 1024, "cpu": {"arch": "x86_64", "count": 4}}
_UNINSPECTED = ("registering", "inspecting", "externally provisioned")


def renew_lease(api, seconds):
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
    spec = {"holderIdentity": "baremetal-operator-0", "leaseDurationSeconds": seconds, "renewTime": now}
    if api.find(LEASE):
        api.patch(LEASE, {"spec": spec})
    else:
        api.create(path("leases", "default"), {"metadata": {"name": "baremetal-operator"}, "spec": spec})


def leave(site, state, *, on=True, iso="", annotations=None, recorded=None, status=None, **spec):
    """Return a host in `state`, with its server as `.server`. `recorded` goes into `status.provisioning`."""
    server = site.server(data=True)
    machine = server.machine
    if iso:
        machine.media["CD1"] = iso
        machine.boot |= {TARGET: "Cd", ENABLED: "Continuous"}
    site.press(machine, on)
    defaults = {"online": on, "inspectionMode": None, "automatedCleaningMode": "metadata", "architecture": "x86_64"}
    metadata = {"finalizers": [names.HOST_FINALIZER], "annotations": annotations or {}}
    host = site.add(machine, metadata=metadata, **defaults | spec)
    host.server = server

    owner = {"apiVersion": METAL3, "kind": "BareMetalHost", "name": host.name, "uid": host.get()["metadata"]["uid"]}
    held = {
        "labels": {names.SECRET_LABEL: names.SECRET_LABEL_VALUE},
        "finalizers": [names.SECRET_FINALIZER],
        "ownerReferences": [owner],
    }
    secret = site.api.patch(host.secret_path, {"metadata": held})["metadata"]
    login = {
        "credentials": {"name": secret["name"], "namespace": site.namespace},
        "credentialsVersion": secret["resourceVersion"],
    }
    provisioning = {
        "state": state,
        "ID": str(uuid.uuid4()),
        "image": {"url": ""},
        "bootMode": spec.get("bootMode", "UEFI"),
        "rootDeviceHints": {"deviceName": "/dev/sda"},
    }
    base = {
        "operationalStatus": "OK",
        "errorCount": 0,
        "errorMessage": "",
        "poweredOn": on,
        "lastUpdated": THEN,
        "hardwareProfile": "unknown",
        "goodCredentials": {} if state == "registering" else login,
        "triedCredentials": login,
        "operationHistory": {
            name: {"start": THEN, "end": None if state.startswith(name) else THEN}
            for name in ("register", "inspect", "provision", "deprovision")
        },
        "provisioning": provisioning | (recorded or {}),
    }
    _companion(host, "HostFirmwareSettings", "hostfirmwaresettings", owner, {"settings": {}})
    _companion(host, "HostFirmwareComponents", "hostfirmwarecomponents", owner, {"updates": []})
    if state not in _UNINSPECTED:
        base["hardware"] = HARDWARE
        controller, finalizers = owner | {"controller": True}, [names.HARDWARE_DATA_FINALIZER]
        _companion(host, "HardwareData", "hardwaredata", controller, {"hardware": HARDWARE}, finalizers=finalizers)
    site.api.patch(f"{host.path}/status", {"status": base | (status or {})})
    return host


def _companion(host, kind, plural, owner, spec, **metadata):
    metadata |= {"name": host.name, "ownerReferences": [owner]}
    host.api.create(
        path(plural, host.site.namespace), {"apiVersion": METAL3, "kind": kind, "metadata": metadata, "spec": spec}
    )
