"""A stand-in for the network, which finds bright spots, so that these tests need no weights."""

import cv2
import numpy as np
from rasterio.windows import Window

from geoship.scene import Reader


def whole(scene, shrink=1):
    with Reader(scene) as reader:
        return reader.read(Window(0, 0, scene.width, scene.height), shrink)


def spots(rgb):
    """The centres of the bright patches that have a ship's size."""
    brightness = rgb.max(axis=2).astype(float)
    sea = np.median(brightness[brightness > 0])
    _, _, stats, centres = cv2.connectedComponentsWithStats((brightness > sea + 45).astype("uint8"))
    return centres[(stats[:, 4] > 30) & (stats[:, 4] < 400)] + 0.5
