"""One hull for each ship, from the candidates of overlapping cells, tiles and passes."""

import numpy as np
import shapely
from numpy.typing import NDArray

from geoship.hulls import Floats, Hulls

SAME_IOU = 0.35
SAME_UPRIGHT_IOU = 0.6
"""The papers' threshold. The upright boxes of ships moored side by side overlap much more than their hulls do."""
INSIDE = 0.7
"""A hull with this share of its area in another is a part of the same ship."""
THINNEST_PX = 3.0
"""Thinner hulls are compared at this beam, since a pixel's error would otherwise part two views of one boat."""

Indices = NDArray[np.intp]


def merge(hulls: Hulls) -> Hulls:
    """Drop each hull that a better one covers. The result is best first, whatever the order given."""
    hulls = hulls[np.lexsort((hulls.label, hulls.length, hulls.x, hulls.y, -hulls.score))]
    if len(hulls) < 2:
        return hulls
    length, beam = np.maximum(hulls.length, THINNEST_PX), np.maximum(hulls.beam, THINNEST_PX)
    wide = Hulls(hulls.x, hulls.y, length, beam, hulls.angle, hulls.score, hulls.label)
    better, worse = _neighbours(wide)
    shared = shared_area(wide[better], wide[worse])
    area = length * beam
    iou = shared / (area[better] + area[worse] - shared)
    inside = shared > INSIDE * np.minimum(area[better], area[worse])
    same = np.where(hulls.oriented[better], (iou > SAME_IOU) | inside, iou > SAME_UPRIGHT_IOU)
    return hulls[_survivors(len(hulls), better[same], worse[same])]


def shared_area(first: Hulls, second: Hulls) -> Floats:
    """The exact area that each hull of `first` shares with its partner in `second`.

    In the first hull's frame it is an upright box, and by Green's theorem the area is the integral of x, clamped to
    the box, along the part of the second hull's outline that lies level with the box.
    """
    angle = np.nan_to_num(first.angle)[:, None]
    dx, dy = (second.corners() - first.centres[:, None]).transpose(2, 0, 1)
    x, y = dx * np.cos(angle) + dy * np.sin(angle), dy * np.cos(angle) - dx * np.sin(angle)
    half_x, half_y = first.length[:, None] / 2, first.beam[:, None] / 2
    run, rise = np.roll(x, -1, axis=1) - x, np.roll(y, -1, axis=1) - y
    y0, y1 = np.clip(y, -half_y, half_y), np.clip(y + rise, -half_y, half_y)
    slope = run / np.where(np.abs(rise) < 1e-9, np.inf, rise)
    x0, x1 = x + slope * (y0 - y), x + slope * (y1 - y)
    c0, c1 = np.clip(x0, -half_x, half_x), np.clip(x1, -half_x, half_x)
    upright = np.abs(x1 - x0) < 1e-6
    mean_x = np.where(upright, c0, (c1 * (x1 - c1 / 2) - c0 * (x0 - c0 / 2)) / np.where(upright, 1, x1 - x0))
    return np.abs((mean_x * (y1 - y0)).sum(axis=1))


def _neighbours(hulls: Hulls) -> tuple[Indices, Indices]:
    """Pairs of hulls, the earlier first, where the centre of one lies in the other's envelope."""
    boxes = shapely.box(*hulls.envelopes().T)
    one, other = shapely.STRtree(shapely.points(hulls.centres)).query(boxes)
    pairs = np.unique((np.minimum(one, other) * len(hulls) + np.maximum(one, other))[one != other])
    return np.divmod(pairs, len(hulls))


def _survivors(count: int, better: Indices, worse: Indices) -> NDArray[np.bool_]:
    """Greedy suppression in rounds: a hull that no undecided one beats is kept, and those it beats are dropped."""
    kept = np.ones(count, bool)
    while len(better):
        beaten = np.zeros(count, bool)
        beaten[worse] = True
        kept[worse[~beaten[better]]] = False
        undecided = kept[better] & kept[worse]
        better, worse = better[undecided], worse[undecided]
    return kept
