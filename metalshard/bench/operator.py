"""The operator as the lab runs it: a `shardctl run` process, the stand-in for one pod."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil
import urllib3

from metalshard.bench.process import Child, free_port


class Operator(Child):
    def __init__(
        self, kubeconfig: Path, log: Path, flags: Sequence[object] = (), env: Mapping[str, str] | None = None
    ) -> None:
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        command = [sys.executable, "-m", "metalshard.shardctl", "run", "--kubeconfig", kubeconfig]
        super().__init__("the operator", [*command, "--http-address", address, *flags], log, env)

    def ready(self) -> bool:
        try:
            return urllib3.request("GET", f"{self.url}/readyz", retries=False, timeout=10).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def metrics(self) -> str:
        return urllib3.request("GET", f"{self.url}/metrics", timeout=30).data.decode()

    def children(self) -> list[psutil.Process]:
        return psutil.Process(self.pid).children(recursive=True)
