"""One pod of the operator, with its own way to the API server."""

from collections.abc import Sequence
from pathlib import Path

from metalshard.bench.chaos.relay import Relay
from metalshard.bench.operator import Operator

LEADER = "leader"


class Pod(Operator):
    def __init__(self, kubeconfig: Path, log: Path, flags: Sequence[object], relay: Relay, gateway_port: int) -> None:
        super().__init__(kubeconfig, log, flags)
        self.relay, self.gateway_port = relay, gateway_port
        self.serving = False
        """Whether a Service would send it traffic."""
