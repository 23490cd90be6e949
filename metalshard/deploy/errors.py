class ReleaseError(Exception):
    """The release cannot be written. The message says what to change."""
