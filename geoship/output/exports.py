"""A result as a GeoDataFrame, GeoJSON, GeoParquet or CSV."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import shapely
lazy import geopandas
lazy import pandas
lazy import pyarrow as pa
lazy from geopandas import GeoDataFrame
lazy from pyarrow.parquet import ParquetWriter

from geoship.errors import GeoshipError
from geoship.output.geopackage import LONLAT, GeoPackage, shapes_of
from geoship.output.globe import cut_at_180
from geoship.output.schema import SHIPS, Layer, Row, Ships

BATCH = 20_000
PIXEL_NOTE = '"crs": null, "description": "in pixel coordinates", '
FRAME_TYPES = {"TEXT": "string", "REAL": "float64", "INTEGER": "Int64", "BOOLEAN": "boolean"}
Batches = Iterable[list[Row]]


def to_frame(ships: Ships, *, georeferenced: bool | None = None) -> GeoDataFrame:
    """In EPSG:4326, or with no CRS when in pixels. Say `georeferenced` if there may be no ships to tell it by."""
    if georeferenced is None:
        georeferenced = bool((ships["lon"] == ships["lon"]).all())
    return layer_frame(SHIPS, ships, georeferenced)


def export(geopackage: Path, path: Path) -> None:
    with closing(GeoPackage(geopackage, path)) as file, replacing(path) as draft:
        WRITERS[path.suffix.lower()](draft, _batches(file), file.srs(SHIPS) == LONLAT)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the file's place once it is whole."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.new")
    try:
        yield draft
        draft.replace(target)
    except OSError as error:
        raise GeoshipError(f"{path}: {error.strerror}. Check the free space and permissions, and run again.") from error
    finally:
        draft.unlink(missing_ok=True)


def layer_frame(layer: Layer, columns: dict[str, Any], georeferenced: bool) -> GeoDataFrame:
    frame = pandas.DataFrame({name: values for name, values in columns.items() if name != "geometry"}, dtype=object)
    for name in layer.columns.keys() & columns.keys():
        if layer.columns[name] == "DATETIME":
            frame[name] = pandas.to_datetime(frame[name], utc=True, format="ISO8601").dt.as_unit("ms")
        else:
            frame[name] = frame[name].astype(FRAME_TYPES[layer.columns[name]])
    return geopandas.GeoDataFrame(
        frame.infer_objects(), geometry=columns["geometry"], crs=LONLAT if georeferenced else None
    )


def _batches(file: GeoPackage) -> Iterator[list[Row]]:
    """The ships, with shapely geometry, a bounded number at a time."""
    flags = [name for name, kind in SHIPS.columns.items() if kind == "BOOLEAN"]
    last = 0
    while rows := file.select(SHIPS, f"fid > ? ORDER BY fid LIMIT {BATCH}", last):
        last = rows[-1]["fid"]
        for row, shape in zip(rows, shapes_of(rows), strict=True):
            row |= {flag: bool(row[flag]) for flag in flags if row[flag] is not None} | {"geometry": shape}
        yield rows


def _write_geojson(path: Path, batches: Batches, georeferenced: bool) -> None:
    with path.open("w", encoding="utf-8") as file:
        # Pixels are outside RFC 7946. The older specification's null "crs" says that none can be assumed.
        file.write(
            f'{{"type": "FeatureCollection", "name": "ships", {"" if georeferenced else PIXEL_NOTE}"features": ['
        )
        separator = "\n"
        for rows in batches:
            shapes = np.array([row["geometry"] for row in rows])
            shapes = shapely.transform(cut_at_180(shapes) if georeferenced else shapes, lambda xy: xy.round(8))
            for row, shape in zip(rows, shapely.to_geojson(shapely.orient_polygons(shapes)), strict=True):
                properties = json.dumps({name: row[name] for name in SHIPS.columns}, ensure_ascii=False)
                file.write(f'{separator}{{"type": "Feature", "properties": {properties}, "geometry": {shape}}}')
                separator = ",\n"
        file.write("\n]}\n")


def _write_csv(path: Path, batches: Batches, georeferenced: bool) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow([*SHIPS.columns, "wkt" if georeferenced else "wkt_pixels"])
        for rows in batches:
            outlines = shapely.to_wkt([row["geometry"] for row in rows], rounding_precision=8)
            for row, outline in zip(rows, outlines, strict=True):
                table.writerow([*(_inert(row[name]) for name in SHIPS.columns), outline])


def _inert(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def _write_parquet(path: Path, batches: Batches, georeferenced: bool) -> None:
    kinds = {"TEXT": pa.string(), "REAL": pa.float64(), "INTEGER": pa.int64(), "BOOLEAN": pa.bool_()}
    # In GeoParquet no "crs" means longitude and latitude, and a null one means unknown.
    shape = {"encoding": "WKB", "geometry_types": ["Polygon"]} | ({} if georeferenced else {"crs": None})
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": shape}}
    fields = {name: kinds.get(kind, pa.timestamp("ms", "UTC")) for name, kind in SHIPS.columns.items()}
    schema = pa.schema(fields | {"geometry": pa.binary()}, {"geo": json.dumps(geo)})
    with path.open("wb") as file, ParquetWriter(file, schema) as writer:
        for rows in batches:
            columns = {name: [row[name] for row in rows] for name in schema.names}
            writer.write_table(pa.table(columns | {"geometry": shapely.to_wkb(columns["geometry"])}).cast(schema))


WRITERS: dict[str, Callable[[Path, Batches, bool], None]] = {
    ".geojson": _write_geojson,
    ".parquet": _write_parquet,
    ".csv": _write_csv,
}
