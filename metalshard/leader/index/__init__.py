"""The elected leader's index of all hosts, which answers the questions that no single worker can.

Nothing is decided before every host has been listed, and every write is conditional on the version that it was
decided from. So a leader may die at any point, and its successor finds nothing to write in a settled fleet.
"""

from metalshard.leader.index.main import run_index

__all__ = ["run_index"]
