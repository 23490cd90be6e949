"""Each guard is tried against simulators and loopback servers that the test itself has started."""

import socketserver
import threading

import psutil
import pytest

from tests.operator.agents import AgentSite

MEMORY_CAP = 400 << 20


@pytest.fixture(scope="module")
def site(cluster, tmp_path_factory):
    """An operator that logs all that it can, and none of whose processes may allocate more than the cap, or die."""
    with AgentSite.open(cluster, tmp_path_factory.mktemp("site"), "--log-level=debug") as site:
        (operator,) = site.operators
        operator.wait_until(lambda: "gateway is listening" in site.logs())
        processes = operator.children()
        for process in processes:
            process.rlimit(psutil.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        yield site
        assert set(operator.children()) == set(processes)
        assert "MemoryError" not in site.logs()


@pytest.fixture
def answering():
    """Start a server that answers whatever it is sent with these bytes. `.heard` has what it was sent."""
    servers = []

    def start(answer):
        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                server.heard.append(self.request.recv(1 << 16))
                self.request.sendall(answer)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        server.daemon_threads, server.heard = True, []
        server.endpoint = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
