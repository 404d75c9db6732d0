"""The second look: a stronger network judges each candidate again, in a crop that is turned and scaled to fit it.

Its output for a crop is that of one cell of the `hulls` head, in the middle of the crop. A ship's score is the
geometric mean of both networks', since the first sees more of the surroundings.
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
LEAST_FIRST_SCORE = 0.03
LEAST_DOUBT = 0.3
"""The second look is hardly ever sure of what the first barely saw: it stays this share of 1 - `min_score` below 1."""
WAYS = (1, 1), (-1, -1), (-1, 1)
"""The signs of a crop's axes: as the hull lies, end for end, and mirrored. Each way the network errs differently."""
DOUBT = 0.1
"""A score this close to the threshold earns another look."""
SETTLED_PX = 1.0
"""So does a ship whose hull the last look moved further than this."""

Look = Callable[[Image], Floats]
"""From crops x rows x columns x RGB to crops x channels."""


def pixel_size(length: Any) -> Any:
    """Of the crop around a hull, in the image's pixels. A boat is enlarged a little, and a long ship shrunk."""
    return (36 + 1.15 * length) / COLUMNS


def first_score_needed(min_score: float, *, thorough: bool) -> float:
    """Under this, no second look could lift a candidate to `min_score` or, unless `thorough`, only a very sure one."""
    surest = 1 if thorough else 1 - LEAST_DOUBT * (1 - min_score)
    return max(min_score**2 / surest, LEAST_FIRST_SCORE)


def judge(image: Image, candidates: Hulls, look: Look, usual_score: float) -> Hulls:
    """Each candidate's mean over its looks. One that is settled, or hopeless, gets no more.

    Doubt is measured from the card's threshold, so that a hull's score is the same under every `--min-score`.
    """
    sums, count = np.zeros((len(candidates), 6), complex), np.zeros(len(candidates))
    hulls, unsettled = candidates, np.ones(len(candidates), bool)
    for way in WAYS:
        if not unsettled.any():
            break
        before = hulls[unsettled]
        seen = look_again(image, before, look, way)
        sums[unsettled] += np.column_stack([seen.centres, seen.length, seen.beam, np.exp(2j * seen.angle), seen.score])
        count[unsettled] += 1
        *box, axis, second = sums.T / count
        score = np.sqrt(candidates.score * second.real)
        label = seen.label if way == WAYS[0] else hulls.label
        hulls = Hulls.of(np.column_stack([*np.real(box), np.angle(axis) / 2 % np.pi]), score, label)
        moved = np.maximum(np.hypot(seen.x - before.x, seen.y - before.y), np.abs(seen.length - before.length) / 2)
        margin = score[unsettled] - usual_score
        unsettled[unsettled] = (margin > -DOUBT) & ((margin < DOUBT) | (moved > SETTLED_PX))
    return hulls


def look_again(image: Image, hulls: Hulls, look: Look, way: tuple[int, int] = WAYS[0]) -> Hulls:
    """What one look makes of each hull, with that look's own score."""
    size = pixel_size(hulls.length)
    cos, sin = size * np.cos(hulls.angle), size * np.sin(hulls.angle)
    turns = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1) * way
    # OpenCV counts from the middle of a pixel, and hulls from its corner.
    corners = hulls.centres - 0.5 - turns @ ((COLUMNS - 1) / 2, (ROWS - 1) / 2)
    crops = np.empty((len(hulls), ROWS, COLUMNS, 3), np.uint8)
    for crop, warp in zip(crops, np.dstack([turns, corners]), strict=True):
        cv2.warpAffine(image, warp, (COLUMNS, ROWS), crop, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    values = look(crops).astype(float)
    boxes, classes = hull_boxes(values, STRIDE), values[:, 6:]
    boxes[:, :2] = hulls.centres + (turns @ boxes[:, :2, None])[..., 0]
    boxes[:, 2:4] *= size[:, None]
    boxes[:, 4] = (hulls.angle + way[0] * way[1] * boxes[:, 4]) % np.pi
    return Hulls.of(boxes, sigmoid(classes.max(axis=1)), classes.argmax(axis=1))
