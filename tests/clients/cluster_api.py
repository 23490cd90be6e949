"""The calls of Cluster API's Metal3 provider (CAPM3 v1.13) and of `clusterctl move`, in their order."""

import json
import uuid

from metalshard.bench.api import Refused
from metalshard.crds import names
from tests.clients.observing import as_go_encodes, as_new
from tests.support import path

CLUSTER_NAME = "cluster.x-k8s.io/cluster-name"
UNHEALTHY = "capm3.metal3.io/unhealthy"
USER_DATA = "#cloud-config\nruncmd: [kubeadm join]\n"


def update(api, where, change):
    """Read, change and replace an object, as a Go client does."""
    while True:
        found = api.get(where)
        change(found)
        try:
            return api.send("PUT", where, found)
        except Refused as error:
            if error.status != 409:
                raise


def can_be_chosen(host):
    found = host.get()
    metadata, status = found["metadata"], found.get("status")
    return (
        status is not None
        and status["provisioning"]["state"] in ("available", "ready")
        and not status["errorMessage"]
        and "consumerRef" not in found["spec"]
        and "deletionTimestamp" not in metadata
        and not {names.PAUSED, UNHEALTHY} & metadata.get("annotations", {}).keys()
    )


class Metal3Machine:
    def __init__(self, host):
        self.host, self.name, self.uid = host, f"machine-{host.name}", str(uuid.uuid4())
        self.kind = {"apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "Metal3Machine"}
        self.remediation = f"{names.REBOOT}/metal3-remediation-{self.uid}"

    def claim(self):
        def claim(host):
            host["spec"]["consumerRef"] = self.kind | {"name": self.name, "namespace": self.host.site.namespace}
            host["metadata"]["labels"][CLUSTER_NAME] = "workload"
            host["metadata"]["ownerReferences"] = [self.kind | {"name": self.name, "uid": self.uid, "controller": True}]

        def label(secret):
            secret["metadata"]["labels"][CLUSTER_NAME] = "workload"

        self.host.until(lambda: can_be_chosen(self.host))
        self._update(claim)
        update(self.host.api, self.host.secret_path, label)
        return self

    def provision(self):
        site = self.host.site
        mac = next(nic["mac"] for nic in self.host.status["hardware"]["nics"] if nic["name"] == "eth0")
        rendered = {
            "userData": {"value": USER_DATA, "format": "cloud-config"},
            "metaData": {"metaData": f"providerid: {site.namespace}/{self.host.name}/{self.name}\nname: {self.name}\n"},
            "networkData": {"networkData": f"links:\n- ethernet_mac_address: {mac}\n  id: eth0\n  type: phy\n"},
        }
        spec = {field: site.secret(**data) | {"namespace": site.namespace} for field, data in rendered.items()}
        spec |= {"image": site.image | {"checksumType": "sha256", "format": "raw"}, "online": True}
        self._update(lambda host: host["spec"].update(spec, automatedCleaningMode="metadata"))
        self.host.shows("provisioned")
        return self

    def fence(self):
        self.host.annotate({self.remediation: json.dumps({"mode": "hard", "force": False})})

    def unfence(self):
        self.host.annotate({self.remediation: None}).shows(poweredOn=True)

    def release(self, fast_track=False):
        def withdraw(host):
            for field in ("image", "userData", "metaData", "networkData"):
                del host["spec"][field]
            host["spec"]["online"] = fast_track

        def let_go(host):
            del host["spec"]["consumerRef"], host["metadata"]["ownerReferences"]
            del host["metadata"]["labels"][CLUSTER_NAME]

        self._update(withdraw)
        self.host.shows("available")
        self._update(let_go)

    def pause(self):
        def pause(host):
            status = {key: value for key, value in host["status"].items() if key != "hardware"}
            host["metadata"]["annotations"] |= {names.PAUSED: "metal3.io/capm3", names.STATUS: as_go_encodes(status)}

        self._update(pause)

    def _update(self, change):
        update(self.host.api, self.host.path, change)


def move(source, target, before_stripping):
    """Move the hosts, their HardwareData and their Secrets. `before_stripping` runs after each host's deletion."""
    moving = [
        (plural, each)
        for plural in ("baremetalhosts", "secrets", "hardwaredata")
        for each in source.api.items(path(plural, source.namespace))
        if plural != "secrets" or _goes_along(each["metadata"])
    ]
    uids = {}
    for plural, each in moving:
        copy = as_new(each)
        owners = each["metadata"].get("ownerReferences", ())
        copy["metadata"]["ownerReferences"] = [o | {"uid": uids.get(o["uid"], o["uid"])} for o in owners]
        uids[each["metadata"]["uid"]] = target.api.create(path(plural, target.namespace), copy)["metadata"]["uid"]

    def mark(found):
        found["metadata"]["annotations"] = {names.DELETE_FOR_MOVE: ""}

    for plural, each in reversed(moving):
        where = path(plural, source.namespace, each["metadata"]["name"])
        update(source.api, where, mark)
        source.api.delete(where)
        if plural == "baremetalhosts":
            before_stripping(where)
        if source.api.find(where):
            source.api.patch(where, {"metadata": {"finalizers": []}})


def _goes_along(secret):
    return names.MOVE_LABEL in secret.get("labels", {}) or "ownerReferences" in secret
