"""OpenStack's sushy-tools with its fake driver: a Redfish service that we did not write.

Use it with `from tests.worker.redfish.emulator import sushy_tools`. Its power changes take up to 11 seconds.
"""

import functools
import socket
import sys
import threading
import uuid
from dataclasses import dataclass
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from metalshard.bench.process import Child
from tests.support import eventually_sync

MAC = "52:54:00:12:34:56"


@dataclass(frozen=True)
class Emulator:
    address: str
    iso_url: str
    """An image that the emulator can download, as it does on insertion."""
    mac: str = MAC


@pytest.fixture
def sushy_tools(tmp_path):
    """One machine, powered off, that accepts any credentials."""
    system = {"uuid": str(uuid.uuid4()), "name": "fake", "power_state": "Off", "nics": [{"mac": MAC}]}
    config = tmp_path / "emulator.conf"
    config.write_text(f"SUSHY_EMULATOR_FAKE_SYSTEMS = {[system]!r}\nSUSHY_EMULATOR_STATE_DIR = {str(tmp_path)!r}\n")
    (tmp_path / "live.iso").write_bytes(bytes(2048))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    options = ["--fake", "--config", str(config), "--interface", "127.0.0.1", "--port", str(port)]
    command = ["env", f"TMPDIR={tmp_path}", "no_proxy=*", sys.executable, "-m", "sushy_tools.emulator.main", *options]
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        child = Child("sushy-tools", command, tmp_path / "emulator.log")
        try:
            eventually_sync(listening)
            yield Emulator(
                f"redfish-virtualmedia+http://127.0.0.1:{port}/redfish/v1/Systems/{system['uuid']}",
                f"http://127.0.0.1:{web.server_port}/live.iso",
            )
        finally:
            child.stop()
            web.shutdown()
