"""Matching a result's ships to AIS, in place."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import KDTree

from geoship.ais.assignment import Sightings, best_pairs, candidates
from geoship.ais.reading import MARGIN_DEG, Traffic, read_traffic
from geoship.ais.tracks import KNOT, Vessels, vessels_at
from geoship.errors import GeoshipError
from geoship.output import seals
from geoship.output.contents import centres_of, drawn_by_scene, scene_rows, within
from geoship.output.geopackage import LONLAT, GeoPackage, encode
from geoship.output.globe import to_space
from geoship.output.layout import add_styled_layer, lay_out
from geoship.output.opening import open_result
from geoship.output.schema import MATCHED, ONE_ACQUISITION, SHIPS, UNSEEN, Row, time_text

log = logging.getLogger("geoship")

COVERED_M = 20_000
COVERED_S = 900
"""A ship is in coverage when some vessel was heard within COVERED_M of it, this close to the acquisition."""


@dataclass(frozen=True)
class Matches:
    """Counts for the whole result."""

    matched: int
    no_ais: int
    no_coverage: int
    unseen: int

    def __str__(self) -> str:
        return (
            f"AIS: {self.matched:,} matched, {self.no_ais:,} without AIS, {self.no_coverage:,} out of coverage;"
            f" {self.unseen:,} in AIS but not detected."
        )


@dataclass(frozen=True)
class _Moment:
    """The scenes of one time, their ships, and the vessels near them then."""

    time: float
    scenes: list[Row]
    ships: list[Row]
    vessels: Vessels


def match(path: str | Path, ais_files: Iterable[str | Path], *, time: datetime | None = None) -> Matches:
    """Fill the AIS columns of a GeoPackage's ships and its `ais_unseen` layer, in one transaction.

    `time` is for scenes that have none. Scenes that these files do not reach keep their earlier matches.
    """
    with open_result(path) as file:
        scenes = [scene for scene in scene_rows(file) if scene["footprint"]]
        by_time = _by_time(file, scenes, time)
        bounds = shapely.bounds([scene["footprint"] for scene in scenes])
        times = np.array(sorted(by_time))
        traffic = read_traffic(ais_files, bounds.reshape(-1, 4), times)
        with file.transaction():
            lay_out(file, LONLAT)
            add_styled_layer(file, UNSEEN, LONLAT)
            drawn = drawn_by_scene(file, scenes)
            # The granules of one pass share their vessels, so that none is matched twice or missed in an overlap.
            for one_pass in np.split(times, np.flatnonzero(np.diff(times) > ONE_ACQUISITION.total_seconds()) + 1):
                _match_pass(file, [_moment(file, at, by_time[at], drawn, traffic) for at in one_pass], traffic)
        counts = Counter(dict(file.db.execute("SELECT ais_status, count(*) FROM ships GROUP BY 1").fetchall()))
        unseen = file.value("SELECT count(*) FROM ais_unseen")
        return Matches(counts["matched"], counts["no_ais"], counts["no_coverage"], unseen)


def _by_time(file: GeoPackage, rows: list[Row], time: datetime | None) -> dict[float, list[Row]]:
    if file.srs(SHIPS) != LONLAT:
        raise GeoshipError(f"{file.shown}: its ships are in pixel coordinates. AIS needs a georeferenced scene.")
    timeless = [row["scene"] for row in rows if not row["acquired"]]
    if timeless and not time:
        message = f"{file.shown}: {timeless[0]} has no acquisition time. Give it with --time 2024-03-05T10:56:21Z."
        if len(timeless) == len(rows):
            raise GeoshipError(message)
        log.warning("%s Scenes left unmatched for that reason: %d.", message, len(timeless))
    corrected = len({row["acquired"] for row in rows}) == 1
    by_time = defaultdict(list)
    for row in rows:
        if when := (datetime.fromisoformat(row["acquired"]) if row["acquired"] and not (time and corrected) else time):
            by_time[when.replace(tzinfo=when.tzinfo or UTC).timestamp()].append(row)
    return by_time


def _moment(
    file: GeoPackage, time: float, scenes: list[Row], drawn: dict[str | None, list[Row]], traffic: Traffic
) -> _Moment:
    vessels = vessels_at(traffic.reports, time)
    reached, ships = [], []
    for scene in scenes:
        rows = [row for row in file.select(SHIPS, "scene = ?", scene["scene"]) if row["geometry"]]
        rows += drawn.get(scene["scene"], [])
        # In degrees of longitude this is too short a reach away from the equator, so it is widened there.
        reach = MARGIN_DEG / max(np.cos(np.radians(scene["footprint"].centroid.y)), 0.002)
        if within(scene["footprint"].envelope.buffer(reach), vessels.heard_at).any():
            reached.append(scene)
        else:
            rows = [row for row in rows if row["ais_status"] is None]
        ships += [row | {"gsd_m": scene["gsd_m"]} for row in rows]
    return _Moment(time, reached, ships, vessels)


def _match_pass(file: GeoPackage, moments: list[_Moment], traffic: Traffic) -> None:
    ships: list[Row] = []
    pairs = []
    typed = {r["fid"]: r["mmsi"] for m in moments for r in m.ships if not seals.match_is_untouched(file, r)}
    taken = set(typed.values())
    for moment in moments:
        rows = [row | dict.fromkeys(MATCHED) for row in moment.ships if row["fid"] not in typed]
        file.update(SHIPS, [row for row in rows if row["review"] == "not_ship"], list(MATCHED))
        if not (rows := [row for row in rows if row["review"] != "not_ship"]):
            continue
        columns = (np.array([row[name] for row in rows], float) for name in ("length_m", "axis_deg", "gsd_m"))
        seen, vessels = Sightings(centres_of(rows), *columns), moment.vessels
        heard = KDTree(to_space(vessels.heard_at[vessels.gap_s <= COVERED_S])).query(to_space(seen.lonlat))[0]
        for row, metres in zip(rows, heard, strict=True):
            row["ais_status"] = "no_ais" if metres <= COVERED_M else "no_coverage"
        vessels = vessels[np.array([mmsi not in taken for mmsi in vessels.mmsi], bool)]
        lengths = np.array([traffic.lengths.get(mmsi) for mmsi in vessels.mmsi], float)
        ship, vessel, odds, apart = candidates(seen, vessels, lengths)
        pairs.append((ship + len(ships), vessels.mmsi[vessel].astype(int), odds, apart))
        ships += rows
    if pairs:
        ship, mmsi, odds, apart = map(np.concatenate, zip(*pairs, strict=True))
        for index in best_pairs(ship, mmsi, odds):
            taken.add(number := int(mmsi[index]))
            found = "matched", number, traffic.names.get(number), round(float(apart[index]), 1)
            ships[ship[index]].update(zip(MATCHED, found, strict=True))
    file.update(SHIPS, ships, list(MATCHED))
    seals.seal(file, ships, seals.MATCH)
    _write_unseen(file, moments, traffic, taken)


def _write_unseen(file: GeoPackage, moments: list[_Moment], traffic: Traffic, taken: set[int]) -> None:
    scenes = [(moment, scene) for moment in moments for scene in moment.scenes]
    taken = taken | {row["mmsi"] for _, scene in scenes for row in seals.clear_unseen(file, scene["scene"])}
    rows = []
    for moment, scene in scenes:
        vessels = moment.vessels[within(scene["footprint"], moment.vessels.lonlat)]
        for index, shape in enumerate(encode(shapely.points(vessels.lonlat), LONLAT)):
            if (mmsi := int(vessels.mmsi[index])) not in taken:
                taken.add(mmsi)
                speed = float(vessels.speed[index] / KNOT)
                rows.append(
                    {
                        "geometry": shape,
                        "scene": scene["scene"],
                        "mmsi": mmsi,
                        "vessel_name": traffic.names.get(mmsi),
                        "lon": round(float(vessels.lonlat[index, 0]), 6),
                        "lat": round(float(vessels.lonlat[index, 1]), 6),
                        "length_m": traffic.lengths.get(mmsi),
                        "speed_kn": None if np.isnan(speed) else round(speed, 1),
                        "acquired": time_text(datetime.fromtimestamp(moment.time, UTC)),
                        "ais_gap_s": round(float(vessels.gap_s[index])),
                        "ais_error_m": round(float(vessels.error_m[index])),
                    }
                )
    file.insert(UNSEEN, rows)
    seals.seal(file, rows, seals.VESSEL)
