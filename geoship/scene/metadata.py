"""What the files that come with a scene say of it: its time, its units and its clouds."""

import math
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from rasterio.io import DatasetReader

from geoship.scene.discovery import SAFE_METADATA, BandFile, band_files
from geoship.scene.files import beside, files_under, name_of, read_text
from geoship.scene.radiometry import Units
from geoship.scene.sensors import LANDSAT, OLD_LANDSAT, PLANET, SENTINEL_2, Sensor

TIME_TAGS = ("ACQUISITIONDATETIME", "SENSING_TIME", "ACQUISITION_TIME", "ACQUISITION_DATETIME", "ACQUIRED", "DATETIME")
"""Not TIFFTAG_DATETIME, which says when a program wrote the file."""


@dataclass(frozen=True)
class CloudMask:
    path: str = field(repr=False)
    kind: Literal["SCL", "UDM2", "UDM", "QA_PIXEL"]


@dataclass(frozen=True)
class Metadata:
    acquired: datetime | None = None
    units: Units | None = None
    clouds: CloudMask | None = None


def read_metadata(path: str, sensor: Sensor) -> Metadata:
    if sensor in (LANDSAT, OLD_LANDSAT):
        return _landsat(path)
    if sensor is PLANET:
        return _planet(path)
    return _sentinel_2(path) if sensor is SENTINEL_2 or BandFile.of(path) else Metadata()


def tagged_time(file: DatasetReader, sensor: Sensor) -> datetime | None:
    """GDAL puts the time from WorldView's .IMD file, and from several other providers', in its IMAGERY tags."""
    tags = {name.upper(): value for name, value in (file.tags() | file.tags(ns="IMAGERY")).items()}
    texts = [tags.get(name) for name in TIME_TAGS]
    if sensor is PLANET:
        texts.append(tags.get("TIFFTAG_DATETIME", "").replace(":", "-", 2))
    return next(filter(None, map(parse_time, texts)), None)


def parse_time(text: str | None) -> datetime | None:
    """None for a date alone, which would pass for midnight, and for the 1970 or 9999 that stands for unknown."""
    try:
        time = datetime.fromisoformat((text or "").strip())
    except ValueError:
        return None
    return utc(time) if len(text or "") > len("2000-01-01") and 1970 < time.year < 2200 else None


def utc(time: datetime) -> datetime:
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def value_of(name: str, text: str) -> str | None:
    """The first value of an XML element, a JSON key or a `NAME = value` line."""
    found = re.search(rf'\b{name}(?:\b[^<>=:]{{0,200}}(?:="[^"]{{0,200}}")?>|"\s*:|\s*=)\s*"?([^<"\n]+)', text)
    return found and found[1].strip()


def _number(name: str, text: str) -> float | None:
    try:
        return float(value_of(name, text) or "")
    except ValueError:
        return None


def _named(pattern: str, files: list[str]) -> str | None:
    return next((path for path in files if re.fullmatch(pattern, name_of(path), re.IGNORECASE)), None)


def _text(pattern: str, files: list[str]) -> str:
    path = _named(pattern, files)
    return read_text(path) if path else ""


def _sentinel_2(path: str) -> Metadata:
    granule = next((folder for folder in Path(path).parents[:3] if folder.parent.name == "GRANULE"), None)
    files = [*files_under(str(granule)), *beside(str(granule.parent))] if granule else beside(path)
    # The time in a name is that of the whole pass, minutes off. It only shows whose metadata this is.
    acquired = parse_time(value_of("SENSING_TIME", _text(r"(MTD_TL|granule_metadata)\.xml", files)))
    stamp = re.search(r"\d{8}T\d{6}", name_of(path))
    started = parse_time(stamp and stamp[0])
    if acquired and started and abs(acquired - started) > timedelta(hours=1):
        acquired, files = None, [other for other in files if not other.endswith(".xml")]
    product = _text(SAFE_METADATA.pattern, files)
    units = None
    if quantum := _number("(?:BOA_)?QUANTIFICATION_VALUE", product):
        offset = _number("(?:BOA|RADIO)_ADD_OFFSET", product) or 0
        units = Units(1 / quantum, offset / quantum, "the product's metadata")
    band = BandFile.of(path)
    classes = band and band_files(files, band.scene).get("scl")
    return Metadata(acquired, units, CloudMask(classes.path, "SCL") if classes else None)


def _landsat(path: str) -> Metadata:
    scene = re.match(r"L\w{3}_(L\d)\w\w_\d{6}_\d{8}_\d{8}_02_\w\w", name_of(path), re.IGNORECASE)
    if not scene:
        return Metadata()
    files = beside(path)
    text = _text(rf"{scene[0]}_MTL\.(txt|xml|json)", files)
    units = None
    if scene[1].upper() == "L2":
        units = Units(2.75e-5, -0.2, "Landsat Collection 2")
    elif 0.01 < (elevation := _number("SUN_ELEVATION", text) or 0) <= 90:
        sun = math.sin(math.radians(elevation))
        units = Units(2e-5 / sun, -0.1 / sun, "the product's metadata")
    quality = _named(rf"{scene[0]}_QA_PIXEL\.tif", files)
    acquired = parse_time(f"{value_of('DATE_ACQUIRED', text)}T{value_of('SCENE_CENTER_TIME', text)}")
    return Metadata(acquired, units, CloudMask(quality, "QA_PIXEL") if quality else None)


def _planet(path: str) -> Metadata:
    name = name_of(path)
    scene = re.split(r"_[13][AB]_|_Analytic|_BGRN|\.", name)[0]
    files = [other for other in beside(path) if name_of(other).startswith(f"{scene}_")]
    text = _text(r".*metadata.*\.xml", files) + _text(r".*metadata\.json", files)
    stamp = re.match(r"(\d{8})_(\d{6})_", name)
    acquired = parse_time(value_of("(?:acquisitionDateTime|acquired)", text) or (stamp and f"{stamp[1]}T{stamp[2]}"))
    coefficients = [
        float(number) for number in re.findall(r"reflectanceCoefficient>(\d+(?:\.\d*)?(?:[eE]-?\d+)?)<", text)
    ]
    units = None
    if re.search(r"_SR(\b|_)|_toar", name):
        units = Units(1e-4, 0, "Planet's reflectance product")
    elif green := PLANET.stacks.get(len(coefficients)):
        units = Units(coefficients[green[1] - 1], 0, "the product's metadata")
    new, old = _named(r".*_udm2(_clip)?\.tif", files), _named(r".*_udm(_clip)?\.tif", files)
    return Metadata(acquired, units, CloudMask(new, "UDM2") if new else CloudMask(old, "UDM") if old else None)
