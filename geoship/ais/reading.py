"""The few reports that matter, out of files of millions."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from geoship.ais import values
from geoship.ais.tables import REQUIRED, Batch, Table, find_tables
from geoship.errors import GeoshipError
from geoship.hulls import Floats

log = logging.getLogger("geoship")

WINDOW_S = 1800
"""A report further than this from an acquisition says too little of where a vessel was."""
MARGIN_DEG = 0.3
"""Of latitude: as far as a fast ship goes in that time."""
CELLS = 10
"""In a degree, of the grid that marks the places wanted."""
REPORT = np.dtype([(name, float) for name in ("mmsi", "time", "lon", "lat", "speed", "course", "heading")])
LIMITS = {"speed": 102.2, "course": 360, "heading": 360}
"""From these up, a value means "not available"."""
LONGEST_M = 1022
"""The most that a message can state."""
NOT_SHIPS = "(?i)base|aton|aid|sar|search|overboard|beacon"
Reports = NDArray[np.void]


@dataclass
class Traffic:
    """Each vessel's last report before each acquisition and its first after, in order of time."""

    reports: Reports = field(default_factory=lambda: np.empty(0, REPORT))
    names: dict[float, str] = field(default_factory=dict)
    lengths: dict[float, float] = field(default_factory=dict)


def check(paths: Iterable[str | Path]) -> None:
    """Raise now, rather than after a long detection, if a file is not AIS that can be read."""
    for table in find_tables(paths):
        _inspect(table)


def read_traffic(paths: Iterable[str | Path], bounds: Floats, times: Floats) -> Traffic:
    """Near rows of (west, south, east, north), and near sorted Unix `times`."""
    wanted, traffic = _grid(bounds), Traffic()
    parts, held = [traffic.reports], 0
    for table, day_first in [(table, _inspect(table)) for table in find_tables(paths)]:
        unreadable, first, last = 0, np.inf, -np.inf
        for batch in table.batches():
            lon, lat = values.numbers(batch["lon"]), values.numbers(batch["lat"])
            unreadable += _filled(batch, ~np.isfinite(lon + lat))
            here = np.flatnonzero((np.abs(lat) <= 90) & (lon >= -180) & (lon <= 360) & (lon != 181))
            here = here[wanted[_cells(lat[here] + 90), _cells(lon[here]) % (360 * CELLS)]]
            time = _times(_take(batch, here, "time", "date"), day_first)
            first, last = np.fmin.reduce(time, initial=first), np.fmax.reduce(time, initial=last)
            unreadable += np.isnan(time).sum()
            then = np.searchsorted(times, time - WINDOW_S) < np.searchsorted(times, time + WINDOW_S, "right")
            if then.any():
                rows = here[then]
                reports = _reports(_take(batch, rows, *batch), traffic, time=time[then], lon=lon[rows], lat=lat[rows])
                unreadable += np.isnan(reports["mmsi"]).sum()
                parts.append(_thinned(reports[reports["mmsi"] > 0], times))
            # Thinning whenever the store has doubled keeps memory to the number of vessels, in linear time.
            if sum(map(len, parts)) > 2 * held + 500_000:
                parts = [_thinned(np.concatenate(parts), times)]
                held = len(parts[0])
        if skipped := unreadable + table.malformed:
            log.warning("%s: left out %d rows whose MMSI, time or position cannot be read.", table.name, skipped)
        if first > last:
            log.warning("%s: it has no position near any scene.", table.name)
        elif not ((times >= first - WINDOW_S) & (times <= last + WINDOW_S)).any():
            span = " to ".join(f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M}" for end in (first, last))
            log.warning("%s: near the scenes it runs from %s UTC, and none was acquired then.", table.name, span)
    reports = _thinned(np.concatenate(parts), times)
    traffic.reports = reports[np.argsort(reports["time"], kind="stable")]
    return traffic


def _inspect(table: Table) -> bool:
    """Check the first rows, and find whether dates put the day first, reading on only while that is open."""
    orders: dict[str, str] = {}
    checked = False
    for batch in table.batches():
        checked = checked or _check_values(table, batch)
        orders |= values.date_orders(batch.get("date", batch["time"]))
        if "day" in orders and "month" in orders:
            mixed = f"{orders['day']} and {orders['month']}"
            raise GeoshipError(f"{table.name}: it mixes dates like {mixed}. Write them all like 2024-03-05.")
        # The Danish layout, which alone names the type of station, is day-first.
        if checked and (not orders or "day" in orders or "month" in orders or "station" in batch):
            return "month" not in orders
    if doubtful := orders.get("either"):
        raise GeoshipError(
            f"{table.name}: the date {doubtful.split()[0]} could be day-first or month-first, and no row settles it."
            " Write the dates as year-month-day, like 2024-03-05 14:30:00."
        )
    if table.malformed and not checked:
        raise GeoshipError(f"{table.name}: its rows have more values than its header has names. Export it again.")
    return True


def _check_values(table: Table, batch: Batch) -> bool:
    """Refuse a required column that is mostly unreadable. Returns whether there was anything to check."""
    parsed = {
        "mmsi": (_mmsi(batch), "all nine digits"),
        "time": (_times(batch, True), "a date and a time, like 2024-03-05 14:30:00"),
        "lon": (values.numbers(batch["lon"]), "decimal degrees"),
        "lat": (values.numbers(batch["lat"]), "decimal degrees"),
    }
    for key, (found, form) in parsed.items():
        bad = np.isnan(found) | (np.abs(found) > {"lon": 360, "lat": 91}.get(key, np.inf))
        examples = [text for text in values.texts(batch[key].filter(bad)) if text.strip()]
        if len(examples) > (~bad).sum():
            raise GeoshipError(f"{table.name}: cannot read {examples[0][:40]!r} as {key}. Write it as {form}.")
    return not np.isnan(parsed["time"][0]).all()


def _reports(batch: Batch, traffic: Traffic, **known: Floats) -> Reports:
    """With 0 as the MMSI of what is not a ship. Names and lengths go to `traffic`."""
    reports = np.full(len(batch["mmsi"]), np.nan, REPORT)
    for key, column in known.items():
        reports[key] = column
    for key in LIMITS.keys() & batch.keys():
        column = values.numbers(batch[key])
        if key == "course":  # NOAA's older files hold 12 bits as a signed number.
            column = np.where(column < 0, column + 409.6, column)
        reports[key] = np.where((column >= 0) & (column < LIMITS[key]), column, np.nan)
    mmsi = _mmsi(batch)
    # Coast stations are 00MIDxxxx and buoys 99MIDxxxx, where MID is a country from 2xx to 7xx.
    fixed = ((mmsi >= 2e6) & (mmsi < 8e6)) | ((mmsi >= 992e6) & (mmsi < 998e6))
    if "station" in batch:
        stations = batch["station"].cast(pa.string()).fill_null("").dictionary_encode()
        fixed |= np.array(pc.match_substring_regex(stations.dictionary, NOT_SHIPS).take(stations.indices))
    reports["mmsi"] = np.where(fixed, 0, mmsi)

    sizes = {key: values.numbers(batch[key]) for key in ("length", "bow", "stern") if key in batch}
    length = np.fmax(sizes.get("length", np.nan), sizes.get("bow", np.nan) + sizes.get("stern", np.nan))
    length = np.broadcast_to(length, mmsi.shape)
    news = _news(mmsi, (length > 0) & (length <= LONGEST_M), traffic.lengths)
    traffic.lengths.update(zip(mmsi[news].tolist(), length[news].tolist(), strict=True))
    if "name" in batch:
        names = pc.ascii_trim(batch["name"].cast(pa.string()).fill_null(""), " \0")
        news = _news(mmsi, np.array(pc.binary_length(names)) > 0, traffic.names)
        traffic.names.update(zip(mmsi[news].tolist(), values.texts(names.take(news)), strict=True))
    return reports


def _news(mmsi: Floats, tells: NDArray[np.bool_], known: dict[float, Any]) -> NDArray[np.intp]:
    """The rows that tell something of a vessel for which it is not yet known."""
    old = pc.is_in(mmsi, pa.array(np.fromiter(known, float, len(known))))
    return np.flatnonzero(tells & ~np.array(old) & (mmsi > 0))


def _thinned(reports: Reports, times: Floats) -> Reports:
    """Each vessel's first and last report between each two acquisitions. By hashing, which is faster than sorting."""
    groups = pa.array(reports["mmsi"] * (len(times) + 1) + np.searchsorted(times, reports["time"])).dictionary_encode()
    group, kept = groups.indices.to_numpy(), np.zeros(len(reports), bool)
    for time in +reports["time"], -reports["time"]:
        least, row = np.full(len(groups.dictionary), np.inf), np.empty(len(groups.dictionary), int)
        np.minimum.at(least, group, time)
        ends = np.flatnonzero(time == least[group])
        row[group[ends]] = ends
        kept[row] = True
    return reports[kept]


def _times(batch: Batch, day_first: bool) -> Floats:
    time = values.seconds(batch["time"], day_first)
    if "date" in batch and np.isnan(time).any():
        joined = pc.binary_join_element_wise(batch["date"].cast(pa.string()), batch["time"].cast(pa.string()), " ")
        time = values.seconds(joined, day_first)
    return np.where(np.abs(time) < 1e10, time, np.nan)


def _mmsi(batch: Batch) -> Floats:
    """A few more than nine digits pass, as some providers number vessels in their own way."""
    mmsi = values.whole_numbers(batch["mmsi"])
    return np.where(mmsi < 1e12, mmsi, np.nan)


def _take(batch: Batch, rows: NDArray[Any], *keys: str) -> Batch:
    return {key: batch[key].take(rows) for key in keys if key in batch}


def _filled(batch: Batch, rows: NDArray[np.bool_]) -> int:
    """How many of these rows have something in every required column: the rest are blank, or static messages."""
    cells = [pc.binary_length(values.trimmed(batch[key].filter(rows).cast(pa.string()))) for key in REQUIRED]
    return int((pc.min_element_wise(*cells, skip_nulls=False).fill_null(0).to_numpy() > 0).sum())


def _grid(bounds: Floats) -> NDArray[np.bool_]:
    wanted = np.zeros((180 * CELLS + 1, 360 * CELLS), bool)
    for west, south, east, north in bounds:
        across = MARGIN_DEG / max(np.cos(np.radians(max(-south, north))), 0.002)
        left, right, low, high = _cells(np.array([west - across, east + across, south + 90, north + 90]))
        rows = slice(max(low - round(MARGIN_DEG * CELLS), 0), high + round(MARGIN_DEG * CELLS) + 1)
        wanted[rows, np.arange(left, right + 1) % (360 * CELLS)] = True
    return wanted


def _cells(degrees: Floats) -> NDArray[np.int_]:
    return np.floor(degrees * CELLS).astype(int)
