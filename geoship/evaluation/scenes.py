"""Score the ships of whole scenes: a detection matches a label whose polygon, grown by 2 pixels, holds its centre."""

import math
from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame
from numpy.typing import ArrayLike, NDArray
from pyproj import Proj

from geoship.datasets.shapes import is_upright
from geoship.evaluation.matching import UNMATCHED, Indices, pair_off, rates
from geoship.hulls import Floats, Hulls

GROWTH_PX = 2.0


@dataclass(frozen=True, slots=True)
class SceneScores:
    """What cannot be known, such as recall with no labels, is NaN."""

    labels: int
    detections: int
    true_positives: int
    false_positives: int
    false_negatives: int
    ignored: int
    precision: float
    recall: float
    f1: float
    length_error_m: float
    """The median over matched ships, without sign."""
    length_bias_m: float
    """The median with its sign: above 0, detections are too long."""
    axis_error_deg: float
    """The median over matched ships where both sides are oriented."""


@dataclass(frozen=True, slots=True, eq=False)
class Matches:
    """Arrays that run along the rows of the ships, but for `found`."""

    partner: Indices
    """The position of the matched label, or -1."""
    ignored: NDArray[np.bool_]
    length_error_m: Floats
    axis_error_deg: Floats
    found: NDArray[np.bool_]
    """Runs along the labels."""

    @property
    def matched(self) -> NDArray[np.bool_]:
        return self.partner != UNMATCHED

    @property
    def false_alarm(self) -> NDArray[np.bool_]:
        return ~self.matched & ~self.ignored


def match_ships(
    ships: GeoDataFrame,
    truth: GeoDataFrame,
    gsd_m: float,
    *,
    ignore: GeoDataFrame | None = None,
    ignore_under_m: float = 0,
) -> Matches:
    """Match the ships of one scene, which need a `score` column, to its labels. Each frame may have any CRS.

    An unmatched ship is ignored if it is shorter than `ignore_under_m` or its centre is in a polygon of `ignore`.
    """
    ground = _ground_around(ships if len(ships) else truth)
    outlines, labels = _in_metres(ships, ground), _in_metres(truth, ground)
    centres = shapely.centroid(outlines)
    ship, label = shapely.STRtree(labels).query(centres, "dwithin", GROWTH_PX * gsd_m)
    apart = shapely.distance(centres[ship], shapely.centroid(labels[label]))
    partner = pair_off(_column(ships, "score", 1.0), ship, label, apart)
    matched = partner != UNMATCHED

    seen, true = _rectangles(outlines), _rectangles(labels)[partner[matched]]
    length = _column(ships, "length_m", seen.length)
    ignored = length < ignore_under_m
    if ignore is not None:
        ignored[shapely.STRtree(_in_metres(ignore, ground)).query(centres, "intersects")[0]] = True

    length_error, axis_error = np.full((2, len(ships)), np.nan)
    length_error[matched] = np.where(true.length > 0, length[matched] - true.length, np.nan)
    turn = np.abs((np.degrees(seen.angle[matched] - true.angle) + 90) % 180 - 90)
    upright = _column(truth, "upright", is_upright(truth)) > 0
    both_oriented = ~np.isnan(_column(ships, "axis_deg", 0.0))[matched] & ~upright[partner[matched]]
    axis_error[matched] = np.where(both_oriented, turn, np.nan)
    return Matches(partner, ignored & ~matched, length_error, axis_error, np.isin(np.arange(len(truth)), partner))


def score_matches(*scenes: Matches) -> SceneScores:
    """The scores of one or more scenes, pooled."""

    def pooled(name: str) -> NDArray[np.generic]:
        return np.concatenate([getattr(scene, name) for scene in scenes])

    found, missed = int(pooled("found").sum()), int((pooled("found") == 0).sum())
    false_alarms, ignored = int(pooled("false_alarm").sum()), int(pooled("ignored").sum())
    counts = (found + missed, found + false_alarms + ignored, found, false_alarms, missed, ignored)
    lengths, axes = pooled("length_error_m"), pooled("axis_error_deg")
    return SceneScores(*counts, *rates(found, false_alarms, missed), *map(_median, (np.abs(lengths), lengths, axes)))


def _ground_around(frame: GeoDataFrame) -> Proj:
    """Metres on the ground, true to a part in a thousand for 500 km around the frame's first point."""
    lon, lat = shapely.get_coordinates(frame.geometry[:1].to_crs(4326))[0] if len(frame) else (0, 0)
    return Proj(proj="aeqd", lon_0=lon, lat_0=lat, ellps="WGS84")


def _in_metres(frame: GeoDataFrame, ground: Proj) -> NDArray[np.object_]:
    if not len(frame):
        return np.empty(0, object)
    return shapely.transform(frame.geometry.to_crs(4326).to_numpy(), ground, interleaved=False)


def _rectangles(outlines: NDArray[np.object_]) -> Hulls:
    return Hulls.from_outlines(map(shapely.get_coordinates, outlines))


def _column(frame: GeoDataFrame, name: str, otherwise: ArrayLike) -> Floats:
    return frame[name].to_numpy(float, na_value=np.nan) if name in frame else np.full(len(frame), otherwise, float)


def _median(values: ArrayLike) -> float:
    known = np.ma.masked_invalid(values).compressed()
    return float(np.median(known)) if len(known) else math.nan
