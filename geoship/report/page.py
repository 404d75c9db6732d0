"""The report's data, and the page that carries it."""

import heapq
import math
from base64 import b64encode
from collections import defaultdict
from datetime import UTC, datetime
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from geoship import __version__
from geoship.bars import Bar
from geoship.errors import GeoshipError
from geoship.output.contents import drawn_by_scene, scene_rows
from geoship.output.exports import replacing
from geoship.output.geopackage import GeoPackage
from geoship.output.opening import check_writable, open_result
from geoship.output.schema import SCENES, SHIPS, UNSEEN, Row
from geoship.output.styles import SHIP_KINDS, UNSEEN_KINDS, case_of
from geoship.report.views import add_view

MOST_ROWS = 100_000
MOST_PICTURES = 10_000
OVERVIEW_PX = 1600
"""For up to four scenes. More scenes share the same number of pixels, down to a fifth of this each."""
SHOWN = "kind", "at", "picture", "outline", "across_m", "view", "area_km2", "remark"


def write_report(result: str | Path, page: str | Path) -> None:
    """Write one HTML file that needs nothing else. The scenes are read again for the pictures."""
    result, page = Path(result), Path(page)
    check_report(page)
    with open_result(result) as file:
        scenes = scene_rows(file)
        ships, unseen = _rows_by_scene(file, scenes)
    every = [row for group in (ships, unseen) for rows in group.values() for row in rows]
    for row in every:
        row["pictured"] = False
    # Ships without AIS are what a reader looks for first.
    for row in heapq.nlargest(MOST_PICTURES, every, lambda r: (r.get("ais_status") == "no_ais", r.get("score") or 1)):
        row["pictured"] = True
    overview_px = round(OVERVIEW_PX / min(max(math.sqrt(len(scenes) / 4), 1), 5))
    for scene in Bar(scenes, "Report", unit="scene", delay=1):
        add_view(scene, ships[scene["scene"]], unseen[scene["scene"]], folder=result.parent, overview_px=overview_px)

    data = {
        "title": page.stem if len(scenes) != 1 else scenes[0]["scene"],
        "made": f"geoship {__version__}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "kinds": [{"label": k.label, "colour": k.colour, "muted": k.muted} for k in (*SHIP_KINDS, *UNSEEN_KINDS)],
        "most_pictures": MOST_PICTURES,
        # The path would tell a reader about the analyst's machine, and nothing about the ships.
        "scenes": [_shown(row, SCENES.columns.keys() - {"source"}) for row in scenes],
        "ships": [_shown(row, SHIPS.columns | UNSEEN.columns) for row in every],
    }
    with replacing(page) as draft:
        draft.write_text(_html(data), "utf-8", newline="\n")


def check_report(page: Path) -> None:
    """Raise now, rather than after a long detection, if the report cannot go there."""
    if page.suffix.lower() not in (".html", ".htm"):
        raise GeoshipError(f"{page}: a report is a web page. End its name in .html.")
    check_writable(page)


def _rows_by_scene(file: GeoPackage, scenes: list[Row]) -> list[dict[str | None, list[Row]]]:
    """Of `ships` and of `ais_unseen`, each row with its "kind" in the legend."""
    if (count := file.value("SELECT count(*) FROM ships")) > MOST_ROWS:
        raise GeoshipError(f"{file.shown}: {count:,} ships are too many for a page ({MOST_ROWS:,}). Open it in QGIS.")
    kinds = dict(file.db.execute(f"SELECT rowid, {case_of(SHIP_KINDS)} FROM ships").fetchall())
    drawn = {row["fid"]: name for name, rows in drawn_by_scene(file, scenes).items() for row in rows}
    ships: dict[str | None, list[Row]] = defaultdict(list)
    unseen: dict[str | None, list[Row]] = defaultdict(list)
    for row in file.select(SHIPS):
        name = drawn.get(row["fid"], row["scene"])
        ships[name].append(row | {"scene": name, "kind": kinds[row["fid"]]})
    for row in file.select(UNSEEN) if file.has(UNSEEN.name) else []:
        unseen[row["scene"]].append(row | {"kind": len(SHIP_KINDS)})
    return [ships, unseen]


def _shown(row: Row, columns: Any) -> Row:
    return {key: value for key, value in row.items() if value is not None and (key in columns or key in SHOWN)}


def _html(data: dict[str, Any]) -> str:
    """Users' text goes in only as JSON, and the page's policy lets no other script run and nothing be fetched."""
    page, style, script = (files(__package__).joinpath(f"page.{x}").read_text("utf-8") for x in ("html", "css", "js"))
    return Template(page).substitute(
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
    )
