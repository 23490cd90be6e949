"""The objects whose deletion would delete hosts: the CRDs and the Namespace. They are always shipped apart."""

from metalshard.crds.generate import crd_documents
from metalshard.deploy.documents import LABELS, NAMESPACE, Document, labelled

_NEVER_PRUNED = {
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}


def crds() -> list[Document]:
    return [_kept(crd) for crd in crd_documents()]


def namespace() -> Document:
    metadata = {"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
    return _kept({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})


def _kept(document: Document) -> Document:
    document = labelled(document, LABELS)
    document["metadata"].setdefault("annotations", {}).update(_NEVER_PRUNED)
    return document
