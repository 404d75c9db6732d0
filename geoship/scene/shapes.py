"""Vector files, in any format and CRS, on a scene's grid."""

from pathlib import Path

import numpy as np
import shapely
lazy import geopandas
lazy import pandas
lazy from geopandas import GeoDataFrame
lazy from pyogrio.errors import DataLayerError, DataSourceError

from geoship.errors import GeoshipError
from geoship.scene.grid import WGS84, Grid

SIDE_POINTS = 33
"""A straight line in one CRS bends in another, so it gets this many points across the scene."""


def read_shapes(path: str | Path, *, in_pixels: bool = False) -> GeoDataFrame:
    """In the file's own CRS: its `ships` layer if it has one, or else all of its layers that have shapes."""
    if not Path(path).exists():
        raise GeoshipError(f"{path}: no such file. Check the path.")
    if not (frames := _layers(Path(path))):
        raise GeoshipError(f"{path}: no shapes can be read from it. Give a GeoPackage, GeoJSON, shapefile or KML file.")
    if not in_pixels:
        for frame in frames:
            _check_crs(path, frame)
        frames = [frame.to_crs(frames[0].crs) if len(frame) else frame for frame in frames]
    return pandas.concat([frame for frame in frames if len(frame)] or frames[:1], ignore_index=True)


def _layers(path: Path) -> list[GeoDataFrame]:
    try:
        if path.suffix.lower() == ".parquet":  # The GDAL in pyogrio's wheels has no driver for it.
            return [geopandas.read_parquet(path)]
        layers = geopandas.list_layers(path).dropna()["name"].tolist()
        if layers and path.suffix.lower() == ".csv":
            frame = geopandas.read_file(path, AUTODETECT_TYPE="YES", EMPTY_STRING_AS_NULL="YES")
            # A CSV cannot name its CRS, but that of geoship's own is known.
            return [frame.set_crs(WGS84) if {"ship_id", "wkt"} <= set(frame) and not frame.crs else frame]
        return [geopandas.read_file(path, layer=name) for name in (["ships"] if "ships" in layers else layers)]
    except DataSourceError, DataLayerError, shapely.errors.GEOSException, ValueError:
        return []


def _check_crs(path: str | Path, frame: GeoDataFrame) -> None:
    if frame.crs and frame.crs.is_engineering:
        raise GeoshipError(f"{path}: it is in pixel or local coordinates. Give a file that has a place on the map.")
    if len(frame) and frame.crs is None:
        raise GeoshipError(f"{path}: it has no CRS. Save it with one; a shapefile needs its .prj file.")
    if len(frame) and frame.crs.is_geographic and np.abs(frame.total_bounds[1::2]).max() > 90:
        raise GeoshipError(
            f"{path}: its coordinates are not longitude, latitude as it says. Save it with its true CRS."
        )


def pixel_shapes(grid: Grid, path: str | Path) -> GeoDataFrame:
    """The features on or near the scene, with all their columns. Others have no sound place on its grid."""
    return _on_grid(grid, read_shapes(path, in_pixels=not grid.crs))


def search_area(grid: Grid, path: str | Path) -> shapely.Geometry:
    """The part of the scene inside a file's polygons. Empty if they miss it."""
    frame = read_shapes(path, in_pixels=not grid.crs)
    frame = frame.set_geometry(frame.make_valid())
    if not (shapely.area(frame.geometry.to_numpy()) > 0).any():
        raise GeoshipError(f"{path}: it has no polygon. Draw the area to search as one.")
    shapes = shapely.make_valid(_on_grid(grid, frame).geometry.to_numpy())
    parts = shapely.get_parts(shapely.union_all(shapes).intersection(shapely.box(0, 0, grid.width, grid.height)))
    return shapely.union_all([shapely.Polygon(), *parts[shapely.area(parts) > 0]])


def _on_grid(grid: Grid, frame: GeoDataFrame) -> GeoDataFrame:
    if grid.crs and len(frame):
        near, step = _surroundings(grid, frame)
        frame = frame[frame.intersects(near)]
        shapes = frame.geometry.to_numpy().copy()
        beyond = ~shapely.covers(near, shapes)
        shapes[beyond] = shapely.intersection(shapely.make_valid(shapes[beyond]), near)
        lonlat = geopandas.GeoSeries(shapely.segmentize(shapes, step), crs=frame.crs).to_crs(WGS84)
        pixels = shapely.transform(lonlat.to_numpy(), grid.to_pixels)
        frame = frame.set_geometry(geopandas.GeoSeries(pixels, frame.index, name=frame.geometry.name))
    return frame.set_crs(None, allow_override=True)


def _surroundings(grid: Grid, frame: GeoDataFrame) -> tuple[shapely.Geometry, float]:
    """In a frame's CRS: boxes well around the scene, and the length of a line that stays straight."""
    xs, ys = np.meshgrid(np.linspace(0, grid.width, SIDE_POINTS), np.linspace(0, grid.height, SIDE_POINTS))
    lon, lat = grid.to_lonlat(np.column_stack([xs.ravel(), ys.ravel()])).T
    lon = (lon + 180) % 360 - 180
    points = geopandas.GeoSeries.from_xy(lon, lat, crs=WGS84).to_crs(frame.crs).get_coordinates().to_numpy()
    boxes, sizes = [], [0.0]
    # The two sides of 180 degrees are a world apart in many a CRS.
    for side in (lon < 0, lon >= 0):
        if len(part := points[side & np.isfinite(points).all(axis=1)]):
            boxes.append(shapely.multipoints(part).envelope)
            sizes.append(np.ptp(part, axis=0).max())
    near = shapely.union_all(shapely.buffer(boxes, max(sizes) / 4, cap_style="square", join_style="mitre"))
    if frame.crs.is_geographic:
        near = shapely.union_all(
            [shapely.transform(near, lambda xy, x=x: xy + np.array([x, 0])) for x in (-360, 0, 360)]
        )
        near &= shapely.box(-540, -90, 540, 90)
    return near, max(max(sizes) / (SIDE_POINTS - 1), 0.01 if frame.crs.is_geographic else 1000)
