"""Errors that a user can act on. Each is one line: the file, the cause and the fix."""


class GeoshipError(Exception):
    """Bad usage or input."""

    exit_code = 2


class UnreadableError(GeoshipError):
    """A scene, or part of one, is truncated, corrupt or out of reach."""

    exit_code = 1
