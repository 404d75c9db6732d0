"""Errors that a user can act on. Each is one line: the file, the cause and the fix."""

from importlib.util import find_spec


class GeoshipError(Exception):
    """Bad usage or input."""

    exit_code = 2


class UnreadableError(GeoshipError):
    """A scene, or part of one, is truncated, corrupt or out of reach."""

    exit_code = 1


def need_torch(purpose: str) -> None:
    if find_spec("torch") is None:
        raise GeoshipError(f"{purpose} needs torch. In geoship's folder, run: pip install '.[torch]'")
