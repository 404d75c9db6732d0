"""The pixels and sizes of chips."""

from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from geoship.errors import GeoshipError
from geoship.hulls import Image

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"}


def image_size(path: Path) -> tuple[int, int]:
    """Width and height, from the header alone."""
    with PIL.Image.open(path) as image:
        return image.size


def read_image(path: str | Path) -> Image:
    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR_RGB)
    if pixels is None:
        raise GeoshipError(f"{path}: not a whole image. Replace or remove it.")
    return pixels
