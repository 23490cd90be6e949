"""A service account whose token file rotates, as a pod's does. The API server refuses the old token afterwards."""

from pathlib import Path

import yaml

from metalshard.bench.api import path
from metalshard.bench.controlplane import ControlPlane

ACCOUNT = "metalshard"


class Tokens:
    def __init__(self, plane: ControlPlane, namespace: str, file: Path) -> None:
        self._plane, self._namespace, self._file = plane, namespace, file
        self._anchor = ""
        plane.api.create(path("serviceaccounts", namespace), {"metadata": {"name": ACCOUNT}})
        binding = {
            "metadata": {"name": ACCOUNT},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": namespace}],
        }
        plane.api.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", binding)
        self.rotate()

    def rotate(self) -> None:
        """Each token is bound to a Secret of its own, and so ends when that is deleted."""
        api, namespace = self._plane.api, self._namespace
        anchor = api.create(path("secrets", namespace), {"metadata": {"generateName": "token-"}})["metadata"]["name"]
        spec = {"expirationSeconds": 86_400, "boundObjectRef": {"apiVersion": "v1", "kind": "Secret", "name": anchor}}
        answer = api.create(path("serviceaccounts", namespace, ACCOUNT) + "/token", {"spec": spec})
        fresh = self._file.with_suffix(".new")
        fresh.write_text(answer["status"]["token"])
        fresh.replace(self._file)
        spent, self._anchor = self._anchor, anchor
        if spent:
            api.delete(path("secrets", namespace, spent))

    def write_kubeconfig(self, file: Path, server: str) -> Path:
        config = yaml.safe_load(
            self._plane.write_kubeconfig(file, namespace=self._namespace, server=server).read_text()
        )
        config["users"][0]["user"] = {"tokenFile": str(self._file)}
        file.write_text(yaml.safe_dump(config))
        return file
