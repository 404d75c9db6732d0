"""Opening a result for one geoship at a time."""

import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

lazy from geopandas import GeoDataFrame

from geoship.errors import GeoshipError
from geoship.output.exports import WRITERS, export, layer_frame
from geoship.output.geopackage import LONLAT, GeoPackage, shapes_of
from geoship.output.layout import check_layout, remove
from geoship.output.results import Output
from geoship.output.schema import SCENES, SHIPS, UNSEEN

log = logging.getLogger("geoship")


@contextmanager
def open_output(path: str | Path, *, overwrite: bool = False) -> Iterator[Output]:
    """A GeoPackage is written in place. Other formats collect in a hidden one, and are written whole at the end."""
    path = Path(path)
    in_place = path.suffix.lower() == ".gpkg"
    if not in_place and path.suffix.lower() not in WRITERS:
        raise GeoshipError(f"{path}: unknown output format. End the name in .gpkg, {', '.join(WRITERS)}.")
    with _locked(path) as target:
        if not in_place and path.exists() and not overwrite:
            raise GeoshipError(f"{path}: it exists. Add --overwrite to replace it, or use a .gpkg, which can grow.")
        store = target if in_place else target.with_name(f".{target.name}.gpkg")
        if not in_place:
            remove(store)
        try:
            with closing(Output(path, store, overwrite=overwrite)) as output:
                output.open()
                yield output
            if not in_place and store.exists():
                if output.searched or not path.exists():
                    export(store, path)
                else:
                    log.warning("%s: left as it was, since no scene could be read.", path)
        finally:
            if not in_place:
                remove(store)


@contextmanager
def open_result(path: str | Path) -> Iterator[GeoPackage]:
    """An existing result. Its transactions keep it whole, so it takes no lock and works inside `open_output`."""
    path = Path(path)
    if not path.is_file():
        raise GeoshipError(f"{path}: no such file. Give a GeoPackage that `geoship detect` wrote.")
    with closing(GeoPackage(path)) as file, file.explained():
        check_layout(file)
        if not (file.has(SHIPS.name) and file.has(SCENES.name)):
            raise GeoshipError(
                f"{path}: it has no `ships` and `scenes`. Give a GeoPackage that `geoship detect` wrote."
            )
        yield file


def read_layer(path: str | Path, layer: str = "ships") -> GeoDataFrame:
    """A layer of a result's GeoPackage, with the analyst's columns too."""
    known = {known.name: known for known in (SHIPS, SCENES, UNSEEN)}
    with open_result(path) as file:
        if layer not in known or not file.has(layer):
            raise GeoshipError(f"{path}: geoship wrote no layer `{layer}` in it. Ask for `ships` or `scenes`.")
        rows = file.select(known[layer])
        columns = {key: [row[key] for row in rows] for key in file.columns(known[layer]).values() if key != "fid"}
        return layer_frame(known[layer], columns | {"geometry": shapes_of(rows)}, file.srs(SHIPS) == LONLAT)


def check_writable(path: Path) -> None:
    if not path.parent.is_dir():
        raise GeoshipError(f"{path}: the folder {path.parent} does not exist. Create it, or choose another output.")
    if path.is_dir():
        raise GeoshipError(f"{path}: it is a folder. Give the name of a file.")
    if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise GeoshipError(f"{path}: it cannot be written. Change the permissions, or choose another output.")


@contextmanager
def _locked(path: Path) -> Iterator[Path]:
    """Yields the real path. SQLite's lock on an empty file works on every system, and a killed process gives it up."""
    check_writable(path)
    target = path.resolve()
    latch = target.with_name(f".{target.name}.lock")
    with closing(GeoPackage(latch, path)) as lock:
        with lock.explained(busy="another geoship is writing to it. Wait for it, or choose another output"):
            lock.db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        try:
            yield target
        finally:
            with suppress(PermissionError):  # Windows cannot delete an open file.
                latch.unlink(missing_ok=True)
