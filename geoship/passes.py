"""The scales at which a scene is searched, so that each ship is seen at a size that the network knows."""

import math
from dataclasses import dataclass

lazy import cv2

from geoship.cards import Card
from geoship.hulls import Hulls, Image

LONGEST_SHIP_M = 460.0
FINEST_GSD_M = 0.2
"""Finer pixels show no more ships, and are shrunk first."""
MARINA_GSD_M = 5.0
"""In coarser pixels a crowd is of ships rather than berthed boats, and enlarging it loses more than it finds."""


@dataclass(frozen=True, slots=True)
class Pass:
    """One search, over pixels shrunk by a power of two, that answers for a range of lengths in its own pixels."""

    shrink: int
    shortest_px: float
    longest_px: float
    marinas: bool
    """Whether crowds of boats are searched again, enlarged."""

    def keep(self, hulls: Hulls) -> Hulls:
        """Of hulls in this pass's pixels, those it answers for, in the scene's pixels."""
        return hulls[(hulls.longest >= self.shortest_px) & (hulls.longest <= self.longest_px)].scaled(self.shrink)


def plan_passes(card: Card, width: int, height: int, gsd_m: float | None = None) -> list[Pass]:
    """Finest first. The ranges overlap, so a ship at a boundary is found twice and merged rather than lost."""
    longest = min(math.hypot(width, height), LONGEST_SHIP_M / gsd_m if gsd_m else math.inf)
    shrinks = [2 ** max(0, math.ceil(math.log2(FINEST_GSD_M / gsd_m))) if gsd_m else 1]
    while shrinks[-1] * card.longest_px < longest:
        shrinks.append(shrinks[-1] * 2)
    return [
        Pass(
            shrink,
            shortest_px=0 if shrink == shrinks[0] else 0.35 * card.longest_px,
            longest_px=card.longest_px * slack,
            marinas=shrink == shrinks[0] and (not gsd_m or gsd_m < MARINA_GSD_M),
        )
        for shrink, slack in zip(shrinks, [1.0] * (len(shrinks) - 1) + [1.5], strict=True)
    ]


def shrunk(image: Image, shrink: int) -> Image:
    """The mean of each `shrink` x `shrink` square, with the last row and column repeated to fill the last squares."""
    if shrink == 1:
        return image
    height, width = image.shape[:2]
    whole = cv2.copyMakeBorder(image, 0, -height % shrink, 0, -width % shrink, cv2.BORDER_REPLICATE)
    return cv2.resize(whole, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
