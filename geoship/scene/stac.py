"""A STAC item as a product."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

from geoship.errors import GeoshipError
from geoship.scene.discovery import RASTERS
from geoship.scene.files import absolute, read_text, suffix_of
from geoship.scene.metadata import CloudMask, Metadata, parse_time, value_of
from geoship.scene.radiometry import Units
from geoship.scene.remote import check_link, is_remote, safe_source
from geoship.scene.sensors import COLOURS, band_label, identify
from geoship.scene.stack import Band

Json = dict[str, Any]


def read_item(source: str) -> tuple[str, tuple[Band, ...], Metadata]:
    """The item's id; its red, green and blue bands, or else band 0 of its one image; and what it says of them."""
    try:
        item = json.loads(read_text(source))
        str(item["id"]).encode()  # JSON can hold half of a character, which no output can.
        bands, units = _bands(source, item)
        if item["properties"].get("earthsearch:boa_offset_applied") and units:
            units = Units(units.scale, 0, units.source)
        return str(item["id"]), bands, Metadata(_time(source, item), units, _clouds(source, item["assets"]))
    except json.JSONDecodeError as error:
        raise GeoshipError(f"{safe_source(source)}: not valid JSON ({error}). Correct it or save it again.") from None
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise GeoshipError(f"{safe_source(source)}: not a STAC item. Give one item's JSON, or a raster.") from None


def _bands(source: str, item: Json) -> tuple[tuple[Band, ...], Units | None]:
    images = {
        key: asset
        for key, asset in item["assets"].items()
        if (suffix_of(asset["href"]) in RASTERS or "image/tiff" in asset.get("type", ""))
        and not {"thumbnail", "overview"} & {key, *asset.get("roles", [])}
    }
    numbers = identify(item["id"]).numbers
    colours = {f"b{n}": colour for n, colour in zip(numbers, COLOURS, strict=True)} | {c: c for c in COLOURS}
    found: dict[str, tuple[Json, int]] = {}
    # The finest first; then reflectance before a picture made from it, and a COG before its JPEG 2000 twin.
    for key, asset in sorted(images.items(), key=lambda each: _rank(*each)):
        for number, label in _labels(key, asset):
            if label in colours:
                found.setdefault(colours[label], (asset, number))
    if len(found) == len(COLOURS):
        bands = tuple(Band(_link(source, found[colour][0]), found[colour][1]) for colour in COLOURS)
        return bands, _units(*found["red"])
    for key in ("visual", "image", "data", *(images if len(images) == 1 else ())):
        if key in images:
            return (Band(_link(source, images[key]), 0),), _units(images[key], 1)
    raise GeoshipError(f"{safe_source(source)}: the item has no red, green and blue assets. Give one of its rasters.")


def _rank(key: str, asset: Json) -> tuple[bool, float, bool]:
    return "visual" in (key.split("-")[0], *asset.get("roles", [])), asset.get("gsd", 0), "jp2" in asset.get("type", "")


def _labels(key: str, asset: Json) -> Iterator[tuple[int, str]]:
    bands: list[Json] = asset.get("eo:bands") or asset.get("bands") or [{}]
    for number, band in enumerate(bands, 1):
        yield number, band_label(band.get("common_name") or band.get("eo:common_name") or band.get("name") or key)


def _units(asset: Json, number: int) -> Units | None:
    listed: list[Json] = (asset.get("raster:bands") or asset.get("bands") or [])[number - 1 : number]
    band: Json = {name.removeprefix("raster:"): value for each in (asset, *listed) for name, value in each.items()}
    with suppress(KeyError, TypeError, ValueError, OverflowError):
        return Units(float(band["scale"]), float(band.get("offset", 0)), "the STAC item")
    return None  # The values are then judged by themselves.


def _time(source: str, item: Json) -> datetime | None:
    # Some catalogues give the start of Sentinel-2's whole pass as the item's time.
    for key in {"granule-metadata", "granule_metadata"} & item["assets"].keys():
        with suppress(GeoshipError, OSError):
            if time := parse_time(value_of("SENSING_TIME", read_text(_link(source, item["assets"][key])))):
                return time
    return parse_time(item["properties"].get("datetime"))


def _clouds(source: str, assets: Json) -> CloudMask | None:
    for key, asset in assets.items():
        for kind in ("SCL", "UDM2", "QA_PIXEL"):
            if key.upper() in (kind, f"{kind}_20M", f"ORTHO_{kind}"):
                with suppress(GeoshipError):
                    return CloudMask(_link(source, asset), kind)
    return None


def _link(source: str, asset: Json) -> str:
    link = asset["href"].removeprefix("file://") if not is_remote(source) else asset["href"]
    if not is_remote(link):
        if not is_remote(source):
            return absolute(Path(source).parent / link)
        # A token for a whole folder is needed by the files beside the item too.
        query = urlsplit(source).query
        link = urljoin(source, link) + (f"?{query}" if query and "?" not in link and link[:2] != "//" else "")
    check_link(source, link)
    return link
