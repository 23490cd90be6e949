"""What a site provides for provisioning: an agent image, a gateway address and a web server with disk images."""

import functools
import hashlib
import os
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self

from metalshard.bench.api import Json
from metalshard.bench.process import free_port

RAW_DISK = bytes(510) + b"\x55\xaa"


class _Files(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: object) -> None:
        pass


class _WebServer(ThreadingHTTPServer):
    request_queue_size = 4096

    def handle_error(self, request: object, client_address: object) -> None:
        """The operator hangs up once it has seen an image's first bytes."""


class Site:
    """A context manager. Its agent image is random bytes, which is enough for the simulated agent."""

    def __init__(self, folder: Path, address: str = "127.0.0.1", initramfs_bytes: int = 1 << 20) -> None:
        self.folder = folder / "site"
        self.folder.mkdir()
        for part, size in (("kernel", 4096), ("initramfs", initramfs_bytes), ("esp", 4096), ("bios-loader", 4096)):
            (self.folder / part).write_bytes(os.urandom(size))
        self._gateway, self._plain = f"{address}:{free_port()}", f"{address}:{free_port()}"
        self.gateway_url, self.gateway_http_url = f"https://{self._gateway}", f"http://{self._plain}"
        self._server = _WebServer((address, 0), functools.partial(_Files, directory=str(self.folder)))
        self.url = f"http://{address}:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.05,), name="site", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def flags(self) -> list[str]:
        """The flags that give an operator this agent image, and this gateway."""
        parts = (f"--agent-{part}={self.folder / part}" for part in ("kernel", "initramfs", "esp", "bios-loader"))
        return [
            *parts,
            f"--gateway-url={self.gateway_url}",
            f"--gateway-address={self._gateway}",
            f"--gateway-http-url={self.gateway_http_url}",
            f"--gateway-http-address={self._plain}",
        ]

    def image(self, name: str = "os.img", content: bytes = RAW_DISK) -> Json:
        """Serve a disk image, and return the `spec.image` that names it."""
        (self.folder / name).write_bytes(content)
        return {"url": f"{self.url}/{name}", "checksum": hashlib.sha256(content).hexdigest()}
