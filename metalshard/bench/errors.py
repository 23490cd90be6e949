"""The lab's one error."""


class LabError(Exception):
    """The lab cannot go on. The message says why, and is fit to show as it is."""
