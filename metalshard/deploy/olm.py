"""The chart's objects as an OLM bundle, and the file-based catalog that lists it."""

import json

import yaml

from metalshard import __version__
from metalshard.deploy import manifests
from metalshard.deploy.documents import LABELS, NAME, SOURCES, Document, Files, dump, labelled, with_values
from metalshard.deploy.image import Image

_SOURCE = SOURCES / "olm"
_CSV_NAME = f"{NAME}.v{__version__}"
_CHANNEL = "stable"
_LABELS = LABELS | {"app.kubernetes.io/managed-by": "olm"}
# Any earlier release upgrades straight to this one, so a catalog needs only the newest.
_UPGRADES_FROM = f"<{__version__}"
# OLM makes the account and its roles from the CSV, and accepts no FlowSchema or admission policy in a bundle.
_CARRIED_KINDS = {"NetworkPolicy", "PodDisruptionBudget", "Service"}
_INSTALL_MODES = ("OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces")
_BUNDLE_ANNOTATIONS = {
    "operators.operatorframework.io.bundle.mediatype.v1": "registry+v1",
    "operators.operatorframework.io.bundle.manifests.v1": "manifests/",
    "operators.operatorframework.io.bundle.metadata.v1": "metadata/",
    "operators.operatorframework.io.bundle.package.v1": NAME,
    "operators.operatorframework.io.bundle.channels.v1": _CHANNEL,
    "operators.operatorframework.io.bundle.channel.default.v1": _CHANNEL,
}


def bundle(objects: list[Document], image: Image) -> Files:
    crds = manifests.crds()
    carried = [labelled(each, _LABELS) for each in crds + [o for o in objects if o["kind"] in _CARRIED_KINDS]]
    for each in carried:
        each["metadata"].pop("namespace", None)
    labels = "".join(f"LABEL {key}={value}\n" for key, value in _BUNDLE_ANNOTATIONS.items())
    return {
        "Containerfile": f"FROM scratch\n{labels}COPY manifests /manifests\nCOPY metadata /metadata\n".encode(),
        "metadata/annotations.yaml": dump([{"annotations": _BUNDLE_ANNOTATIONS}]),
        f"manifests/{NAME}.clusterserviceversion.yaml": dump([_csv(objects, crds, image)]),
    } | {f"manifests/{each['metadata']['name']}.{each['kind'].lower()}.yaml": dump([each]) for each in carried}


def catalog(image: Image, bundle_image: Image) -> Files:
    apis = [
        {"group": spec["group"], "kind": spec["names"]["kind"], "version": version["name"]}
        for spec in (crd["spec"] for crd in manifests.crds())
        for version in spec["versions"]
    ]
    listing = _listing()
    shown = listing["spec"] | {"annotations": listing["annotations"], "installModes": _install_modes()}
    entries: list[Document] = [
        {"schema": "olm.package", "name": NAME, "defaultChannel": _CHANNEL},
        {
            "schema": "olm.channel",
            "package": NAME,
            "name": _CHANNEL,
            "entries": [{"name": _CSV_NAME, "skipRange": _UPGRADES_FROM}],
        },
        {
            "schema": "olm.bundle",
            "package": NAME,
            "name": _CSV_NAME,
            "image": str(bundle_image),
            "properties": [
                {"type": "olm.package", "value": {"packageName": NAME, "version": __version__}},
                *({"type": "olm.gvk", "value": api} for api in apis),
                {"type": "olm.csv.metadata", "value": shown},
            ],
            "relatedImages": [{"name": NAME, "image": str(image)}, {"name": "bundle", "image": str(bundle_image)}],
        },
    ]
    return {
        "Containerfile": (_SOURCE / "catalog.Containerfile").read_bytes(),
        f"configs/{NAME}/catalog.yaml": dump(entries),
    }


def examples(catalog_image: Image) -> Files:
    paths = sorted((_SOURCE / "examples").glob("*.yaml"))
    return {path.name: with_values(path, image=str(catalog_image)) for path in paths}


def _csv(objects: list[Document], crds: list[Document], image: Image) -> Document:
    named = {(each["kind"], each["metadata"]["name"]): each for each in objects}
    # OLM grants `permissions` in our namespace and in each watched one, or cluster-wide when all are watched.
    namespaced = named["Role", NAME]["rules"] + named["ClusterRole", f"{NAME}-hosts"]["rules"]
    install = {
        "permissions": [{"serviceAccountName": NAME, "rules": namespaced}],
        "clusterPermissions": [{"serviceAccountName": NAME, "rules": named["ClusterRole", NAME]["rules"]}],
        "deployments": [_deployment(named["StatefulSet", NAME])],
    }
    listing = _listing()
    annotations = listing["annotations"] | {
        "alm-examples": json.dumps(listing["examples"]),
        "containerImage": str(image),
        "olm.skipRange": _UPGRADES_FROM,
    }
    return {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": _CSV_NAME, "labels": _LABELS, "annotations": annotations},
        "spec": listing["spec"]
        | {
            "version": __version__,
            "installModes": _install_modes(),
            "customresourcedefinitions": {"owned": [_owned(crd) for crd in crds]},
            "relatedImages": [{"name": NAME, "image": str(image)}],
            "install": {"strategy": "deployment", "spec": install},
        },
    }


def _deployment(stateful_set: Document) -> Document:
    """Return the same pods as a Deployment, since a bundle has no place for a StatefulSet."""
    spec = labelled(stateful_set, _LABELS)["spec"]
    targets = {"fieldRef": {"fieldPath": "metadata.annotations['olm.targetNamespaces']"}}
    spec["template"]["spec"]["containers"][0]["env"].append({"name": "METALSHARD_NAMESPACES", "valueFrom": targets})
    return {"name": NAME, "label": _LABELS, "spec": {key: spec[key] for key in ("replicas", "selector", "template")}}


def _owned(crd: Document) -> Document:
    (version,) = crd["spec"]["versions"]
    kind = crd["spec"]["names"]["kind"]
    return {
        "name": crd["metadata"]["name"],
        "version": version["name"],
        "kind": kind,
        "displayName": kind,
        "description": version["schema"]["openAPIV3Schema"]["description"],
    }


def _install_modes() -> list[Document]:
    return [{"type": mode, "supported": True} for mode in _INSTALL_MODES]


def _listing() -> Document:
    listing: Document = yaml.safe_load((_SOURCE / "listing.yaml").read_bytes())
    return listing
