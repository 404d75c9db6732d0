"""Making a GeoPackage a geoship result, and checking that one is."""

from contextlib import closing
from pathlib import Path

from geoship.errors import GeoshipError
from geoship.output.geopackage import LONLAT, PIXELS, GeoPackage
from geoship.output.schema import FORMAT, SCENES, SHIPS, Layer
from geoship.output.styles import add_style

SIDECARS = "-wal", "-shm", "-journal"


def create(path: Path, shown: Path, srs: int) -> None:
    """An empty result. It takes its name only when whole, so that a killed run leaves no file that will not open."""
    draft = path.with_name(f".{path.name}.new")
    remove(draft)
    try:
        with closing(GeoPackage(draft, shown)) as file, file.explained():
            file.db.executescript(
                f"PRAGMA journal_mode = MEMORY; PRAGMA application_id = {int.from_bytes(b'GPKG')};"
                "PRAGMA user_version = 10300; BEGIN"
            )
            lay_out(file, srs)
            file.db.commit()
        remove(path)  # SQLite would replay the log of a deleted file into its namesake.
        draft.replace(path)
    finally:
        remove(draft)


def remove(path: Path) -> None:
    for suffix in ("", *SIDECARS):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def lay_out(file: GeoPackage, srs: int) -> None:
    """Add whatever a result needs and this file lacks."""
    if not file.has("geoship_seals"):
        file.add_basics()
        file.db.execute("INSERT OR IGNORE INTO geoship_format VALUES (?)", (FORMAT,))
    for layer in SHIPS, SCENES:
        add_styled_layer(file, layer, srs)
        if file.srs(layer) != srs:
            file.set_srs(layer, srs)


def add_styled_layer(file: GeoPackage, layer: Layer, srs: int) -> None:
    new = not file.has(layer.name)
    file.add_layer(layer, srs)
    if new:
        add_style(file, layer)


def check_layout(file: GeoPackage) -> int | None:
    """Refuse a file that geoship could harm. Returns the spatial reference that its rows tie it to, if any."""
    if not file.has("gpkg_contents"):
        raise GeoshipError(f"{file.shown}: it is not a GeoPackage. Choose another file.")
    if file.has("geoship_format") and (file.value("SELECT max(version) FROM geoship_format") or 0) > FORMAT:
        raise GeoshipError(f"{file.shown}: a newer geoship wrote it. Upgrade geoship, or choose another output.")
    settled = None
    for layer, mark in (SHIPS, "ship_id"), (SCENES, "fingerprint"):
        if not file.has(layer.name):
            continue
        columns = file.columns(layer).values()
        if not {mark, "scene", "geometry"} <= set(columns) or file.srs(layer) not in (LONLAT, PIXELS):
            raise GeoshipError(
                f"{file.shown}: its layer `{layer.name}` is not geoship's, or was reprojected."
                " Rename that layer, or choose another file."
            )
        if file.select(layer, "status != 'failed' LIMIT 1" if layer is SCENES else "1 LIMIT 1"):
            settled = file.srs(layer)
    return settled
