"""Find ships in large optical satellite scenes."""

from geoship.errors import GeoshipError
lazy from geoship.detection import detect
lazy from geoship.fogging import fogify

__version__ = "0.1.0"
__all__ = ["GeoshipError", "__version__", "detect", "fogify"]
