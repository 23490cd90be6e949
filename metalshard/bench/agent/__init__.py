"""A simulated ironic-python-agent, and the disks and firmware of the machine that runs it.

It shares no code with the operator. Like the real one, it knows only what it read from the media that it booted.
"""
