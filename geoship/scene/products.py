"""From what a user names to the files and bands that hold its red, green and blue."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from rasterio.io import DatasetReader

from geoship.errors import GeoshipError
from geoship.scene.discovery import SAFE_METADATA, BandFile, band_files, red_of, rgb_labels, scenes_among
from geoship.scene.files import ARCHIVES, beside, files_under, is_file, name_of, suffix_of
from geoship.scene.metadata import Metadata, read_metadata, tagged_time
from geoship.scene.radiometry import Units
from geoship.scene.rasters import open_raster
from geoship.scene.remote import is_remote, safe_source
from geoship.scene.sensors import ELEVATION, RADAR, SENTINEL_2, UNKNOWN, Sensor, choose_bands, identify
from geoship.scene.stac import read_item
from geoship.scene.stack import Band


@dataclass(frozen=True)
class Product:
    name: str
    sensor: Sensor
    rgb: tuple[Band, ...]
    chosen_by: str
    metadata: Metadata
    files: tuple[str, ...]
    """Those that its fingerprint covers, whichever bands were asked for."""


def find_product(source: str, asked: Sequence[int] | None) -> Product:
    if suffix_of(source) == ".json" or (is_remote(source) and "/items/" in source and "." not in name_of(source)):
        return _from_item(source, asked)
    if is_remote(source):
        if suffix_of(source) in ARCHIVES:
            raise GeoshipError(f"{safe_source(source)}: an archive cannot be read from a URL. Download it first.")
        return _from_file(source, asked)
    if SAFE_METADATA.fullmatch(name_of(source)) and is_file(source):
        source = str(Path(source).parent)
    if not is_file(source) and (Path(source).exists() or files_under(source)):
        return _from_folder(source, asked)
    if band := BandFile.of(source):
        bands = band_files(beside(source), band.scene)
        if red_of(bands) == source:
            return _from_band_files(band.scene or Path(source).parent.name, source, bands, asked)
    return _from_file(source, asked)


def not_optical(shown: str, what: str) -> GeoshipError:
    return GeoshipError(f"{shown}: this is {what}, and geoship reads only optical imagery. Give an optical scene.")


def _from_folder(folder: str, asked: Sequence[int] | None) -> Product:
    files = files_under(folder)
    scenes = scenes_among(files)
    if re.match("S1[A-D]_", name_of(folder)):
        raise not_optical(folder, "radar")
    if len(scenes) != 1:
        fix = "Name one of them" if scenes else "Give rasters, or a product as its provider delivers it"
        raise GeoshipError(f"{folder}: it holds {len(scenes) or 'no'} scenes. {fix}.")
    if scenes != [folder]:
        return find_product(scenes[0], asked)
    bands = band_files(
        path for path in files if "IMG_DATA" in path.removeprefix(folder) or str(Path(path).parent) == folder
    )
    if not asked and "tci" in bands and not red_of(bands):
        return replace(_from_file(bands["tci"].path, None), name=name_of(folder), sensor=SENTINEL_2)
    return replace(_from_band_files(name_of(folder), folder, bands, asked), sensor=SENTINEL_2)


def _from_band_files(name: str, shown: str, bands: dict[str, BandFile], asked: Sequence[int] | None) -> Product:
    usual = rgb_labels(bands)
    if asked and len(asked) not in (1, 3):
        raise GeoshipError(f"{shown}: --bands takes three of the product's band numbers, or one for grey.")
    labels = [f"b{number}" for number in asked] if asked else usual
    if missing := [label.upper() for label in labels if label not in bands]:
        others = f", or give --bands from {', '.join(sorted(bands)).upper()}" if bands else ""
        raise GeoshipError(f"{shown}: it has no file for {', '.join(missing)}. Download the whole product{others}.")
    rgb = tuple(Band(bands[label].path, 1) for label in (*labels, *labels, *labels)[:3])
    sensor = identify(f"{name_of(rgb[0].path)} {name}")
    files = tuple(bands[label].path for label in usual if label in bands) or (rgb[0].path,)
    return Product(name, sensor, rgb, "--bands" if asked else "file names", read_metadata(rgb[0].path, sensor), files)


def _from_item(source: str, asked: Sequence[int] | None) -> Product:
    if not is_remote(source) and not is_file(source):
        raise GeoshipError(f"{source}: no such file. Check the path.")
    name, rgb, metadata = read_item(source)
    files = tuple(dict.fromkeys(band.path for band in rgb))
    if len(files) == 1 and (asked or not rgb[0].number):
        return replace(_from_file(files[0], asked), name=name, metadata=metadata)
    if asked:
        raise GeoshipError(f"{safe_source(source)}: the item names its own bands. Leave out --bands.")
    return Product(name, identify(name), rgb, "the STAC item", metadata, files)


def _from_file(path: str, asked: Sequence[int] | None) -> Product:
    name, shown = name_of(path), safe_source(path)
    with closing(open_raster(path)) as file:
        if not file.count:
            raise GeoshipError(f"{shown}: it has no bands of its own. Convert one of its images with gdal_translate.")
        if what := _other_kind(name, file, trusted=bool(asked)):
            raise not_optical(shown, what)
        satellite, description = file.tags(ns="IMAGERY").get("SATELLITEID"), file.tags().get("TIFFTAG_IMAGEDESCRIPTION")
        sensor = identify(f"{name} {satellite} {description}")
        numbers, chosen_by = choose_bands(shown, file, sensor, asked)
        if sensor is UNKNOWN and file.count in SENTINEL_2.stacks:
            sensor = SENTINEL_2
        metadata = read_metadata(path, sensor)
        scale, offset = file.scales[numbers[0] - 1], file.offsets[numbers[0] - 1]
        metadata = replace(
            metadata,
            acquired=metadata.acquired or tagged_time(file, sensor),
            units=metadata.units or (Units(scale, offset, "the file's scale and offset") if scale != 1 else None),
        )
    return Product(name, sensor, tuple(Band(path, number) for number in numbers), chosen_by, metadata, (path,))


def _other_kind(name: str, file: DatasetReader, *, trusted: bool) -> str | None:
    if file.dtypes[0].startswith("complex"):
        return "radar"
    # A photograph may well be called `dem_helder.tif`.
    clues = " ".join(filter(None, [name if file.count < 3 else "", *file.descriptions]))
    if trusted:
        return None
    if re.search(RADAR, clues, re.IGNORECASE):
        return "radar"
    if file.count == 1 and (
        re.search(ELEVATION, clues, re.IGNORECASE) or file.units[0] in ("m", "metre", "meter", "ft")
    ):
        return "elevation"
    return None
