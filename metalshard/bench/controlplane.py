"""A real etcd and kube-apiserver on loopback, with no nodes and no controllers.

Without controllers nothing collects garbage or empties a deleted namespace.
"""

import base64
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import trustme
import urllib3
import yaml

from metalshard.bench.api import Api, Json, path
from metalshard.bench.binaries import binary
from metalshard.bench.errors import LabError
from metalshard.bench.process import Child, free_port
from metalshard.crds.generate import crd_documents

_MEMORY = Path("/dev/shm")
_MEMORY_NEEDED = 2 << 30


class ControlPlane:
    """A context manager. Installs our CRDs unless given others; `flags` go to kube-apiserver."""

    etcd: Child
    apiserver: Child

    def __init__(
        self,
        crds: Iterable[Json] | None = None,
        *,
        flags: Sequence[str] = (),
        binaries: Path | None = None,
        address: str = "127.0.0.1",
    ) -> None:
        self._crds, self._flags, self._binaries, self._address = crds, flags, binaries, address
        self._children: list[Child] = []
        self._was_ready = False
        self._port, self._etcd_url = free_port(), f"http://127.0.0.1:{free_port()}"
        self.authority = trustme.CA()
        self.url = f"https://{address}:{self._port}"
        self.token = secrets.token_urlsafe()

    def __enter__(self) -> Self:
        roomy = _MEMORY.is_dir() and shutil.disk_usage(_MEMORY).free > _MEMORY_NEEDED
        self.folder = Path(tempfile.mkdtemp(prefix="metalshard-lab-", dir=_MEMORY if roomy else None))
        try:
            self._write_credentials()
            self.api = Api(self.kubeconfig)
            self._probe = Api(self.kubeconfig, timeout=5)
            self._start_etcd()
            self.start_apiserver()
            self.api.install_crds(crd_documents() if self._crds is None else self._crds)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children:
            if child.process.returncode is None:
                child.kill()
        shutil.rmtree(self.folder)

    def check(self) -> None:
        self.etcd.check()
        self.apiserver.check()

    def write_kubeconfig(self, file: Path, *, namespace: str = "default", token: str = "", server: str = "") -> Path:
        """Write a kubeconfig: the administrator's, unless given a token. `server` may name a TCP proxy."""
        authority = base64.b64encode(self.authority.cert_pem.bytes()).decode()
        cluster = {"server": server or self.url, "certificate-authority-data": authority}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": {"token": token or self.token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab", "namespace": namespace}}],
        }
        file.touch(0o600)
        file.write_text(yaml.safe_dump(config))
        return file

    def kubectl(self, *args: object, input: str | None = None, check: bool = True) -> subprocess.CompletedProcess[str]:
        command = [binary("kubectl", self._binaries), "--kubeconfig", self.kubeconfig]
        command += ["--cache-dir", self.folder / "kubectl", *args]
        done = subprocess.run(list(map(str, command)), input=input or "", capture_output=True, text=True, timeout=120)
        if check and done.returncode:
            raise LabError(f"kubectl {' '.join(map(str, args))} failed: {done.stderr}")
        return done

    def stop_apiserver(self) -> None:
        """Kill the API server. etcd keeps the data, and `start_apiserver` serves it again at the same address."""
        self.apiserver.kill()

    def start_apiserver(self) -> None:
        self.apiserver = self._start(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            f"--bind-address={self._address}",
            f"--advertise-address={self._address}",
            "--endpoint-reconciler-type=none",
            f"--secure-port={self._port}",
            "--permit-address-sharing",
            f"--tls-cert-file={self.folder / 'server.pem'}",
            f"--tls-private-key-file={self.folder / 'server.pem'}",
            f"--client-ca-file={self.ca_file}",
            f"--token-auth-file={self.folder / 'tokens.csv'}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.folder / 'accounts.pem'}",
            f"--service-account-signing-key-file={self.folder / 'accounts.pem'}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
            *self._flags,
        )
        self.apiserver.wait_until(self._ready)

    def compact(self) -> None:
        """Drop etcd's history and the API server's watch cache, so that every older resourceVersion is gone."""
        self.api.patch(path("namespaces", name="default"), {"metadata": {"labels": {"lab": secrets.token_hex(4)}}})
        self.stop_apiserver()
        revision = self._ask_etcd("range", {"key": "AA=="})["header"]["revision"]
        self._ask_etcd("compaction", {"revision": revision, "physical": True})
        self.start_apiserver()

    def _write_credentials(self) -> None:
        self.ca_file = self.folder / "ca.crt"
        self.authority.cert_pem.write_to_path(self.ca_file)
        server = self.authority.issue_cert(self._address, "localhost", "10.96.0.1", "kubernetes.default.svc")
        server.private_key_and_cert_chain_pem.write_to_path(self.folder / "server.pem")
        trustme.CA().private_key_pem.write_to_path(self.folder / "accounts.pem")
        (self.folder / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n")
        self.kubeconfig = self.write_kubeconfig(self.folder / "kubeconfig")

    def _start_etcd(self) -> None:
        self.etcd = self._start(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            "--listen-peer-urls=http://127.0.0.1:0",
            "--unsafe-no-fsync",
            f"--quota-backend-bytes={8 << 30}",
            "--logger=zap",
            "--log-level=error",
        )

    def _start(self, program: str, *flags: str) -> Child:
        child = Child(program, [binary(program, self._binaries), *flags], self.folder / f"{program}.log")
        self._children.append(child)
        return child

    def _ready(self) -> bool:
        self.etcd.check()
        try:
            # Restarted under load, it can serve for minutes before it calls itself ready.
            self._was_ready = self._was_ready or self._probe.text("/readyz") == "ok"
            return self._was_ready and bool(self._probe.find(path("namespaces", name="default")))
        except LabError:
            return False

    def _ask_etcd(self, verb: str, body: Json) -> Json:
        response = urllib3.request("POST", f"{self._etcd_url}/v3/kv/{verb}", json=body, timeout=60)
        if response.status != 200:
            raise LabError(f"etcd refused {verb}: {response.data.decode()}")
        return dict(response.json())
