"""Groups of states."""

from metalshard.crds.status import State

DEPLOYED = frozenset({State.PROVISIONED, State.EXTERNALLY_PROVISIONED})
STEADY = DEPLOYED | {State.AVAILABLE}
UNREGISTERED = frozenset({State.NONE, State.UNMANAGED, State.REGISTERING})
