"""The pixels and sizes of chips."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
lazy import rasterio
lazy from rasterio.windows import Window

from geoship.errors import GeoshipError
from geoship.hulls import Image
lazy from geoship.scene import Reader, survey

PICTURES = {".jpg", ".jpeg", ".png", ".bmp", ".webp"}
RASTERS = {".tif", ".tiff", ".jp2"}
MOST_PIXELS = 8192**2
"""The largest image that is read whole."""
_ORIENTATION = 0x0112


def image_size(path: Path) -> tuple[int, int]:
    """Width and height as `read_image` gives them, from the header alone."""
    if path.suffix.lower() in PICTURES:
        try:
            with warnings.catch_warnings(action="ignore"), PIL.Image.open(path) as image:
                # The base class reads only the header, where PNG's own method decodes the pixels.
                on_its_side = PIL.Image.Image.getexif(image).get(_ORIENTATION, 1) > 4
                return (image.height, image.width) if on_its_side else image.size
        except OSError, PIL.Image.DecompressionBombError:
            pass  # GDAL takes any size, and names any fault.
    with open_raster(path) as raster:
        return raster.width, raster.height


def read_image(path: str | Path) -> Image:
    """8-bit RGB. Deeper pixels and other bands are read by the rule that `detect` uses."""
    path = Path(path)
    if path.suffix.lower() in PICTURES:
        pixels = cv2.imdecode(read_encoded(path), cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH)
        if pixels is None:
            raise damaged(path)
        if pixels.dtype == np.uint8:
            return pixels

    scene = survey(path)
    with Reader(scene) as reader:
        patch = reader.read(Window(0, 0, scene.width, scene.height))
    if patch.unreadable:
        raise damaged(path)
    # Labels refer to the file's own pixels, which may not be square on the ground as the reader's are.
    return cv2.resize(patch.rgb, image_size(path))


def read_encoded(path: Path) -> Image:
    encoded = np.fromfile(path, np.uint8)
    if not encoded.size:
        raise damaged(path)
    return encoded


def write_image(path: Path, rgb: Image) -> None:
    path.write_bytes(cv2.imencode(path.suffix, cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].data)


def damaged(path: Path) -> GeoshipError:
    return GeoshipError(f"{path}: not an image, or a damaged one. Replace or remove it.")


@contextmanager
def open_raster(path: Path, **options: Any) -> Iterator[Any]:
    """Open with GDAL, georeferenced or not."""
    warnings.filterwarnings("ignore", category=rasterio.errors.NotGeoreferencedWarning)
    path.open("rb").close()  # A missing or forbidden file is not a damaged one.
    try:
        raster = rasterio.open(path, **options)
    except rasterio.errors.RasterioIOError as error:
        raise damaged(path) from error
    with raster:
        yield raster
