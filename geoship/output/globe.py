"""Longitudes and latitudes: metres on the WGS 84 ellipsoid, and the seam at 180 degrees."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geoship.hulls import Floats

RADIUS_M = 6378137.0
ECCENTRICITY_SQUARED = 6.69437999014e-3


def unwrapped(lonlat: Floats, near: Floats | float) -> Floats:
    """The same points, with longitudes within 180 degrees of `near`."""
    moved = np.array(lonlat, float)
    moved[..., 0] -= 360 * np.round((moved[..., 0] - near) / 360)
    return moved


def to_space(lonlat: Floats) -> Floats:
    """Earth-centred metres. Over a few kilometres, a straight line there is the distance on the ellipsoid."""
    lon, lat = np.moveaxis(np.radians(lonlat), -1, 0)
    normal = RADIUS_M / np.sqrt(1 - ECCENTRICITY_SQUARED * np.sin(lat) ** 2)
    ring = normal * np.cos(lat)
    return np.stack([ring * np.cos(lon), ring * np.sin(lon), normal * (1 - ECCENTRICITY_SQUARED) * np.sin(lat)], -1)


def from_space(xyz: Floats) -> Floats:
    """The longitude and latitude of points on the ellipsoid, or close to it."""
    x, y, z = np.moveaxis(xyz, -1, 0)
    return np.degrees(np.stack([np.arctan2(y, x), np.arctan2(z, (1 - ECCENTRICITY_SQUARED) * np.hypot(x, y))], -1))


def heading_in_space(lonlat: Floats, degrees: Floats) -> Floats:
    """Earth-centred unit vectors for directions clockwise from north."""
    lon, lat = np.moveaxis(np.radians(lonlat), -1, 0)
    east, north = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
    outwards = -north * np.sin(lat)
    x, y = outwards * np.cos(lon) - east * np.sin(lon), outwards * np.sin(lon) + east * np.cos(lon)
    return np.stack([x, y, north * np.cos(lat)], -1)


def east_north(lonlat: Floats, origin: Floats) -> Floats:
    """Metres east and north of `origin`, on the plane that touches the ellipsoid there."""
    x, y, z = np.moveaxis(to_space(lonlat) - to_space(origin), -1, 0)
    lon, lat = np.moveaxis(np.radians(origin), -1, 0)
    outwards = x * np.cos(lon) + y * np.sin(lon)
    return np.stack([y * np.cos(lon) - x * np.sin(lon), z * np.cos(lat) - outwards * np.sin(lat)], -1)


def cut_at_180(shapes: NDArray[Any]) -> NDArray[Any]:
    """As RFC 7946 asks: a polygon that reaches past 180 degrees becomes a part on each side."""
    shapes = shapes.copy()
    for index in np.flatnonzero((np.abs(shapely.bounds(shapes)[:, ::2]) > 180).any(axis=1)):
        turns = [shapely.transform(shapes[index], lambda xy, by=by: xy + np.array([by, 0])) for by in (0, -360, 360)]
        shapes[index] = polygons_in(shapely.intersection(turns, shapely.box(-180, -90, 180, 90)))
    return shapes


def polygons_in(shapes: Any) -> shapely.MultiPolygon:
    """Without the lines and points that cutting leaves."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return shapely.MultiPolygon(list(parts[shapely.area(parts) > 0]))
