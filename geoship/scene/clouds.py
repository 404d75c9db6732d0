"""Cloud, from the mask that comes with a product."""

import logging
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from rasterio.windows import Window

from geoship.errors import GeoshipError
from geoship.scene.description import Scene
from geoship.scene.grid import Grid
from geoship.scene.rasters import GDAL_ERRORS
from geoship.scene.stack import Band, Stack

REACH_M = 150
"""Masks take bright ships for cloud, so most of the square that reaches this far around a point has to be cloud."""
KINDS: dict[str, tuple[int, Callable[[Any], Any]]] = {
    "SCL": (1, lambda values: (values == 8) | (values == 9)),
    "UDM2": (6, lambda values: values == 1),
    "UDM": (1, lambda values: values & 0b10),
    "QA_PIXEL": (1, lambda values: values & 0b1000),
}
"""The band to read, and which of its values are cloud."""


def in_cloud(scene: Scene, xy: ArrayLike) -> NDArray[np.bool_] | None:
    """For points in working pixels. None if the product has no mask, or one that cannot be read."""
    if not scene.clouds:
        return None
    number, is_cloud = KINDS[scene.clouds.kind]
    try:
        with closing(Stack([Band(scene.clouds.path, number)])) as stack:
            grid = Grid.of(stack.first)
            if not (grid.crs and scene.georeferenced):
                return None
            centres = np.floor(grid.to_pixels(scene.to_lonlat(xy)) / grid.stretch).astype(int)
            reach = round(REACH_M / grid.gsd_m)
            cloudy = np.zeros(len(centres), bool)
            for which in np.lexsort(centres.T // 512):
                left, top = np.maximum(centres[which] - reach, 0).tolist()
                right, bottom = np.minimum(centres[which] + reach + 1, stack.first.shape[::-1]).tolist()
                if left < right and top < bottom:
                    values = stack.read(Window(left, top, right - left, bottom - top)).astype(int)
                    cloudy[which] = np.count_nonzero(is_cloud(values)) > values.size / 2
            return cloudy
    except (GeoshipError, *GDAL_ERRORS):
        logging.getLogger("geoship").warning("%s: its %s cloud mask cannot be read.", scene.name, scene.clouds.kind)
        return None
