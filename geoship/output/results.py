"""Adding scenes to a result, which may hold an analyst's work."""

import json
import logging
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import numpy as np

from geoship.errors import GeoshipError
from geoship.output import overlaps, seals
from geoship.output.geopackage import LONLAT, PIXELS, GeoPackage, encode, shapes_of
from geoship.output.layout import check_layout, create, lay_out
from geoship.output.schema import (
    NO_SUCH_SCENE,
    ONE_ACQUISITION,
    SCENES,
    SHIPS,
    Row,
    SceneRecord,
    Ships,
    rows_of,
    time_text,
)
from geoship.scene import Scene

log = logging.getLogger("geoship")

NAMED = "scene IN (SELECT value FROM json_each(?))"
REACH_DEG = 0.01
"""Further than the centres of two outlines of one ship can be apart in latitude."""


class Output:
    """Made by `open_output`. `geopackage` is where its rows are, whatever the format asked for."""

    def __init__(self, path: Path, geopackage: Path, *, overwrite: bool) -> None:
        self.path, self.geopackage, self.overwrite = path, geopackage, overwrite
        self.searched = False
        """Whether this run has saved a scene that was read, if only in part."""
        self._file: GeoPackage | None = None
        self._srs: int | None = None
        self._names: dict[str, str] = {}
        """The scene that holds each name given out in this run."""
        self._written: set[str | None] = set()
        self._strays: list[str] = []
        """What the analyst typed under `scene` that names no scene."""

    def open(self) -> None:
        """Check an existing file, without changing it. A new one is made only when there is a scene to put in it."""
        if not self.geopackage.exists() or not self.geopackage.stat().st_size:
            return
        self._file = file = GeoPackage(self.geopackage, self.path)
        self._srs = check_layout(file)
        if file.has(SHIPS.name) and file.has(SCENES.name):
            self._strays = [row["scene"] for row in file.select(SHIPS, f"{NO_SUCH_SCENE} GROUP BY scene")]

    def close(self) -> None:
        if self._file:
            self._file.close()

    def is_done(self, scene: Scene, settings: str) -> bool:
        """Whether to skip a scene. With `overwrite`, only one that this run has already written."""
        if self.overwrite:
            return scene.fingerprint in self._written
        for row in self._scenes("fingerprint = ? AND status = 'done'", scene.fingerprint):
            if row["settings"] != settings:
                raise GeoshipError(
                    f"{self.path}: it holds {row['scene']} with {_changes(row['settings'], settings)}. Add --overwrite"
                    " to replace that scene's untouched rows, or choose another output."
                )
            return bool(row["acquired"] or not scene.acquired)
        return False

    def name_for(self, scene: Scene | SceneRecord) -> str:
        """The name that the scene has here already, else its own, made unique where another scene has that."""
        if scene.fingerprint:
            self._settle_srs(scene)
        identity = scene.fingerprint or scene.source
        names = [row["scene"] for row in self._earlier(scene) if row["scene"]]
        if not names and not self._scenes("scene = ?", scene.name):
            names = [scene.name]
        if not names or self._names.get(names[0], identity) != identity:
            names = [f"{scene.name}~{sha256(identity.encode()).hexdigest()[:8]}"]
        self._names[names[0]] = identity
        return names[0]

    def commit(self, record: SceneRecord, ships: Ships | None = None) -> int:
        """Save a scene and its ships in one transaction. Returns how many more ships its detections make."""
        if record.status != "failed":
            self._settle_srs(record)
        srs = self._srs or LONLAT
        if not self._file:
            create(self.geopackage, self.path, srs)
            self._file = GeoPackage(self.geopackage, self.path)
        file = self._file
        with file.transaction():
            lay_out(file, srs)
            earlier = self._earlier(record)
            if record.status == "failed" and any(row["status"] != "failed" for row in earlier):
                return 0  # A failure takes away nothing that an earlier run found.
            names = {record.name, *(row["scene"] for row in earlier)}
            untouched, theirs = seals.split_untouched(file, file.select(SHIPS, NAMED, json.dumps(list(names))))
            file.delete(SHIPS, untouched)
            seals.clear_unseen(file, record.name)
            added = self._add_ships(file, record, ships, theirs) if ships and len(ships["geometry"]) else 0
            row = record.row()
            row["geometry"] = encode([row["geometry"]], srs)[0]
            # What the analyst put in columns of their own stays with the scene.
            file.delete(SCENES, earlier)
            file.insert(SCENES, [(earlier[0] if earlier else {}) | row])
            _count_ships(file, [record.name])
        self.searched |= record.status != "failed"
        if record.status == "done":
            self._written.add(record.fingerprint)
        return added

    def _add_ships(self, file: GeoPackage, record: SceneRecord, ships: Ships, theirs: list[Row]) -> int:
        srs = self._srs or LONLAT
        rows = rows_of(ships | {"geometry": np.array(encode(ships["geometry"], srs), object)})
        rivals, reviewed = seals.split_untouched(file, _same_acquisition(file, record, ships))
        strays = file.select(SHIPS, f"scene IS NULL OR {NAMED}", json.dumps(self._strays))
        theirs = [*theirs, *reviewed, *seals.split_untouched(file, strays)[1]]
        ids = {row["ship_id"] for row in theirs}
        dropped = {index for index, row in enumerate(rows) if row["ship_id"] in ids}
        beaten = []
        if theirs or rivals:
            new, kept, old = ships["geometry"], shapes_of(theirs), shapes_of(rivals)
            if record.georeferenced:
                new, kept, old = (overlaps.in_metres(s, (rows[0]["lon"], rows[0]["lat"])) for s in (new, kept, old))
            dropped.update(overlaps.covered(new, kept).tolist())
            stale = {row["scene"] for row in self._scenes_of(rivals) if row["settings"] != record.settings}
            for one, other in overlaps.twins(new, old, record.gsd_m or 0):
                # The better view wins, so that the order in which granules finish does not matter.
                if rivals[other]["scene"] not in stale and _rank(rivals[other]) > _rank(rows[one]):
                    dropped.add(one)
                elif one not in dropped:
                    beaten.append(rivals[other])
        rows = [row for index, row in enumerate(rows) if index not in dropped]
        file.delete(SHIPS, beaten)
        _count_ships(file, [row["scene"] for row in beaten])
        file.insert(SHIPS, rows)
        seals.seal(file, rows, seals.DETECTION)
        seals.seal(file, (row for row in rows if row["ais_status"]), seals.MATCH)
        return len(rows) - len(beaten)

    def _scenes(self, where: str, *values: object) -> list[Row]:
        return self._file.select(SCENES, where, *values) if self._file and self._file.has(SCENES.name) else []

    def _scenes_of(self, ships: Sequence[Row]) -> list[Row]:
        return self._scenes(NAMED, json.dumps(list({s["scene"] for s in ships})))

    def _earlier(self, scene: Scene | SceneRecord) -> list[Row]:
        """This scene's rows. A broken file has another fingerprint once it is mended, so it is known by its path."""
        where = "fingerprint = ?1 OR (source = ?2 AND (status != 'done' OR ?1 IS NULL)) ORDER BY fingerprint IS NOT ?1"
        return self._scenes(where, scene.fingerprint, scene.source)

    def _settle_srs(self, scene: Scene | SceneRecord) -> None:
        srs = LONLAT if scene.georeferenced else PIXELS
        if self._srs not in (None, srs):
            raise GeoshipError(
                f"{self.path}: ships in pixel coordinates and ships on the map cannot share a file, and {scene.name}"
                f" {'has' if scene.georeferenced else 'has no'} georeferencing. Give it an output of its own."
            )
        if srs == PIXELS and self._srs is None:
            log.info("%s has no georeferencing, so its ships are in pixel coordinates.", scene.name)
        self._srs = srs


def _same_acquisition(file: GeoPackage, record: SceneRecord, ships: Ships) -> list[Row]:
    """Other granules' rows near these ships."""
    if not (record.acquired and record.georeferenced):
        return []
    lat = ships["lat"]
    return file.select(
        SHIPS,
        "acquired IN (SELECT acquired FROM scenes WHERE acquired BETWEEN ? AND ?) AND lat BETWEEN ? AND ?"
        " AND min(abs(lon - ?5), 360 - abs(lon - ?5)) <= ?6 AND scene != ?7",
        time_text(record.acquired - ONE_ACQUISITION),
        time_text(record.acquired + ONE_ACQUISITION),
        lat.min() - REACH_DEG,
        lat.max() + REACH_DEG,
        ships["lon"][0],
        np.abs((ships["lon"] - ships["lon"][0] + 180) % 360 - 180).max() + REACH_DEG / np.cos(np.radians(lat)).min(),
        record.name,
    )


def _rank(ship: Row) -> tuple[bool, float, str]:
    return not ship["at_edge"], ship["score"], ship["ship_id"]


def _count_ships(file: GeoPackage, scenes: Sequence[str]) -> None:
    count = "UPDATE scenes SET ship_count = (SELECT count(*) FROM ships WHERE scene = ?1) WHERE scene = ?1"
    file.db.executemany(count, {(scene,) for scene in scenes})


def _changes(old: str, new: str) -> str:
    before, after = json.loads(old or "{}"), json.loads(new)
    return "other settings: " + ", ".join(key for key in before | after if before.get(key) != after.get(key))
