"""Fog one image or scene on disk."""

import logging
import os
from pathlib import Path

import cv2
import numpy as np

from geoship.datasets.images import MOST_PIXELS, PICTURES, RASTERS, damaged, image_size, read_encoded
from geoship.datasets.writing import staged
from geoship.errors import GeoshipError
from geoship.fog import Fog
from geoship.fogging.arrays import Weather, fog_image
lazy from geoship.fogging.rasters import fog_raster

log = logging.getLogger("geoship")

_ONLY_8_BIT = {".jpg", ".jpeg", ".bmp", ".webp"}


def fog_one(
    source: Path, target: Path, weather: Weather, *, overwrite: bool = False, workers: int | None = None
) -> Fog:
    """Fog a lone image or scene, in the format that the target's name ends in."""
    if target.is_dir():
        target /= source.name
    if target.suffix.lower() not in PICTURES | RASTERS:
        raise GeoshipError(f"{target}: unknown image format. End the name in {', '.join(sorted(PICTURES | RASTERS))}.")
    check_file(target, source, overwrite=overwrite)
    size = image_size(source)
    with staged(target.parent) as draft:
        fog = fog_file(source, draft / target.name, size, weather, source.name, workers)
        # Left in place, those of an earlier file would describe the new one.
        for sidecar in set(sidecars(target)) - set(sidecars(source)):
            sidecar.unlink()
    log.info("%s: beta %g, light %g, centres %d.", target, fog.beta, fog.light, len(fog.centres))
    return fog


def check_file(target: Path, source: Path, *, overwrite: bool) -> None:
    if target.exists() and target.samefile(source):
        raise GeoshipError(f"{target}: it is the input, which is never changed. Choose another output.")
    if target.exists() and not overwrite:
        raise GeoshipError(f"{target}: it exists. Add --overwrite to replace it.")


def fog_file(
    source: Path, target: Path, size: tuple[int, int], weather: Weather, name: str, workers: int | None = 1
) -> Fog:
    """Plain pictures go through OpenCV, which is quickest on small files, and all else through GDAL."""
    width, height = size
    if {source.suffix.lower(), target.suffix.lower()} - PICTURES or width * height > MOST_PIXELS or sidecars(source):
        fog = weather.fog(name, height, width)
        fog_raster(source, target, fog, workers)
        return fog

    pixels, kinds, metadata = cv2.imdecodeWithMetadata(read_encoded(source), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise damaged(source)
    pixels = np.atleast_3d(pixels)
    alpha = pixels.shape[2] == 4
    if pixels.dtype != np.uint8 and target.suffix.lower() in _ONLY_8_BIT:
        raise GeoshipError(f"{target.name}: this format cannot hold {pixels.dtype} pixels. Write a .png or a .tif.")
    fog = weather.fog(name, *pixels.shape[:2])
    # The metadata holds the orientation, on which the labels depend.
    _, encoded = cv2.imencodeWithMetadata(target.suffix, fog_image(pixels, fog, alpha=alpha), kinds, metadata)
    target.write_bytes(encoded.data)
    return fog


def sidecars(image: Path) -> list[Path]:
    """The files beside an image that give its place, its nodata or its mask."""
    name, suffix = str(image), image.suffix
    stem = name.removesuffix(suffix)
    worlds = (f"{stem}.wld", f"{name}w", f"{stem}{suffix[:2]}{suffix[-1:]}w")
    return [
        Path(file) for file in (f"{name}.aux.xml", f"{name}.msk", f"{name}.ovr", *worlds) if os.access(file, os.F_OK)
    ]
