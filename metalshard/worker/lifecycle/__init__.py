"""Decides each host's next step. Pure: time and observations are arguments."""
