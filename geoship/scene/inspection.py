"""What `detect` would do with a scene, in words and as a picture."""

import math
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from rasterio.windows import Window

from geoship.cards import Card
from geoship.errors import GeoshipError, UnreadableError
from geoship.passes import plan_passes
from geoship.scene.description import Scene
from geoship.scene.reader import Reader
from geoship.tiling import plan_tiles

PREVIEW_PX = 2048


def summarise(scene: Scene, card: Card) -> dict[str, Any]:
    """An unknown value is None."""
    grid, recipe = scene.grid, scene.recipe
    lon, lat = scene.to_lonlat([scene.width / 2, scene.height / 2])[0].tolist()
    blanks = [
        *["its mask"] * recipe.masked,
        *["its alpha band"] * (len(recipe.bands) > 3),
        *(f"areas of {fill.high:g}" for fill in recipe.fills),
    ]
    passes = [] if scene.refusal else plan_passes(card, scene.width, scene.height, scene.gsd_m)
    return {
        "scene": scene.name,
        "source": scene.source,
        "sensor": scene.sensor,
        "acquired": scene.acquired and scene.acquired.isoformat().replace("+00:00", "Z"),
        "width": scene.width,
        "height": scene.height,
        "resampled_from": None if grid.stretch == (1, 1) else [grid.file_width, grid.file_height],
        "gsd_m": None if math.isnan(scene.gsd_m) else round(scene.gsd_m, 3),
        "georeferencing": grid.method,
        "centre": [round((lon + 180) % 360 - 180, 5), round(lat, 5)] if scene.georeferenced else None,
        "bands": scene.bands,
        "scaling": scene.scaling,
        "nodata": ", ".join(blanks),
        "cloud_mask": scene.clouds and scene.clouds.kind,
        "aoi_share": None if scene.area is None else round(scene.area.area / scene.width / scene.height, 4),
        "shrinks": [each.shrink for each in passes],
        "tiles": len(plan_tiles(passes, scene.width, scene.height, scene.gsd_m)) if passes else 0,
        "fingerprint": scene.fingerprint,
        "refusal": scene.refusal,
    }


def as_text(summary: dict[str, Any]) -> str:
    size = "{width} x {height} pixels".format(**summary)
    size += f" of {summary['gsd_m']:g} m" if summary["gsd_m"] else ""
    if summary["resampled_from"]:
        size += ", resampled from {} x {} to be square".format(*summary["resampled_from"])
    plan = f"{summary['tiles']} tile{'s' * (summary['tiles'] != 1)}"
    plan += f", at {', '.join(f'1/{shrink}' for shrink in summary['shrinks'])} of full size"
    if summary["aoi_share"] is not None:
        plan += f"; only those that touch the area of interest, {summary['aoi_share']:.1%} of the scene"
    lines = {
        "scene": summary["scene"],
        "sensor": summary["sensor"],
        "acquired": summary["acquired"] or "unknown: give --time to match AIS",
        "size": size,
        "place": summary["georeferencing"] + (", centre {} {}".format(*summary["centre"]) if summary["centre"] else ""),
        "bands": summary["bands"],
        "scaling": summary["scaling"],
        "nodata": summary["nodata"],
        "clouds": summary["cloud_mask"] or "no mask",
        "detect": f"would stop: {summary['refusal']}" if summary["refusal"] else plan,
    }
    return "\n".join(f"{name:<10}{value}" for name, value in lines.items())


def write_preview(scene: Scene, path: Path) -> None:
    """The network's pixels, over the area of interest if there is one. What is not searched is transparent."""
    if path.suffix.lower() != ".png" or not path.parent.is_dir():
        raise GeoshipError(f"{path}: cannot write a preview there. Name a .png file in a folder that exists.")
    if path.exists() and Path(scene.source).exists() and path.samefile(scene.source):
        raise GeoshipError(f"{path}: the preview would replace the scene. Name another file.")
    left, top, right, bottom = map(round, scene.area.bounds) if scene.area else (0, 0, scene.width, scene.height)
    window = Window(left, top, max(right - left, 1), max(bottom - top, 1))
    with Reader(scene) as reader:
        patch = reader.read(window, math.ceil(max(window.width, window.height) / PREVIEW_PX))
    picture = cv2.cvtColor(patch.rgb, cv2.COLOR_RGB2BGRA)
    if patch.valid is not None:
        picture[..., 3] = patch.valid * np.uint8(255)
    path.write_bytes(cv2.imencode(".png", picture)[1].tobytes())
    if patch.unreadable:
        raise UnreadableError(f"{scene.source}: part of it is truncated or corrupt. Copy or download it again.")
