"""The second look: a stronger network judges each candidate again, in a crop that is turned and scaled to fit it.

Its output for a crop is that of one cell of the `hulls` head, in the middle of the crop.
"""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from geoship.heads import hull_boxes, sigmoid
from geoship.hulls import Floats, Hulls, Image

ROWS, COLUMNS = 48, 64
STRIDE = 4
"""The unit of the output's offsets."""
FIRST_WEIGHT = 0.4
"""A score is a weighted geometric mean of both looks', since the first sees more of the surroundings."""
LEAST_FIRST_SCORE = 0.03
LEAST_DOUBT = 0.3
"""The second look is hardly ever sure of what the first barely saw: it stays this share of 1 - `min_score` below 1."""

Look = Callable[[Image], Floats]
"""From crops x rows x columns x RGB to crops x channels."""


def pixel_size(length: Any) -> Any:
    """Of the crop around a hull, in the image's pixels. A boat is enlarged a little, and a long ship shrunk."""
    return (36 + 1.15 * length) / COLUMNS


def first_score_needed(min_score: float, *, thorough: bool) -> float:
    """Under this, no second look could lift a candidate to `min_score` or, unless `thorough`, only a very sure one."""
    surest = 1 if thorough else 1 - LEAST_DOUBT * (1 - min_score)
    return max((min_score / surest ** (1 - FIRST_WEIGHT)) ** (1 / FIRST_WEIGHT), LEAST_FIRST_SCORE)


def look_again(image: Image, candidates: Hulls, look: Look) -> Hulls:
    if not len(candidates):
        return candidates
    size = pixel_size(candidates.length)
    cos, sin = size * np.cos(candidates.angle), size * np.sin(candidates.angle)
    turns = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    # OpenCV counts from the middle of a pixel, and hulls from its corner.
    corners = candidates.centres - 0.5 - turns @ ((COLUMNS - 1) / 2, (ROWS - 1) / 2)
    crops = np.empty((len(candidates), ROWS, COLUMNS, 3), np.uint8)
    for crop, warp in zip(crops, np.dstack([turns, corners]), strict=True):
        cv2.warpAffine(image, warp, (COLUMNS, ROWS), crop, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    values = look(crops).astype(float)
    boxes, classes = hull_boxes(values, STRIDE), values[:, 6:]
    boxes[:, :2] = candidates.centres + (turns @ boxes[:, :2, None])[..., 0]
    boxes[:, 2:4] *= size[:, None]
    boxes[:, 4] = (boxes[:, 4] + candidates.angle) % np.pi
    score = candidates.score**FIRST_WEIGHT * sigmoid(classes.max(axis=1)) ** (1 - FIRST_WEIGHT)
    return Hulls.of(boxes, score, classes.argmax(axis=1))
