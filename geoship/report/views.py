"""Each scene as the page draws it: its picture, with ships, vessels and the area searched placed on it."""

import json
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from rasterio.windows import Window

from geoship.errors import GeoshipError
from geoship.output.geopackage import shapes_of
from geoship.output.schema import Row
from geoship.report.pictures import take_pictures
from geoship.scene import Scene, describe

log = logging.getLogger("geoship")

SURROUNDINGS = 1.9
"""A thumbnail's side, in lengths of its ship."""
SIDE_PX = 32, 3000
MARGIN_PX = 32


def add_view(row: Row, ships: Sequence[Row], unseen: Sequence[Row], *, folder: Path, overview_px: int) -> None:
    """Give the scene's row a "view", and each ship and vessel its place "at" and its thumbnail if "pictured"."""
    if not row["footprint"]:
        return
    scene = _find(row, folder)
    if not scene:
        row["remark"] = "Its file has moved, changed or is out of reach, so there are no pictures."
        log.warning("%s: %s Put it beside the GeoPackage to get them.", row["source"], row["remark"])
        return
    footprint = shapely.transform(row["footprint"], scene.to_pixels)
    bounds = np.array(footprint.bounds).reshape(2, 2) + np.array([[-MARGIN_PX], [MARGIN_PX]])
    corner, end = np.clip(bounds, 0, (scene.width, scene.height)).round().astype(int)
    view = Window(*corner.tolist(), *(end - corner).tolist())

    items = [item for item in [*ships, *unseen] if item["geometry"]]
    shapes = shapely.transform(shapes_of(items), scene.to_pixels) if items else np.empty(0, object)
    centres = shapely.bounds(shapely.centroid(shapes))[:, :2]
    # A vessel is only a point, so its thumbnail takes in its length and the doubt about its place.
    told = np.array([(item.get("length_m") or 0) + 2 * (item.get("ais_error_m") or 0) for item in items]) / scene.gsd_m
    lengths = np.where(shapely.area(shapes) > 0, 2 * shapely.minimum_bounding_radius(shapes), told)
    sides = np.clip(np.ceil(SURROUNDINGS * lengths), *SIDE_PX)
    inside = ((centres >= corner) & (centres <= end)).all(axis=1)
    for index in np.flatnonzero(inside):
        items[index]["at"] = (centres[index] - corner).round(1).tolist()
    pictured = np.flatnonzero(inside & np.array([item["pictured"] for item in items], bool))
    squares = np.column_stack([centres - sides[:, None] / 2, sides])[pictured].round().astype(int)

    overview, thumbnails = take_pictures(scene, view, squares, overview_px)
    for index, square, thumbnail in zip(pictured, squares, thumbnails, strict=True):
        outline = (shapely.get_coordinates(shapes[index]) - square[:2]) / square[2] * 100
        items[index] |= {"picture": thumbnail, "outline": _path(outline), "across_m": round(square[2] * scene.gsd_m)}
    rings = shapely.get_rings(shapely.get_parts(footprint.simplify(max(view.width, view.height) / overview_px)))
    row["view"] = {
        "picture": overview,
        "size": [view.width, view.height],
        "searched": "".join(_path(shapely.get_coordinates(ring) - corner) for ring in rings),
    }
    row["area_km2"] = round(footprint.area * scene.gsd_m**2 / 1e6, 2)


def _find(row: Row, folder: Path) -> Scene | None:
    """The same pixels, where they were or beside the result."""
    settings = json.loads(row["settings"] or "{}")
    for source in dict.fromkeys([row["source"], str(folder / Path(row["source"]).name)]):
        with suppress(GeoshipError):
            scene = describe(source, bands=settings.get("bands"), gsd=settings.get("gsd"))
            if scene.fingerprint == row["fingerprint"]:
                return scene
    return None


def _path(points: NDArray[Any]) -> str:
    return f"M{' '.join(f'{value:.1f}' for value in points.ravel())}Z"
