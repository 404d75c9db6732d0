"""Which vessel is which ship: the likeliest pairing of all, one to one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from geoship.ais.tracks import Vessels
from geoship.hulls import Floats
from geoship.output.globe import east_north, to_space

PLACE_M = 20
"""One standard deviation of a scene's georeferencing and a vessel's GPS together."""
CLOCK_S = 8
"""Of the moment that a ship was imaged: a granule has one time, and takes 16 s to scan."""
ANTENNA = 0.28
"""Of the distance from a hull's centre to its antenna, as a share of its length. The antenna is often far aft."""
GATE = 4.5
"""Standard deviations beyond which a ship is not the vessel."""
CHANCE = 5e-9
"""For each square metre, the odds of a ship without AIS lying where an undetected vessel is."""
CANDIDATES = 16
"""The nearest ships that each vessel is tried with, which keeps a marina linear."""

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Sightings:
    """Detected ships, as parallel arrays with NaN for what is unknown."""

    lonlat: Floats
    length_m: Floats
    axis_deg: Floats
    gsd_m: Floats


def candidates(ships: Sightings, vessels: Vessels, lengths: Floats) -> tuple[Indices, Indices, Floats, Floats]:
    """Possible pairs: the ship, the vessel, the log odds that they are one, and the metres between them."""
    count = min(CANDIDATES, len(ships.lonlat))
    ship = KDTree(to_space(ships.lonlat)).query(to_space(vessels.lonlat), list(range(1, count + 1)))[1].ravel()
    vessel = np.repeat(np.arange(len(lengths)), count)
    track, told, seen, gsd = vessels[vessel], lengths[vessel], ships.length_m[ship], ships.gsd_m[ship]
    offset = east_north(ships.lonlat[ship], track.lonlat)

    size = np.nan_to_num(np.where(np.isnan(told), seen, told), nan=100)
    spread = (PLACE_M**2 + gsd**2 + track.error_m**2 + (0.04 * size) ** 2)[:, None, None] * np.eye(2)
    spread += _along(ships.axis_deg[ship], ANTENNA * size) + _along(track.course, CLOCK_S * np.nan_to_num(track.speed))
    squared = (offset * np.linalg.solve(spread, offset[..., None])[..., 0]).sum(axis=1)
    # Student's t rather than a normal, since a vessel sometimes does what its reports do not show.
    odds = -np.log(2 * np.pi * CHANCE * np.sqrt(np.linalg.det(spread))) - 5 * np.log1p(squared / 8)

    odds += _agreement(np.log(seen / told), np.hypot(0.15, 2 * gsd / told), among=3)
    turn = (ships.axis_deg[ship] - track.heading + 90) % 180 - 90
    odds += _agreement(turn, np.hypot(10 + track.gap_s / 30, np.degrees(gsd / size)), among=180)
    # A wake can double a boat, but a tanker is not the pilot boat alongside it.
    absurd = np.fmax(seen / told, told / seen) > 2.5 + 6 * gsd / np.fmin(seen, told)
    apart = np.linalg.norm(to_space(ships.lonlat[ship]) - to_space(track.lonlat), axis=1)
    kept = (squared < GATE**2) & (odds > 0) & ~absurd & (apart < 2 * np.hypot(*offset.T) + 1)
    return ship[kept], vessel[kept], odds[kept], apart[kept]


def best_pairs(ship: Indices, vessel: Indices, odds: Floats) -> Indices:
    """The places, among these candidates, of the one-to-one choice with the greatest total odds."""
    if not len(odds):
        return np.empty(0, np.intp)
    (ships, rows), (vessels, columns) = (np.unique(ids, return_inverse=True) for ids in (ship, vessel))
    # Each ship has a column of its own for staying unmatched. Costs are positive, since zero would mean no edge.
    alone, top = np.arange(len(ships)), odds.max() + 1
    places = np.r_[rows, alone].astype(np.int32), np.r_[columns, len(vessels) + alone].astype(np.int32)
    # Whole numbers, because rounding errors can keep the solver going round for ever.
    costs = np.round(1000 * np.r_[top - odds, np.full(len(ships), top)])
    chosen = min_weight_full_bipartite_matching(coo_array((costs, places)).tocsr())[1]
    return np.flatnonzero(chosen[rows] == columns)


def _along(degrees: Floats, deviation: Floats) -> Floats:
    """The covariance of an error along a direction, or in any direction where that is unknown."""
    unit = np.column_stack([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    shape = np.where(np.isnan(degrees)[:, None, None], np.eye(2) / 2, unit[:, :, None] * unit[:, None])
    return shape * deviation[:, None, None] ** 2


def _agreement(difference: Floats, deviation: Floats, *, among: float) -> Floats:
    """Log odds of a difference against one at random in a range of `among`. One value in 20 is simply wrong."""
    density = np.exp(-((difference / deviation) ** 2) / 2) / (deviation * np.sqrt(2 * np.pi))
    return np.nan_to_num(np.log(0.95 * density * among + 0.05))
