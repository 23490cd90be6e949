"""The files of a release, and the generated files of the checkout."""

import hashlib
from pathlib import Path

from metalshard import __version__
from metalshard.deploy import chart, manifests, olm
from metalshard.deploy.documents import LABELS, Files, dump, labelled
from metalshard.deploy.image import LOCAL, Image


def release_files(
    helm: Path, image: Image, bundle_image: Image | None = None, catalog_image: Image | None = None
) -> Files:
    built = chart.build(helm, image)
    labels = LABELS | {"app.kubernetes.io/version": __version__}
    files = {
        "crds.yaml": dump(manifests.crds()),
        "namespace.yaml": dump([manifests.namespace()]),
        "metalshard.yaml": dump(labelled(each, labels) for each in built.objects),
        chart.ARCHIVE: built.archive,
        **_under("olm/bundle", olm.bundle(built.objects, image)),
        **_under("olm/catalog", olm.catalog(image, bundle_image or image.sibling("bundle"))),
        **_under("olm/examples", olm.examples(catalog_image or image.sibling("catalog"))),
    }
    sums = "".join(f"{hashlib.sha256(content).hexdigest()}  {name}\n" for name, content in sorted(files.items()))
    return files | {"SHA256SUMS": sums.encode()}


def checkout_files(helm: Path, image: Image = LOCAL) -> Files:
    """Return the committed files that are generated. Only the root kustomization names `image`."""
    objects = chart.build(helm, LOCAL).objects
    pin = {"name": LOCAL.repository, "newName": image.repository, "newTag": image.tag, "digest": image.digest}
    root = {
        "apiVersion": "kustomize.config.k8s.io/v1beta1",
        "kind": "Kustomization",
        "resources": ["deploy/kustomize/base"],
        "images": [{key: value for key, value in pin.items() if value}],
    }
    return {
        "kustomization.yaml": chart.GENERATED + dump([root]),
        "deploy/kustomize/base/namespace.yaml": chart.GENERATED + dump([manifests.namespace()]),
        "deploy/kustomize/operator/metalshard.yaml": chart.GENERATED + dump(labelled(o, LABELS) for o in objects),
        **_under("deploy/chart", chart.derived_files()),
        **_under("deploy/olm/examples", olm.examples(LOCAL.sibling("catalog"))),
    }


def _under(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": content for name, content in files.items()}
