"""What every back end does to a tile before the network, and to the network's cells after it."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from geoship.cards import Card
from geoship.heads import Cells, decode
from geoship.hulls import Hulls, Image
from geoship.looks import Look, first_score_needed, judge
from geoship.tiling import Box


class View(NamedTuple):
    """A tile, and which of its ships are wanted. Others may be reported too, but no second look is spent on them."""

    pixels: Image
    core: Box | None = None
    """Where their centres are, if not anywhere."""
    shortest_px: float = 0
    marinas: bool = True

    def may_want(self, candidates: Hulls) -> NDArray[np.bool_]:
        """With room for a second look to move a hull and to lengthen it."""
        long_enough = candidates.length >= 0.6 * self.shortest_px
        if self.core is None:
            return long_enough
        return long_enough & self.core.holds(candidates.centres, 6 + candidates.length / 4)


def fitted(card: Card, tile: Image) -> Image:
    """The tile at the card's scale, padded with nodata to a size that each stride divides."""
    if card.chip_scale != 1:
        size = (max(round(side * card.chip_scale), 1) for side in tile.shape[1::-1])
        tile = cv2.resize(tile, tuple(size), interpolation=cv2.INTER_LINEAR if card.chip_scale > 1 else cv2.INTER_AREA)
    step = card.architecture.coarsest_stride
    below, beside = -tile.shape[0] % step, -tile.shape[1] % step
    return cv2.copyMakeBorder(tile, 0, below, 0, beside, cv2.BORDER_CONSTANT) if below or beside else tile


def cell_threshold(card: Card, min_score: float, *, thorough: bool) -> float:
    return first_score_needed(min_score, thorough=thorough) if card.architecture.second_look else min_score


def candidates(card: Card, view: View, image: Image, levels: Sequence[Cells], look: Look, min_score: float) -> Hulls:
    """The hulls that lie on a tile, from the cells of its `fitted` image."""
    hulls = Hulls.join(decode(card.architecture, level, cells) for level, cells in enumerate(levels))
    if card.architecture.second_look:
        hulls = judge(image, hulls[view.may_want(hulls.scaled(1 / card.chip_scale))], look, card.min_score)
    hulls = hulls.scaled(1 / card.chip_scale)
    on_tile = ((hulls.centres >= 0) & (hulls.centres < view.pixels.shape[1::-1])).all(axis=1)
    return hulls[on_tile & (hulls.score >= min_score)]
