"""A GeoPackage 1.3 through sqlite3, which starts at once and, unlike GDAL's bindings, offers transactions."""

import sqlite3
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from geoship.errors import GeoshipError
from geoship.output.schema import Layer, Row, time_text

LONLAT, PIXELS = 4326, -1
"""Spatial reference ids. The specification keeps -1 for a plane with no place on Earth."""
BUSY_S = 30.0
"""How long to wait while QGIS saves its edits."""

_HEADER = struct.Struct("<2sBBi4d")
_ENVELOPE_BYTES = 0, 32, 48, 48, 64
_TROUBLE = {
    sqlite3.SQLITE_FULL: "the disk is full. Free some space and run again; what was saved is safe",
    sqlite3.SQLITE_IOERR: "the disk is full or failing. Free some space and run again; what was saved is safe",
    sqlite3.SQLITE_READONLY: "it is read-only. Change its permissions, or choose another output",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check the path and its permissions",
    sqlite3.SQLITE_NOTADB: "it is not a GeoPackage. Choose another file",
    sqlite3.SQLITE_CORRUPT: "it is damaged. Restore a copy, or choose another output",
}


class GeoPackage:
    """Rows are dictionaries, with the feature's id under "fid" and its encoded shape under "geometry"."""

    def __init__(self, path: Path, shown: Path | None = None) -> None:
        self.shown = shown or path
        with self.explained():
            self.db = sqlite3.connect(path, timeout=BUSY_S, isolation_level=None, check_same_thread=False)
        # The triggers of a spatial index, which GDAL and QGIS may add, call these.
        self.db.create_function("ST_IsEmpty", 1, lambda blob: decode([blob])[0].is_empty)
        for side, name in enumerate(["ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY"]):
            self.db.create_function(name, 1, lambda blob, side=side: decode([blob])[0].bounds[side])
        self._logging = False

    def close(self) -> None:
        if self._logging:
            # Back to a single file, unless QGIS has it open.
            with suppress(sqlite3.OperationalError):
                self.db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = MEMORY")
        self.db.close()

    @contextmanager
    def explained(
        self, busy: str = "another program is writing to it. Close it there, and run again"
    ) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            known = _TROUBLE | {sqlite3.SQLITE_BUSY: busy}
            trouble = known.get(code, f"{error}. Undo that change to its layers, or choose another output")
            raise GeoshipError(f"{self.shown}: {trouble}.") from error

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. It uses a write-ahead log, since a read-only GDAL cannot undo a killed run's journal."""
        with self.explained():
            if not self._logging:
                if self.value("PRAGMA journal_mode") != "wal":
                    # By way of MEMORY, so that the change of mode leaves no journal either.
                    self.db.executescript("PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL")
                self._logging = True
                self.db.execute("PRAGMA synchronous = NORMAL")
            self.db.execute("BEGIN IMMEDIATE")
            with self.db:
                yield

    def value(self, query: str, *values: Any) -> Any:
        with self.explained():
            return next(self.db.execute(query, values), [None])[0]

    def has(self, table: str) -> bool:
        return bool(self.value("SELECT 1 FROM sqlite_master WHERE name = ? COLLATE NOCASE", table))

    def srs(self, layer: Layer) -> int | None:
        return self.value("SELECT srs_id FROM gpkg_geometry_columns WHERE table_name = ?", layer.name)

    def set_srs(self, layer: Layer, srs: int) -> None:
        for table in "gpkg_contents", "gpkg_geometry_columns":
            self.db.execute(f"UPDATE {table} SET srs_id = ? WHERE table_name = ?", (srs, layer.name))

    def columns(self, layer: Layer) -> dict[str, str]:
        """The key of each column in a row, by its name in the file, which another program may have chosen."""
        shape = self.value("SELECT column_name FROM gpkg_geometry_columns WHERE table_name = ?", layer.name)
        found = self.db.execute("SELECT name, pk FROM pragma_table_info(?)", (layer.name,))
        return {name: "fid" if key else "geometry" if name == shape else name for name, key in found}

    def defaults(self, layer: Layer) -> Row:
        found = self.db.execute("SELECT name, dflt_value FROM pragma_table_info(?)", (layer.name,)).fetchall()
        return {name: self.value(f"SELECT {default}") for name, default in found if default}

    def add_basics(self) -> None:
        for statement in files(__package__).joinpath("geopackage.sql").read_text("utf-8").split(";"):
            self.db.execute(statement)

    def add_layer(self, layer: Layer, srs: int | None = None) -> None:
        """Create the layer, or put back the columns and indexes that it has lost."""
        if not self.has(layer.name):
            columns = ({"geom": layer.geometry} if layer.geometry else {}) | layer.columns
            listed = ", ".join(f"{name} {kind}" for name, kind in columns.items())
            self.db.execute(f"CREATE TABLE {layer.name} (fid INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL, {listed})")
            self.db.execute(
                "INSERT INTO gpkg_contents (table_name, data_type, identifier, description, srs_id) VALUES (?,?,?,?,?)",
                (layer.name, "features" if layer.geometry else "attributes", layer.name, layer.description, srs),
            )
            if layer.geometry:
                registered = layer.name, layer.geometry, srs
                self.db.execute("INSERT INTO gpkg_geometry_columns VALUES (?, 'geom', ?, ?, 0, 0)", registered)
        present = {name.lower() for name in self.columns(layer)}
        for name, kind in layer.columns.items():
            if name.lower() not in present:
                self.db.execute(f"ALTER TABLE {layer.name} ADD COLUMN {name} {kind}")
        for number, indexed in enumerate(layer.indexes):
            self.db.execute(f"CREATE INDEX IF NOT EXISTS geoship_{layer.name}_{number} ON {layer.name} ({indexed})")

    def select(self, layer: Layer, where: str = "1", *values: Any) -> list[Row]:
        with self.explained():
            keys = self.columns(layer).values()
            found = self.db.execute(f"SELECT * FROM {layer.name} WHERE {where}", values)
            return [dict(zip(keys, row, strict=True)) for row in found]

    def insert(self, layer: Layer, rows: Sequence[Row]) -> None:
        if not rows:
            return
        columns = {name: key for name, key in self.columns(layer).items() if key in rows[0]}
        listed = ", ".join('"{}"'.format(name.replace('"', '""')) for name in columns)
        self.db.executemany(
            f"INSERT INTO {layer.name} ({listed}) VALUES ({', '.join('?' * len(columns))})",
            ([row[key] for key in columns.values()] for row in rows),
        )
        envelopes = [_HEADER.unpack_from(row["geometry"])[4:] for row in rows if row.get("geometry")]
        if envelopes:
            (west, _, south, _), (_, east, _, north) = np.min(envelopes, axis=0), np.max(envelopes, axis=0)
            self.db.execute(
                "UPDATE gpkg_contents SET min_x = min(ifnull(min_x, :w), :w), min_y = min(ifnull(min_y, :s), :s),"
                " max_x = max(ifnull(max_x, :e), :e), max_y = max(ifnull(max_y, :n), :n), last_change = :now"
                " WHERE table_name = :name",
                {"w": west, "s": south, "e": east, "n": north, "now": time_text(datetime.now(UTC)), "name": layer.name},
            )

    def update(self, layer: Layer, rows: Sequence[Row], columns: Sequence[str]) -> None:
        changes = ", ".join(f"{name} = :{name}" for name in columns)
        self.db.executemany(f"UPDATE {layer.name} SET {changes} WHERE rowid = :fid", rows)

    def delete(self, layer: Layer, rows: Sequence[Row]) -> None:
        self.db.executemany(f"DELETE FROM {layer.name} WHERE rowid = :fid", rows)


def encode(shapes: Sequence[Any] | NDArray[Any], srs: int) -> list[bytes | None]:
    """Well-known binary behind a little-endian header with an envelope."""
    return [
        wkb and _HEADER.pack(b"GP", 0, 0b11, srs, west, east, south, north) + wkb
        for wkb, (west, south, east, north) in zip(
            shapely.to_wkb(shapes, byte_order=1).tolist(), shapely.bounds(shapes).tolist(), strict=True
        )
    ]


def decode(blobs: Sequence[bytes | None]) -> NDArray[Any]:
    wkb = [blob and blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :] for blob in blobs]
    return shapely.from_wkb(np.array(wkb, object), on_invalid="fix")


def shapes_of(rows: Sequence[Row]) -> NDArray[Any]:
    return decode([row["geometry"] for row in rows])
