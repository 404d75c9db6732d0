"""Which new detections are ships that a result already holds."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geoship.output.globe import east_north, to_space

ON_TOP = 0.3
"""Two outlines that share this much of the smaller one's area are of one ship."""
SLACK_PX = 1.5
"""Two granules resample the same pixels differently, which can part two outlines of one thin boat."""


def covered(new: NDArray[Any], old: NDArray[Any]) -> NDArray[np.intp]:
    """The new outlines that lie on top of an old one."""
    old = shapely.make_valid(old)
    one, other = shapely.STRtree(old).query(new, "intersects")
    return one[_on_top(new[one], old[other])]


def twins(new: NDArray[Any], old: NDArray[Any], gsd_m: float) -> list[tuple[int, int]]:
    """Pairs of a new and an old outline, in metres, that are one ship seen in two granules. One to one."""
    slack = SLACK_PX * gsd_m
    one, other = shapely.STRtree(old).query(new, "dwithin", slack)
    apart = shapely.distance(shapely.centroid(new[one]), shapely.centroid(old[other]))
    near = np.flatnonzero(_on_top(new[one], old[other]) | (apart <= slack))
    pairs: dict[int, int] = {}
    taken = set()
    for index in near[np.argsort(apart[near], kind="stable")]:
        if one[index] not in pairs and other[index] not in taken:
            pairs[int(one[index])] = int(other[index])
            taken.add(other[index])
    return list(pairs.items())


def in_metres(shapes: NDArray[Any], origin: tuple[float, float]) -> NDArray[Any]:
    """Outlines on the plane around `origin`, where 180 degrees is no seam. Those over the horizon are dropped."""
    centres = shapely.bounds(shapes)[:, :2]
    visible = (to_space(centres) * to_space(np.array(origin))).sum(axis=1) > 0
    return shapely.transform(np.where(visible, shapes, None), lambda lonlat: east_north(lonlat, np.array(origin)))  # type: ignore[call-overload]


def _on_top(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.bool_]:
    smaller = np.minimum(shapely.area(first), shapely.area(second))
    return shapely.area(shapely.intersection(first, second)) > ON_TOP * smaller
