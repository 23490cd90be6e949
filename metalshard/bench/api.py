"""A light blocking client for the Kubernetes API, in plain dictionaries. Safe in threads and under gevent."""

import asyncio
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import orjson
import urllib3

from metalshard.bench.errors import LabError
from metalshard.kube import credentials
from metalshard.kube.errors import ConfigError

Json = dict[str, Any]

METAL3 = "metal3.io/v1alpha1"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_CORE = {"configmaps", "events", "namespaces", "pods", "secrets", "serviceaccounts", "services"}


def path(plural: str, namespace: str = "", name: str = "") -> str:
    """Return the URL path of Leases, a common core resource, or one of Metal3's."""
    group = "coordination.k8s.io/v1" if plural == "leases" else METAL3
    root = "/api/v1" if plural in _CORE else f"/apis/{group}"
    return "/".join(filter(None, (root, namespace and f"namespaces/{namespace}", plural, name)))


class Refused(LabError):
    """The API server answered with an error."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, kubeconfig: Path | None, context: str | None = None, timeout: float = 120) -> None:
        self._timeout = timeout
        self._source = kubeconfig, context
        self._lock = threading.Lock()
        self._load()

    def get(self, path: str) -> Json:
        return self.send("GET", path)

    def find(self, path: str) -> Json | None:
        try:
            return self.get(path)
        except Refused as error:
            if error.status == 404:
                return None
            raise

    def items(self, path: str) -> list[Json]:
        return list(self.get(path)["items"])

    def create(self, path: str, body: Json) -> Json:
        return self.send("POST", path, body)

    def patch(self, path: str, body: Json) -> Json:
        """Send a merge patch."""
        return self.send("PATCH", path, body)

    def delete(self, path: str) -> Json:
        return self.send("DELETE", path)

    def send(self, method: str, path: str, body: Json | None = None) -> Json:
        answer: Json = orjson.loads(self._open(method, path, body).data)
        return answer

    def text(self, path: str) -> str:
        return self._open("GET", path).data.decode()

    def follow(self, path: str, version: str) -> Iterator[Json]:
        """Yield each change after `version`, until the server no longer knows what came next."""
        while True:
            for event in self.watch(path, version):
                if event["type"] == "ERROR":
                    return
                version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    yield event

    def watch(self, path: str, version: str) -> Iterator[Json]:
        """Yield the events after `version`, until the server ends the watch."""
        query = f"?watch=1&resourceVersion={version}&allowWatchBookmarks=true&timeoutSeconds=100"
        response, rest = self._open("GET", path + query, stream=True), b""
        try:
            for chunk in response.stream(None):
                *lines, rest = (rest + chunk).split(b"\n")
                yield from map(orjson.loads, lines)
        except urllib3.exceptions.HTTPError as error:
            raise LabError(f"the watch of {path} broke: {error}") from error
        finally:
            response.close()

    def install_crds(self, crds: Iterable[Json], timeout: float = 120) -> list[str]:
        """Create those that are missing, replacing none, and wait until all serve. Returns the names created."""
        created, pending = [], []
        for crd in crds:
            name, spec = crd["metadata"]["name"], crd["spec"]
            if not self.find(f"{CRDS}/{name}"):
                self.create(CRDS, crd)
                created.append(name)
            version = next(version["name"] for version in spec["versions"] if version["served"])
            pending.append(f"/apis/{spec['group']}/{version}/{spec['names']['plural']}?limit=1")
        deadline = time.monotonic() + timeout
        while pending := [path for path in pending if self.find(path) is None]:
            if time.monotonic() > deadline:
                raise LabError(f"after {timeout:.0f} s the API server still does not serve {pending[0]}")
            time.sleep(0.05)
        return created

    def _load(self) -> None:
        try:
            with ThreadPoolExecutor(1) as thread:  # The caller may be running an event loop of its own.
                self._credentials = found = thread.submit(asyncio.run, credentials.load(*self._source)).result()
        except ConfigError as error:
            raise LabError(str(error)) from error
        self._headers = {"User-Agent": "metalshard-lab"}
        if found.authorization:
            self._headers["Authorization"] = found.authorization
        options: dict[str, Any] = {
            "maxsize": 64,
            "ssl_context": credentials.ssl_context(found.trust),
            "cert_reqs": "NONE" if found.trust.insecure else "REQUIRED",
            "server_hostname": found.server_name,
            # Only 429 is retried: it says that the request was not carried out.
            "retries": urllib3.Retry(10, connect=0, read=0, other=0, allowed_methods=None, status_forcelist=[429]),
        }
        self._pool = urllib3.ProxyManager(found.proxy, **options) if found.proxy else urllib3.PoolManager(**options)

    def _open(self, method: str, path: str, body: Json | None = None, stream: bool = False) -> urllib3.BaseHTTPResponse:
        with self._lock:
            if time.time() > self._credentials.stale_at:
                self._load()
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            response = self._pool.request(
                method,
                self._credentials.server.rstrip("/") + path,
                body=None if body is None else orjson.dumps(body),
                headers=self._headers | {"Content-Type": content_type},
                timeout=urllib3.Timeout(connect=10, read=self._timeout),
                preload_content=not stream,
            )
        except urllib3.exceptions.HTTPError as error:
            raise LabError(f"cannot reach the API server at {self._credentials.server}: {error}") from error
        if response.status >= 400:
            raise Refused(response.status, f"{method} {path}: {response.status} {response.data.decode()}")
        return response
