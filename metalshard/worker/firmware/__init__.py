"""The I/O behind BIOS settings and firmware: reading them, and keeping their objects filled in."""
