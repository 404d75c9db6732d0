"""Put the paper's fog on arrays, images, scenes and data sets."""

from geoship.fogging.arrays import fogify

__all__ = ["fogify"]
