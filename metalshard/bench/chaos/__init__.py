"""Faults against real processes under steady change, and an audit of what the machines went through."""
