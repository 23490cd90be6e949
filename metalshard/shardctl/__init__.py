"""The command line. It wires the processes together and holds no reconcile logic."""
