"""What every back end does to a tile before the network, and to the network's cells after it."""

from collections.abc import Sequence

import cv2

from geoship.cards import Card
from geoship.heads import Cells, decode
from geoship.hulls import Hulls, Image


def fitted(card: Card, tile: Image) -> Image:
    """The tile at the card's scale, padded with nodata to a size that each stride divides."""
    if card.chip_scale != 1:
        size = (max(round(side * card.chip_scale), 1) for side in tile.shape[1::-1])
        tile = cv2.resize(tile, tuple(size), interpolation=cv2.INTER_LINEAR if card.chip_scale > 1 else cv2.INTER_AREA)
    step = 2 ** len(card.architecture.channels)
    below, beside = -tile.shape[0] % step, -tile.shape[1] % step
    return cv2.copyMakeBorder(tile, 0, below, 0, beside, cv2.BORDER_CONSTANT) if below or beside else tile


def candidates(card: Card, tiles: Sequence[Image], levels: Sequence[Cells], min_score: float) -> list[Hulls]:
    """For each tile of a batch, the hulls that lie on it."""
    decoded = [
        decode(card.architecture, level, cells).scaled(1 / card.chip_scale) for level, cells in enumerate(levels)
    ]
    found = []
    for number, tile in enumerate(tiles):
        hulls = Hulls.join(each[cells.image == number] for each, cells in zip(decoded, levels, strict=True))
        on_tile = ((hulls.centres >= 0) & (hulls.centres < tile.shape[1::-1])).all(axis=1)
        found.append(hulls[on_tile & (hulls.score >= min_score)])
    return found
