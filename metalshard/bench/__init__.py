"""The lab (a real control plane, simulated machines) and the benchmark."""
