"""Which rows are still as geoship wrote them, and which are the analyst's.

Each row written leaves a hash of its values in the file. Unlike a trigger or a feature id, that holds whichever
program does the editing, even one that writes the whole layer anew.
"""

from collections.abc import Iterable, Sequence
from hashlib import blake2b

from msgspec import msgpack

from geoship.output.geopackage import GeoPackage
from geoship.output.schema import DETECTED, MATCHED, SHIPS, Row

DETECTION = ("geometry", *DETECTED)
MATCH = ("ship_id", *MATCHED)


def seal(file: GeoPackage, rows: Iterable[Row], columns: Sequence[str]) -> None:
    file.db.executemany("INSERT OR IGNORE INTO geoship_seals VALUES (?)", sorted((_hash(r, columns),) for r in rows))


def is_sealed(file: GeoPackage, row: Row, columns: Sequence[str]) -> bool:
    return bool(file.db.execute("SELECT 1 FROM geoship_seals WHERE seal = ?", (_hash(row, columns),)).fetchone())


def match_is_untouched(file: GeoPackage, row: Row) -> bool:
    return all(row[name] is None for name in MATCHED) or is_sealed(file, row, MATCH)


def split_untouched(file: GeoPackage, rows: Iterable[Row]) -> tuple[list[Row], list[Row]]:
    """The ships that geoship may replace, and those that the analyst reviewed, edited or drew."""
    defaults = file.defaults(SHIPS)
    theirs = set(file.columns(SHIPS).values()) - {"fid", "review", *DETECTION, *MATCH}
    untouched: list[Row] = []
    touched: list[Row] = []
    for row in rows:
        blank = row["review"] == "unreviewed" and all(row[name] in (None, "", defaults.get(name)) for name in theirs)
        same = blank and is_sealed(file, row, DETECTION) and match_is_untouched(file, row)
        (untouched if same else touched).append(row)
    return untouched, touched


def _hash(row: Row, columns: Sequence[str]) -> int:
    # True, 1 and 1.0 are one value: pandas turns a column of integers into floats as soon as it holds a NULL.
    values = [float(value) if isinstance(value, int) else value for value in map(row.get, columns)]
    return int.from_bytes(blake2b(msgpack.encode(values), digest_size=8).digest(), signed=True)
