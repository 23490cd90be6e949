"""A sharded Kubernetes operator for fleets of bare-metal servers."""

__version__ = "0.1.0"
