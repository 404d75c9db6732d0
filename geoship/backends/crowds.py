"""Marinas whose boats lie closer together than a network's cells are searched again in enlarged pixels."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from geoship.backends.tiles import View
from geoship.cards import Card
from geoship.hulls import Hulls, Image
from geoship.merge import merge
from geoship.tiling import Box

ZOOM = 2
SQUARE_PX = 8
"""Crowds are mapped in squares of this side."""
FEWEST_BOATS, AMONG_SQUARES = 4, 5
"""A crowd has so many boats among so many squares each way."""
BLOCK_PX, MARGIN_PX = 96, 16
"""They are searched in blocks, which with their margins are all alike."""
SLACK_PX = 2


def look_closer(card: Card, view: View, hulls: Hulls, detect: Callable[[Sequence[View]], list[Hulls]]) -> Hulls:
    """`hulls`, with the boats in and around crowds replaced by those that a closer search finds."""
    boats = hulls[(hulls.longest < card.crowd_px) & (hulls.score >= card.min_score)]
    if len(boats) < FEWEST_BOATS or not view.marinas:
        return hulls
    crowded = _crowded(merge(boats), view.pixels)
    if not crowded.any():
        return hulls
    # The closer search answers for a little more than it replaces, so that no boat falls between the two.
    around = _grown(crowded, 3)
    corners = np.unique(np.argwhere(around)[:, ::-1] * SQUARE_PX // BLOCK_PX, axis=0) * BLOCK_PX
    core = Box(MARGIN_PX, MARGIN_PX, MARGIN_PX + BLOCK_PX, MARGIN_PX + BLOCK_PX).scaled(ZOOM)
    blocks = [View(_enlarged(view.pixels, *corner), core) for corner in corners - MARGIN_PX]
    closer = Hulls.join(
        found[core.holds(found.centres, ZOOM * SLACK_PX)].scaled(1 / ZOOM).moved(*corner)
        for found, corner in zip(detect(blocks), corners - MARGIN_PX, strict=True)
    )
    closer = closer[Box(0, 0, *view.pixels.shape[1::-1]).holds(closer.centres, 0)]
    replaced = (hulls.longest < card.crowd_px) & (crowded[_squares(hulls)] > 0)
    return Hulls.join(
        [hulls[~replaced], closer[(closer.longest < 1.5 * card.crowd_px) & (around[_squares(closer)] > 0)]]
    )


def _crowded(boats: Hulls, image: Image) -> NDArray[np.uint8]:
    counts = np.zeros([-(-side // SQUARE_PX) for side in image.shape[:2]], np.float32)
    np.add.at(counts, _squares(boats), 1)
    near = cv2.boxFilter(counts, -1, (AMONG_SQUARES,) * 2, normalize=False, borderType=cv2.BORDER_CONSTANT)
    return _grown((near >= FEWEST_BOATS).view(np.uint8), AMONG_SQUARES + 2)


def _squares(hulls: Hulls) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    return (hulls.y // SQUARE_PX).astype(np.intp), (hulls.x // SQUARE_PX).astype(np.intp)


def _grown(mask: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    return cv2.dilate(mask, np.ones((side, side), np.uint8))


def _enlarged(image: Image, left: int, top: int) -> Image:
    """A block with its margins, where what lies beyond the image is nodata."""
    side = ZOOM * (BLOCK_PX + 2 * MARGIN_PX)
    warp = np.array([[ZOOM, 0, (ZOOM - 1) / 2 - ZOOM * left], [0, ZOOM, (ZOOM - 1) / 2 - ZOOM * top]])
    return cv2.warpAffine(image, warp, (side, side), flags=cv2.INTER_CUBIC)
