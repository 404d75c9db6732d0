"""White ships on a grey sea, and a detector that measures them exactly: any error left is the pipeline's."""

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin

from geoship.hulls import Hulls
from geoship.models import WEIGHTS

UTM = "EPSG:32631"
SEA, SHIP = 40, 250


class BlobDetector:
    """Like a network it reports whatever part of a ship it sees, and trusts a part more than the whole."""

    batch_size = 1

    def __init__(self):
        self.calls = []

    def __call__(self, views, min_score):
        self.calls.append([view.pixels.shape for view in views])
        return [self._detect(view.pixels, min_score) for view in views]

    def _detect(self, tile, min_score):
        assert tile.dtype == np.uint8
        count, _, stats, _ = cv2.connectedComponentsWithStats((tile[..., 1] > (SEA + SHIP) / 2).view(np.uint8))
        left, top, width, height, _ = stats[1:count].T.astype(float)
        length, beam = np.maximum(width, height), np.minimum(width, height)
        boxes = np.column_stack([left + width / 2, top + height / 2, length, beam, (height > width) * np.pi / 2])
        hulls = Hulls.of(boxes, 0.5 + 1 / (2 + length))
        return hulls[hulls.score >= min_score]


def sea(width, height, ships=()):
    """Ships are (left, top, right, bottom)."""
    pixels = np.full((3, height, width), SEA, np.uint8)
    for left, top, right, bottom in ships:
        pixels[:, top:bottom, left:right] = SHIP
    return pixels


def fleet(width, height, spacing=53):
    return [(x, y, x + 20, y + 5) for y in range(9, height - 15, spacing) for x in range(7, width - 30, spacing)]


def write(path, pixels, gsd=10, **profile):
    _, height, width = pixels.shape
    layout = {"tiled": True, "blockxsize": 64, "blockysize": 64} if path.suffix == ".tif" else {"quality": 100}
    place = {"crs": UTM, "transform": from_origin(500_000, 5_000_000, gsd, gsd)}
    with rasterio.open(
        path, "w", width=width, height=height, count=3, dtype="uint8", **layout | place | profile
    ) as file:
        file.write(pixels)
    return path


def retrain(model):
    weights = (model / WEIGHTS).read_bytes()
    (model / WEIGHTS).write_bytes(weights[:-1] + bytes([weights[-1] ^ 1]))


def boxes_of(ships, path):
    """The envelope of each row in a scene's pixels, from the top left. It does not use geoship's own georeferencing."""
    with rasterio.open(path) as file:
        outlines = ships.geometry.to_crs(file.crs).affine_transform((~file.transform).to_shapely())
    return in_order(outlines.bounds.to_numpy())


def in_order(boxes):
    return np.array(sorted(np.reshape(boxes, (-1, 4)).tolist(), key=lambda box: (round(box[1]), round(box[0]))))


def rows(ships):
    """For comparing two results."""
    return ships.sort_values("ship_id").to_wkt(rounding_precision=8).astype(str).to_numpy().tolist()
