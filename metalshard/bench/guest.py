"""A namespace of our own in someone else's cluster, which is left as it was found."""

import contextlib
import json
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from metalshard.bench.api import CRDS, Api, Refused, path
from metalshard.bench.errors import LabError
from metalshard.crds.generate import crd_documents


@contextlib.contextmanager
def borrowed_namespace(api: Api) -> Iterator[str]:
    """Add the CRDs that are missing and make a namespace. Afterwards remove it, and those CRDs if nobody uses them."""
    crds = crd_documents()
    plurals = {crd["metadata"]["name"]: crd["spec"]["names"]["plural"] for crd in crds}
    with contextlib.ExitStack() as undo:  # Each step is tried, even if another fails.
        for name in api.install_crds(crds):
            undo.callback(_remove_if_unused, api, name, plurals[name])
        namespace = api.create(path("namespaces"), {"metadata": {"generateName": "metalshard-lab-"}})["metadata"][
            "name"
        ]
        undo.callback(api.delete, path("namespaces", name=namespace))
        for plural in (*plurals.values(), "secrets", "configmaps", "leases"):
            undo.callback(_empty, api, plural, namespace)
        yield namespace


def _empty(api: Api, plural: str, namespace: str) -> None:
    """The machines were simulated and are gone, so no finalizer has anything left to do."""
    api.delete(path(plural, namespace))
    for held in api.items(path(plural, namespace)):
        try:
            api.patch(path(plural, namespace, held["metadata"]["name"]), {"metadata": {"finalizers": None}})
        except Refused as error:
            if error.status != 404:  # A running operator may have finished with it first.
                raise


def _remove_if_unused(api: Api, name: str, plural: str) -> None:
    if not api.items(path(plural) + "?limit=1"):
        api.delete(f"{CRDS}/{name}")


def write_kubeconfig(kubectl: Sequence[object], namespace: str, file: Path) -> Path:
    """Write the one context that `kubectl`, a command with its flags, would use, with another default namespace."""
    command = [*map(str, kubectl), "config", "view", "--minify", "--flatten", "--output=json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    if done.returncode:
        raise LabError(f"kubectl cannot read the kubeconfig: {done.stderr}")
    config = json.loads(done.stdout)
    config["contexts"][0]["context"]["namespace"] = namespace
    file.touch(0o600)
    file.write_text(json.dumps(config))
    return file
