"""Find ships in large optical satellite scenes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geoship.errors import GeoshipError

if TYPE_CHECKING:
    from geoship.detection import detect
    from geoship.fogging import fogify

__version__ = "0.1.0"
__all__ = ["GeoshipError", "__version__", "detect", "fogify"]

_HOMES = {"detect": "geoship.detection", "fogify": "geoship.fogging"}


def __getattr__(name: str) -> Any:
    # Late imports keep `geoship --help` instant.
    if name not in _HOMES:
        raise AttributeError(f"module 'geoship' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
