"""Where pixels are on the Earth, by a geotransform, ground control points or RPCs."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from affine import Affine
from numpy.typing import ArrayLike
from rasterio._err import CPLE_BaseError
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.errors import RasterioError
from rasterio.io import DatasetReader
from rasterio.rpc import RPC
from rasterio.transform import GCPTransformer, RPCTransformer
from rasterio.warp import transform

from geoship.hulls import Floats
from geoship.scene.rasters import strictly

WGS84 = "EPSG:4326"
EQUATOR_RADIUS_M = 6378137.0
ECCENTRICITY_SQUARED = 0.00669438
MOST_OBLONG = 1.1
"""Pixels whose sides differ by more than this on the ground are resampled, since hulls would be skewed."""


@dataclass(frozen=True)
class Grid:
    """The working grid: the file's own, stretched along one axis if its pixels are not square on the ground."""

    file_width: int
    file_height: int
    crs: str = field(default="", repr=False)
    """Empty if there is no georeferencing. Then "longitude and latitude" are the file's columns and rows."""
    affine: tuple[float, ...] = ()
    gcps: tuple[tuple[float, ...], ...] = field(default=(), repr=False)
    rpcs: dict[str, str] | None = field(default=None, repr=False, hash=False)
    stretch: tuple[float, float] = (1, 1)
    gsd_m: float = math.nan

    @classmethod
    def of(cls, file: DatasetReader) -> Self:
        """Without georeferencing if the file has none, or if its centre is nowhere on the Earth."""
        bare = cls(file.width, file.height)
        points, points_crs = file.gcps
        if file.crs and not file.transform.is_identity and not file.transform.is_degenerate:
            grid = replace(bare, crs=file.crs.to_wkt(), affine=file.transform[:6])
        elif rpcs := file.tags(ns="RPC"):
            grid = replace(bare, crs=WGS84, rpcs=rpcs)
        elif len(points) >= 3 and points_crs:
            xs = _near([point.x for point in points], points[0].x, _period(points_crs))
            gcps = tuple((point.row, point.col, x, point.y) for point, x in zip(points, xs.tolist(), strict=True))
            grid = replace(bare, crs=points_crs.to_wkt(), gcps=gcps)
        else:
            return bare
        try:
            across, down = grid._pixel_sides_m()
        except CPLE_BaseError, RasterioError, ValueError, KeyError:
            return bare
        if not 1e-3 < min(across, down) <= max(across, down) < math.inf:
            return bare
        if max(across, down) <= MOST_OBLONG * min(across, down):
            return replace(grid, gsd_m=math.sqrt(across * down))
        finer = min(across, down)
        width, height = round(file.width * across / finer), round(file.height * down / finer)
        return replace(grid, stretch=(width / file.width, height / file.height), gsd_m=finer)

    @property
    def width(self) -> int:
        return round(self.file_width * self.stretch[0])

    @property
    def height(self) -> int:
        return round(self.file_height * self.stretch[1])

    @property
    def method(self) -> str:
        if not self.crs:
            return "none: results are in the file's columns and rows"
        if not self.affine:
            return "RPCs, at the height of the ellipsoid" if self.rpcs else f"{len(self.gcps)} ground control points"
        return self.crs.split('"')[1]

    def to_lonlat(self, xy: ArrayLike) -> Floats:
        """Longitudes may pass 180 degrees where the file's own do."""
        pixels = np.asarray(xy, float).reshape(-1, 2) / self.stretch
        return _reproject(self.crs, WGS84, self._to_map(pixels)) if self.crs and len(pixels) else pixels

    def to_pixels(self, lonlat: ArrayLike) -> Floats:
        points = np.array(lonlat, float).reshape(-1, 2)
        if not self.crs or not len(points):
            return points
        x, y = _reproject(WGS84, self.crs, points).T
        middle = self._to_map(np.array([[self.file_width, self.file_height]]) / 2)[0, 0]
        x = _near(x, middle, _period(CRS.from_user_input(self.crs)))
        if self.affine:
            return _apply(~Affine(*self.affine), np.column_stack([x, y])) * self.stretch
        with strictly(), self._transformer() as transformer:
            rows, columns = transformer.rowcol(x, y, op=np.positive)
        return np.column_stack([columns, rows]) * self.stretch

    def _to_map(self, pixels: Floats) -> Floats:
        if self.affine:
            return _apply(Affine(*self.affine), pixels)
        with strictly(), self._transformer() as transformer:
            return np.column_stack(transformer.xy(pixels[:, 1], pixels[:, 0], offset="ul"))

    def _transformer(self) -> Any:
        if self.rpcs:
            # GDAL stops refining at a tenth of a pixel by default, which shows in a small boat's beam.
            return RPCTransformer(RPC.from_gdal(self.rpcs), RPC_PIXEL_ERROR_THRESHOLD=0.001, RPC_MAX_ITERATIONS=50)
        return GCPTransformer([GroundControlPoint(*point) for point in self.gcps])

    def _pixel_sides_m(self) -> list[float]:
        """At the centre, by chords through the ellipsoid, which neither a pole nor 180 degrees upsets."""
        centre = np.array([self.width, self.height]) / 2
        lon, lat = np.radians(self.to_lonlat(centre + np.array([[0, 0], [1, 0], [0, 1]]))).T
        if not (np.abs(lat) <= np.pi / 2).all() or not (np.abs(lon) <= 2 * np.pi).all():
            raise ValueError("off the Earth")
        radius = EQUATOR_RADIUS_M / np.sqrt(1 - ECCENTRICITY_SQUARED * np.sin(lat) ** 2)
        x, y, z = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), (1 - ECCENTRICITY_SQUARED) * np.sin(lat)
        points = (radius * np.array([x, y, z])).T
        return np.linalg.norm(points[1:] - points[0], axis=1).tolist()


def _apply(affine: Affine, points: Floats) -> Floats:
    matrix = np.reshape(affine[:6], (2, 3))
    return points[:, :1] * matrix[:, 0] + points[:, 1:] * matrix[:, 1] + matrix[:, 2]


def _reproject(source: str, target: str, points: Floats) -> Floats:
    """Infinite where a point has no place in the target, as when it is beyond a geostationary disc."""
    try:
        with strictly():
            return np.column_stack(transform(source, target, points[:, 0], points[:, 1]))
    except CPLE_BaseError:
        if len(points) == 1:
            return np.full((1, 2), np.inf)
        return np.vstack([_reproject(source, target, half) for half in np.array_split(points, 2)])


def _period(crs: CRS) -> float:
    """The width of the world, in a CRS whose x can run on past 180 degrees. Otherwise 0."""
    if crs.is_geographic:
        return 360
    return 2 * math.pi * EQUATOR_RADIUS_M if crs.to_dict().get("proj") in ("merc", "webmerc", "eqc") else 0


def _near(x: ArrayLike, middle: float, period: float) -> Floats:
    values = np.asarray(x, float)
    return values - period * np.round((values - middle) / period) if period else values
