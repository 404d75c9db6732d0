"""Scenes as their providers deliver them, read window by window as 8-bit RGB."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import rasterio
from affine import Affine
from rasterio.warp import transform
from rasterio.windows import Window

from geoship.hulls import Floats, Image


@dataclass(frozen=True)
class Scene:
    name: str
    source: str
    width: int
    height: int
    gsd_m: float
    block_shape: tuple[int, int]
    sequential: bool
    acquired: datetime | None
    fingerprint: str
    crs: str
    affine: Affine
    sensor: str = "unknown"
    bands: str = "1,2,3"
    scaling: str = ""
    georeferenced: bool = True
    area: Any = None

    def to_lonlat(self, xy: Floats) -> Floats:
        return np.column_stack(transform(self.crs, "EPSG:4326", *(self.affine * np.asarray(xy, float).T)))

    def to_pixels(self, lonlat: Floats) -> Floats:
        return np.column_stack(~self.affine * np.array(transform("EPSG:4326", self.crs, *np.asarray(lonlat).T)))

    def pixel_shapes(self, path: str | Path) -> Any:
        import geopandas
        import shapely

        frame = geopandas.read_file(path).to_crs(4326)
        return frame.set_geometry(shapely.transform(frame.geometry.to_numpy(), self.to_pixels))


@dataclass(frozen=True)
class Patch:
    rgb: Image
    valid: Any
    unreadable: tuple[Window, ...] = ()


def describe(
    source: str | Path,
    *,
    bands: Sequence[int] | None = None,
    gsd: float | None = None,
    time: datetime | None = None,
    aoi: str | Path | None = None,
) -> Scene:
    with rasterio.open(source) as file:
        x, y = file.transform * np.array([[0.0, 1.0], [0.0, 0.0]])
        lon, lat = np.radians(transform(file.crs, "EPSG:4326", x, y))
        size = float(6371000 * np.hypot(np.ptp(lon) * np.cos(lat[0]), np.ptp(lat)))
        with Path(source).open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        return Scene(
            Path(source).name,
            str(source),
            file.width,
            file.height,
            gsd or size,
            file.block_shapes[0],
            file.driver != "GTiff",
            time,
            digest,
            file.crs.to_wkt(),
            file.transform,
        )


class Reader:
    def __init__(self, scene: Scene) -> None:
        self.file = rasterio.open(scene.source)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.file.close()

    def read(self, window: Window, shrink: int = 1) -> Patch:
        raw = np.ascontiguousarray(self.file.read([1, 2, 3], window=window).transpose(1, 2, 0))
        if shrink > 1:
            raw = cv2.resize(
                raw, (-(-raw.shape[1] // shrink), -(-raw.shape[0] // shrink)), interpolation=cv2.INTER_AREA
            )
        valid = cv2.inRange(raw, (0, 0, 0), (0, 0, 0)) == 0
        rgb = raw if raw.dtype == np.uint8 else cv2.convertScaleAbs(raw, alpha=255 / 3000)
        return Patch(rgb, None if valid.all() else valid)


def in_cloud(scene: Scene, xy: Floats) -> Any:
    return None


def find_scenes(inputs: Iterable[str | Path]) -> list[str]:
    return [str(path) for path in inputs]
