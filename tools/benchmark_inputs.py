"""Synthetic scenes for tools/benchmark.py, made from the example harbour.

Imports are lazy, so that the process which measures others' memory stays small.
"""

import shutil
from pathlib import Path

lazy import cv2
lazy import geopandas
lazy import numpy as np
lazy import rasterio

HARBOUR = Path(__file__).parents[1] / "examples" / "harbour.tif"
MARINA_BOATS = 30_000


def harbours(paths, side):
    """Stored as Sentinel-2 COGs are. A copy in another place is another scene."""
    write(paths[0], reflectance(mirrored(side)), 10, **tiled(side))
    for number, path in enumerate(paths[1:], 1):
        with rasterio.open(shutil.copy(paths[0], path), "r+") as file:
            file.transform = rasterio.transform.from_origin(4e5, 48e5 - 1000 * number, 10, 10)


def large_scenes(folder, side):
    """A scene for each layout or content that has a cost of its own."""
    pixels = mirrored(side)
    fine = cv2.resize(mirrored(side // 6), (side, side), interpolation=cv2.INTER_CUBIC)
    return {
        "tiled": write(folder / "tiled.tif", reflectance(pixels), 10, **tiled(side)),
        "striped": write(folder / "striped.tif", reflectance(pixels), 10, compress="deflate", predictor=2),
        "JPEG": write(folder / "plain.jpg", pixels, 10, "JPEG", quality=90),
        "JPEG 2000": write(folder / "wavelet.jp2", pixels, 10, "JP2OpenJPEG", quality=100, reversible=True),
        "0.5 m": write(folder / "fine.tif", reflectance(fine), 0.5, **tiled(side)),
        f"marina of {MARINA_BOATS:,} boats": write(folder / "marina.tif", reflectance(marina()), 0.5, **tiled(side)),
    }


def mirrored(side):
    with rasterio.open(HARBOUR) as file:
        harbour = file.read().transpose(1, 2, 0)
    padding = [(0, max(0, side - size)) for size in harbour.shape[:2]]
    return np.pad(harbour, [*padding, (0, 0)], "symmetric")[:side, :side]


def marina():
    """Rows of white boats, stern to their pontoons."""
    berth = np.full((160, 48, 3), (25, 50, 65), np.uint8)
    berth[:10] = 140
    cv2.fillConvexPoly(berth, np.array([[11, 16], [37, 16], [39, 70], [24, 112], [9, 70]]), (235, 235, 230))
    cv2.rectangle(berth, (16, 44), (32, 66), (90, 100, 110), cv2.FILLED)
    return np.tile(cv2.resize(berth, (12, 40), interpolation=cv2.INTER_AREA), (100, MARINA_BOATS // 100, 1))


def reflectance(pixels):
    """With a sensor's noise, which is most of what decoding costs."""
    return pixels * np.uint16(11) + np.random.default_rng(0).integers(1, 24, pixels.shape, np.uint16)


def tiled(side):
    block = 1024 if side > 2048 else 256
    layout = {"tiled": True, "blockxsize": block, "blockysize": block, "compress": "deflate", "predictor": 2}
    return layout | {"nodata": 0, "photometric": "rgb", "BIGTIFF": "IF_SAFER"}


def write(path, pixels, gsd_m, driver="GTiff", **layout):
    grid = rasterio.transform.from_origin(4e5, 48e5, gsd_m, gsd_m)
    with rasterio.open(path, "w", driver, *pixels.shape[1::-1], 3, "EPSG:32631", grid, pixels.dtype, **layout) as file:
        file.write(pixels.transpose(2, 0, 1))
    return path


def as_labels(result, path):
    """A result's outlines alone, since `dataset chips` takes only the reviewed rows of a result."""
    geopandas.read_file(result, layer="ships").geometry.to_file(path)
