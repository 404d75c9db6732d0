"""Which rows are still as geoship wrote them, and which are the analyst's.

Each row written leaves a hash of its values in the file. Unlike a trigger or a feature id, that holds whichever
program does the editing, even one that writes the whole layer anew.
"""

from collections.abc import Iterable, Sequence
from hashlib import blake2b

from msgspec import msgpack

from geoship.output.geopackage import GeoPackage
from geoship.output.schema import DETECTED, MATCHED, SHIPS, UNSEEN, Layer, Row

DETECTION = ("geometry", *DETECTED)
MATCH = ("ship_id", *MATCHED)
VESSEL = ("geometry", *UNSEEN.columns)


def seal(file: GeoPackage, rows: Iterable[Row], columns: Sequence[str]) -> None:
    file.db.executemany("INSERT OR IGNORE INTO geoship_seals VALUES (?)", sorted((_hash(r, columns),) for r in rows))


def is_sealed(file: GeoPackage, row: Row, columns: Sequence[str]) -> bool:
    return bool(file.db.execute("SELECT 1 FROM geoship_seals WHERE seal = ?", (_hash(row, columns),)).fetchone())


def match_is_untouched(file: GeoPackage, row: Row) -> bool:
    return all(row[name] is None for name in MATCHED) or is_sealed(file, row, MATCH)


def split_untouched(file: GeoPackage, rows: Iterable[Row]) -> tuple[list[Row], list[Row]]:
    """The ships that geoship may replace, and those that the analyst reviewed, edited or drew."""
    blanks = _blanks(file, SHIPS, "review", *DETECTION, *MATCH)
    untouched: list[Row] = []
    touched: list[Row] = []
    for row in rows:
        blank = row["review"] == "unreviewed" and all(row[name] in values for name, values in blanks)
        same = blank and is_sealed(file, row, DETECTION) and match_is_untouched(file, row)
        (untouched if same else touched).append(row)
    return untouched, touched


def clear_unseen(file: GeoPackage, scene: str) -> list[Row]:
    """Delete a scene's rows of `ais_unseen`, but for the analyst's, which are returned."""
    if not file.has(UNSEEN.name):
        return []
    blanks = _blanks(file, UNSEEN, *VESSEL)
    rows = file.select(UNSEEN, "scene = ?", scene)
    file.delete(UNSEEN, [r for r in rows if all(r[n] in values for n, values in blanks) and is_sealed(file, r, VESSEL)])
    return file.select(UNSEEN, "scene = ?", scene)


def _blanks(file: GeoPackage, layer: Layer, *ours: str) -> list[tuple[str, tuple[object, ...]]]:
    """The analyst's columns, each with the values that mean nothing was entered."""
    defaults = file.defaults(layer)
    return [(name, (None, "", defaults.get(name))) for name in set(file.columns(layer).values()) - {"fid", *ours}]


def _hash(row: Row, columns: Sequence[str]) -> int:
    # True, 1 and 1.0 are one value: pandas turns a column of integers into floats as soon as it holds a NULL.
    values = [float(value) if isinstance(value, int) else value for value in map(row.get, columns)]
    return int.from_bytes(blake2b(msgpack.encode(values), digest_size=8).digest(), signed=True)
