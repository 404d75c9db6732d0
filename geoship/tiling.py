"""How a scene is cut up: overlapping tiles for the network, cells for the decoder, and chunks of tiles for workers."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoship.hulls import Floats
from geoship.passes import LONGEST_SHIP_M, Pass

TILE_PX = 1024
"""The largest side of a tile."""
CONTEXT_PX = 16
"""Tiles overlap by this much more than the longest hull, so that one of them has each hull whole, with some water."""
CHUNK_TILES = 8
"""The side of a chunk on a cluster, in tiles of the finest pass. No tile of a coarser pass steps further than this."""
CELL_PX = 1024


class Box(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def scaled(self, factor: int) -> Box:
        return Box(*(side * factor for side in self))

    def moved(self, dx: int, dy: int) -> Box:
        return Box(self.left + dx, self.top + dy, self.right + dx, self.bottom + dy)

    def holds(self, points: Floats, slack: float | Floats) -> NDArray[np.bool_]:
        """Which rows of (x, y) lie in the box, or less than `slack` beyond a side."""
        return np.maximum(self[:2] - points, points - self[2:]).max(axis=1) < slack

    def within(self, other: Box) -> tuple[slice, slice]:
        """The rows and columns of `other` that this box covers."""
        return (
            slice(max(self.top - other.top, 0), min(self.bottom, other.bottom) - other.top),
            slice(max(self.left - other.left, 0), min(self.right, other.right) - other.left),
        )


@dataclass(frozen=True, slots=True)
class Tile:
    """One input of the network. Boxes are in the pixels of its pass. The cores of a pass cover the scene once."""

    number: int
    scale: Pass
    window: Box
    core: Box

    @property
    def own_core(self) -> Box:
        """The core in the tile's own pixels."""
        return self.core.moved(-self.window.left, -self.window.top)

    @property
    def extent(self) -> Box:
        """The window in the scene's pixels. It may overhang the scene by less than one shrunken pixel."""
        return self.window.scaled(self.scale.shrink)


def plan_tiles(passes: Sequence[Pass], width: int, height: int, gsd_m: float) -> list[Tile]:
    """The tiles of every pass, in the order in which reading the scene from the top completes them.

    Tiles are equal, because a network is compiled for each shape, and as small as their number allows.
    Each coarse tile starts where a fine one does, so that both are made from the same decoded pixels.
    """
    finest = passes[0].shrink
    overlap = _round_up(min(passes[0].longest_px, LONGEST_SHIP_M / gsd_m / finest) + CONTEXT_PX, 16)
    steps = [_even_step(math.ceil(size / finest), overlap) for size in (width, height)]
    boxes = []
    for scale in passes:
        share = min(1, CHUNK_TILES * finest / scale.shrink)
        columns, rows = (
            _spans(math.ceil(size / scale.shrink), math.ceil(step * share), overlap)
            for size, step in zip((width, height), steps, strict=True)
        )
        for across, down in product(columns, rows):
            window, core = (Box(x[0], y[0], x[1], y[1]) for x, y in zip(across, down, strict=True))
            boxes.append((scale, window, core))
    boxes.sort(key=lambda each: (min(each[1].bottom * each[0].shrink, height), each[1].right * each[0].shrink))
    return [Tile(number, *each) for number, each in enumerate(boxes)]


def group_tiles(tiles: Sequence[Tile], columns: float, rows: float) -> list[list[Tile]]:
    """Chunks of up to so many fine tiles each way (`math.inf` for no limit), with the coarse tiles over them."""
    if not tiles:
        return []
    shrinks = [tile.scale.shrink for tile in tiles]
    nest = min(max(shrinks) // min(shrinks), CHUNK_TILES)
    fine = [tile.extent for tile in tiles if tile.scale.shrink == min(shrinks)]
    lefts = _cuts({box.left for box in fine}, columns, nest)
    tops = _cuts({box.top for box in fine}, rows, nest)
    chunks = defaultdict(list)
    for tile in tiles:
        box = tile.extent
        x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
        chunks[sum(y > top for top in tops), sum(x > left for left in lefts)].append(tile)
    return [chunks[place] for place in sorted(chunks)]


@dataclass(frozen=True, slots=True)
class Cells:
    """A grid of whole blocks of the file, so that decoding each cell once decodes each block once."""

    scene: Box
    width: int
    height: int

    @classmethod
    def of(cls, scene: Box, block_shape: tuple[int, int], coarsest: int) -> Cells:
        """Sides are multiples of the `coarsest` shrink, so that shrinking cells is the same as shrinking the scene."""
        rows, columns = block_shape
        width = _round_up(_round_up(CELL_PX, columns), coarsest)
        height = min(CELL_PX, 4 * CELL_PX**2 / width)
        # A file that is one huge block must still not be held whole.
        return cls(scene, width, _round_up(_round_up(height, rows if rows <= 4 * CELL_PX else 1), coarsest))

    def under(self, box: Box) -> Iterator[Box]:
        """The cells that a box of the scene touches, in row order."""
        right, bottom = self.scene.right, self.scene.bottom
        for top in range(box.top - box.top % self.height, min(box.bottom, bottom), self.height):
            for left in range(box.left - box.left % self.width, min(box.right, right), self.width):
                yield Box(left, top, min(left + self.width, right), min(top + self.height, bottom))


def _even_step(size: int, overlap: int) -> int:
    """The shortest step that needs no more tiles than the longest does, and makes a side that needs no padding."""
    to_cover = max(size - overlap, 1)
    count = math.ceil(to_cover / max(TILE_PX - overlap, overlap))
    return _round_up(to_cover / count + overlap, 32) - overlap


def _spans(size: int, step: int, overlap: int) -> list[tuple[tuple[int, int], tuple[int, int]]]:
    """Along one axis, each tile's window and core. The last window is moved inwards to keep its size."""
    side = min(step + overlap, size)
    starts = [*range(0, size - side, step), size - side]
    seams = [0, *((start + side + following) // 2 for start, following in pairwise(starts)), size]
    return [((start, start + side), core) for start, core in zip(starts, pairwise(seams), strict=True)]


def _cuts(starts: Iterable[int], most: float, nest: int) -> list[int]:
    """Where to cut a line of tiles into nearly equal runs, each a whole number of `nest`s."""
    ordered = sorted(starts)
    run = _round_up(len(ordered) / max(1, math.ceil(len(ordered) / most)), nest)
    return ordered[run::run]


def _round_up(value: float, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple
