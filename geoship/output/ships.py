"""From hulls in a scene's pixels to ships on the map."""

from collections import Counter
from hashlib import sha256

import numpy as np
import shapely
from numpy.typing import NDArray

from geoship import flags
from geoship.cards import Card
from geoship.hulls import Floats, Hulls
from geoship.output.globe import east_north, polygons_in, unwrapped
from geoship.output.schema import Ships, no_ships, ships_of, time_text
from geoship.scene import Scene, in_cloud

STRAIGHT_PX = 200
"""A footprint's side bends in longitude and latitude, so it gets a vertex this often."""


def ship_table(scene: Scene, hulls: Hulls, card: Card, *, name: str, at_edge: NDArray[np.bool_]) -> Ships:
    """Georeference, measure and flag. Without georeferencing, the polygons are in the file's pixels."""
    if not len(hulls):
        return no_ships()
    corners = scene.to_lonlat(hulls.corners().reshape(-1, 2)).reshape(-1, 4, 2)
    columns = {
        "ship_id": _ids(scene, hulls),
        "scene": name,
        "label": np.array(card.classes, object)[hulls.label],
        "score": np.round(hulls.score.astype(float), 4),
        "acquired": time_text(scene.acquired),
        "at_edge": at_edge,
        "in_cloud": in_cloud(scene, hulls.centres),
        "review": "unreviewed",
    }
    if scene.georeferenced:
        centres = unwrapped(scene.to_lonlat(hulls.centres), 0)
        corners = unwrapped(corners, centres[:, :1])
        length, beam, axis = _measure(east_north(corners, centres[:, None]))
        columns |= {
            "lon": centres[:, 0].round(8),
            "lat": centres[:, 1].round(8),
            "axis_deg": np.where(hulls.oriented, axis.round(1) % 180, np.nan),
            "inland": flags.inland(centres),
        }
    else:
        length, beam, _ = _measure(hulls.corners() * scene.gsd_m)
    columns |= {"length_m": length.round(2), "beam_m": np.where(hulls.oriented, beam.round(2), np.nan)}
    return ships_of(columns, shapely.polygons(corners))


def footprint_of(scene: Scene, searched: shapely.Geometry) -> shapely.MultiPolygon:
    """An area of working pixels in longitude and latitude, in one piece across 180 degrees."""
    if searched.is_empty or not scene.georeferenced:
        return polygons_in(searched if searched.is_empty else shapely.transform(searched, scene.to_lonlat))
    middle = unwrapped(scene.to_lonlat(shapely.get_coordinates(searched.centroid)), 0)[0, 0]
    parts = []
    for part in polygons_in(shapely.segmentize(searched, STRAIGHT_PX)).geoms:
        rings = (scene.to_lonlat(shapely.get_coordinates(ring)) for ring in shapely.get_rings(part))
        outline, *holes = (_ring_area(ring, middle) for ring in rings)
        parts.append(outline - shapely.union_all(holes) if holes else outline)
    return polygons_in(shapely.union_all(parts))


def _ring_area(ring: Floats, middle: float) -> shapely.Geometry:
    ring = unwrapped(ring, middle)
    ring[:, 0] = np.unwrap(ring[:, 0], period=360)
    if abs(ring[-1, 0] - ring[0, 0]) > 180:  # It goes round a pole, and closes along the map's edge.
        pole = np.copysign(90, ring[0, 1])
        ring = np.vstack([ring, [ring[-1, 0], pole], [ring[0, 0], pole]])
    return polygons_in(shapely.make_valid(shapely.Polygon(ring)))


def _measure(corners: Floats) -> tuple[Floats, Floats, Floats]:
    """Length, beam and degrees from the y axis towards the x axis, from corners in metres."""
    first, second = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 1]
    sides = np.hypot(*first.T), np.hypot(*second.T)
    along = np.where((sides[0] >= sides[1])[:, None], first, second)
    return np.maximum(*sides), np.minimum(*sides), np.degrees(np.arctan2(*along.T)) % 180


def _ids(scene: Scene, hulls: Hulls) -> list[str]:
    """By scene and pixel rather than by rank, so that one more ship does not rename the others."""
    prefix = sha256(scene.fingerprint.encode()).hexdigest()[:10]
    seen: Counter[str] = Counter()
    ids = []
    for column, row in hulls.centres.astype(int).tolist():
        place = f"{prefix}-x{column}-y{row}"
        seen[place] += 1
        ids.append(place if seen[place] == 1 else f"{place}-{seen[place]}")
    return ids
