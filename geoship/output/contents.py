"""Reading a result back, scene by scene."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

import numpy as np
import shapely
from numpy.typing import NDArray

from geoship.hulls import Floats
from geoship.output.geopackage import LONLAT, GeoPackage, shapes_of
from geoship.output.globe import unwrapped
from geoship.output.schema import NO_SUCH_SCENE, ONE_ACQUISITION, SCENES, SHIPS, Row


def scene_rows(file: GeoPackage) -> list[Row]:
    """With each one's shape under "footprint": None where nothing was searched."""
    rows = file.select(SCENES)
    return [row | {"footprint": footprint} for row, footprint in zip(rows, shapes_of(rows), strict=True)]


def drawn_by_scene(file: GeoPackage, scenes: Sequence[Row]) -> dict[str | None, list[Row]]:
    """Hulls that name no scene, by the scene under them. Under None if there is none, or several of different times."""
    rows = file.select(SHIPS, f"scene IS NULL OR {NO_SUCH_SCENE}")
    centres = centres_of(rows)
    under: list[list[Row]] = [[] for _ in rows]
    for scene in scenes:
        if rows and scene["footprint"]:
            for index in np.flatnonzero(within(scene["footprint"], centres, wraps=file.srs(SHIPS) == LONLAT)):
                under[index].append(scene)
    drawn: dict[str | None, list[Row]] = defaultdict(list)
    for row, found in zip(rows, under, strict=True):
        times = [datetime.fromisoformat(scene["acquired"]) for scene in found if scene["acquired"]]
        plain = len(found) == 1 or (len(found) == len(times) > 1 and max(times) - min(times) <= ONE_ACQUISITION)
        drawn[found[0]["scene"] if plain else None].append(row)
    return drawn


def centres_of(rows: Sequence[Row]) -> Floats:
    """Of the outlines, which the analyst may have moved. NaN for a row that has none."""
    return shapely.bounds(shapely.centroid(shapes_of(rows)))[:, :2]


def within(area: shapely.Geometry, points: Floats, *, wraps: bool = True) -> NDArray[np.bool_]:
    return shapely.contains_xy(area, unwrapped(points, area.centroid.x) if wraps else points)
