"""Where each vessel was at one moment, and how sure that is."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from geoship.ais.reading import WINDOW_S, Reports
from geoship.hulls import Floats
from geoship.output.globe import from_space, heading_in_space, to_space

KNOT = 1852 / 3600
STILL = 1 * KNOT
"""Below this, speed and course are mostly the receiver's noise."""
FASTEST = 60 * KNOT
"""Two reports that imply more are not of one track: a glitch, or two vessels with one MMSI."""
SWING = 0.15
"""Metres a second that a vessel at anchor may drift unseen."""
UNKNOWN_SPEED = 4 * KNOT


@dataclass(frozen=True)
class Vessels:
    """Parallel arrays, one for each MMSI. Speeds are in metres a second, and angles in degrees from north."""

    mmsi: Floats
    lonlat: Floats
    error_m: Floats
    """One standard deviation of the position, from the time without reports alone."""
    speed: Floats
    course: Floats
    heading: Floats
    gap_s: Floats
    """To the nearest report."""
    heard_at: Floats
    """That report's longitude and latitude."""

    def __getitem__(self, which: NDArray[Any]) -> Self:
        return type(self)(*(getattr(self, column.name)[which] for column in fields(self)))


def vessels_at(reports: Reports, time: float) -> Vessels:
    """Between two reports along a curve that fits both velocities; from a single one by dead reckoning."""
    near, far = _around(reports, time)
    (start, velocity), (end, far_velocity) = _motion(near), _motion(far)
    ahead, span = time - near["time"], far["time"] - near["time"]
    paired = (span != 0) & (_norm(end - start) < FASTEST * np.abs(span) + 100)
    span = np.where(paired, span, np.inf)
    share, chord = ahead / span, (end - start) / span[:, None]

    # A vessel that gives no velocity, or is still at both reports, is taken along the chord between them.
    told = ~np.isnan(velocity[:, 0])
    drifting = (paired & (near["speed"] < STILL) & (far["speed"] < STILL))[:, None]
    velocity, far_velocity = (np.where(np.isnan(v) | drifting, chord, v) for v in (velocity, far_velocity))
    part = share[:, None]
    bend = (1 - part) * ((1 - part) * (velocity - chord) - part * (far_velocity - chord))
    lonlat = from_space(start + ahead[:, None] * (chord + bend))

    now = (1 - part) * velocity + part * far_velocity
    speed = np.where(told | paired, _norm(now), near["speed"])
    east, north = ((now * heading_in_space(lonlat, np.full(len(now), way))).sum(axis=1) for way in (90, 0))
    course = np.where(told | paired, np.degrees(np.arctan2(east, north)), np.nan)
    turn = np.nan_to_num((far["heading"] - near["heading"] + 180) % 360 - 180)
    heading = np.where(speed > 3 * STILL, course, near["heading"] + share * turn)

    # How far the true velocity may be from the one used: little on a steady course that two reports confirm.
    manoeuvre = _norm(velocity - chord) + _norm(far_velocity - chord)
    doubt = np.select(
        [paired & told, paired | told],
        [0.04 * speed + 0.12 * manoeuvre, 0.2 * speed],
        np.nan_to_num(speed, nan=UNKNOWN_SPEED),
    )
    error = np.abs(ahead) * (1 - share) * (SWING + doubt)
    return Vessels(near["mmsi"], lonlat, error, speed, course, heading, np.abs(ahead), _lonlat(near))


def _around(reports: Reports, time: float) -> tuple[Reports, Reports]:
    """Each vessel's nearest report, and its nearest on the other side of `time`, or the same again."""
    reports = reports[bisect_left(reports["time"], time - WINDOW_S) : bisect_right(reports["time"], time + WINDOW_S)]
    reports = reports[np.lexsort((np.abs(reports["time"] - time), reports["mmsi"]))]
    reports["speed"] *= KNOT
    _, nearest, vessel = np.unique(reports["mmsi"], return_index=True, return_inverse=True)
    late = reports["time"] > time
    beyond = np.flatnonzero(late != late[nearest][vessel])
    both, first = np.unique(vessel[beyond], return_index=True)
    other = nearest.copy()
    other[both] = beyond[first]
    return reports[nearest], reports[other]


def _motion(reports: Reports) -> tuple[Floats, Floats]:
    """Earth-centred position and velocity, which is NaN where the report does not give it."""
    velocity = heading_in_space(_lonlat(reports), reports["course"]) * reports["speed"][:, None]
    return to_space(_lonlat(reports)), np.where(reports["speed"][:, None] < STILL, 0, velocity)


def _lonlat(reports: Reports) -> Floats:
    return np.column_stack([reports["lon"], reports["lat"]])


def _norm(vectors: Floats) -> Floats:
    return np.linalg.norm(vectors, axis=1)
