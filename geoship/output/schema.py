"""The layers of a result and their columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self

import numpy as np
import shapely
from numpy.typing import NDArray

from geoship import __version__
from geoship.scene import Scene

FORMAT = 1
"""Recorded in each GeoPackage. Raise it when an older geoship could no longer add to the file safely."""
ONE_ACQUISITION = timedelta(seconds=30)
"""Neighbouring granules of one pass are stamped seconds apart: Landsat's by 24."""
NO_SUCH_SCENE = "scene NOT IN (SELECT scene FROM scenes WHERE scene NOT NULL)"

Row = dict[str, Any]
Ships = dict[str, NDArray[Any]]
"""The columns of `ships`, and "geometry". REAL columns are floats with NaN for NULL; the rest are objects with None."""


@dataclass(frozen=True)
class Layer:
    name: str
    geometry: str | None
    columns: dict[str, str]
    description: str
    indexes: tuple[str, ...] = ()


DETECTED = {
    "ship_id": "TEXT",
    "scene": "TEXT",
    "label": "TEXT",
    "score": "REAL",
    "lon": "REAL",
    "lat": "REAL",
    "length_m": "REAL",
    "beam_m": "REAL",
    "axis_deg": "REAL",
    "acquired": "DATETIME",
    "at_edge": "BOOLEAN",
    "in_cloud": "BOOLEAN",
    "inland": "BOOLEAN",
}
MATCHED = {"ais_status": "TEXT", "mmsi": "INTEGER", "vessel_name": "TEXT", "ais_distance_m": "REAL"}

SHIPS = Layer(
    "ships",
    "POLYGON",
    DETECTED | {"review": "TEXT", "note": "TEXT"} | MATCHED,
    "One hull for each ship",
    ("scene", "acquired, lat"),
)
SCENES = Layer(
    "scenes",
    "MULTIPOLYGON",
    {
        "scene": "TEXT",
        "status": "TEXT",
        "error": "TEXT",
        "ship_count": "INTEGER",
        "acquired": "DATETIME",
        "gsd_m": "REAL",
        "sensor": "TEXT",
        "bands": "TEXT",
        "scaling": "TEXT",
        "model": "TEXT",
        "weights_hash": "TEXT",
        "settings": "TEXT",
        "geoship_version": "TEXT",
        "source": "TEXT",
        "fingerprint": "TEXT",
    },
    "What was searched, and how",
    ("scene", "fingerprint", "source", "acquired"),
)
UNSEEN = Layer(
    "ais_unseen",
    "POINT",
    {
        "scene": "TEXT",
        "mmsi": "INTEGER",
        "vessel_name": "TEXT",
        "lon": "REAL",
        "lat": "REAL",
        "length_m": "REAL",
        "speed_kn": "REAL",
        "acquired": "DATETIME",
        "ais_gap_s": "REAL",
        "ais_error_m": "REAL",
    },
    "Vessels that AIS places in a scene and that were not detected",
    ("scene",),
)


@dataclass(frozen=True, kw_only=True)
class SceneRecord:
    """One row of `scenes`. A scene that could not even be opened has only a name, a source and an error."""

    name: str
    source: str
    status: Literal["done", "partial", "failed"] = "done"
    error: str | None = None
    fingerprint: str | None = None
    settings: str | None = None
    """JSON of all that changes the result, the weights' hash included. It is compared as text."""
    footprint: shapely.Geometry | None = None
    acquired: datetime | None = None
    gsd_m: float | None = None
    sensor: str | None = None
    bands: str | None = None
    scaling: str | None = None
    model: str | None = None
    weights_hash: str | None = None
    georeferenced: bool = True

    @classmethod
    def of(cls, scene: Scene, **fields: Any) -> Self:
        """All that the scene says of itself, and `fields`."""
        known = "name", "source", "fingerprint", "acquired", "gsd_m", "sensor", "bands", "scaling", "georeferenced"
        return cls(**{key: getattr(scene, key) for key in known} | fields)

    def row(self) -> Row:
        parts = shapely.get_parts(self.footprint)
        return {key: getattr(self, key, None) for key in SCENES.columns} | {
            "scene": self.name,
            "acquired": time_text(self.acquired),
            "geoship_version": __version__,
            "geometry": shapely.MultiPolygon(list(parts)) if shapely.area(parts).any() else None,
        }


def time_text(time: datetime | None) -> str | None:
    """A time as a GeoPackage spells it, which sorts as text."""
    return time.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z") if time else None


def ships_of(columns: Mapping[str, Any], geometry: Sequence[Any] | NDArray[Any]) -> Ships:
    """Every column of `ships`, from arrays or single values for some of them."""
    ships = {
        name: np.full(len(geometry), columns.get(name), float if kind == "REAL" else object)
        for name, kind in SHIPS.columns.items()
    }
    return ships | {"geometry": np.array(geometry, object)}


def no_ships() -> Ships:
    return ships_of({}, [])


def rows_of(ships: Ships) -> list[Row]:
    columns = [[None if value != value else value for value in column.tolist()] for column in ships.values()]
    return [dict(zip(ships, values, strict=True)) for values in zip(*columns, strict=True)]
