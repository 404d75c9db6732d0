import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoship.cards import Architecture, Card
from geoship.detection.threads import Threads
from geoship.passes import LONGEST_SHIP_M, plan_passes
from geoship.tiling import TILE_PX, Box, Cells, group_tiles, plan_tiles

CARD = Card(name="test", architecture=Architecture())
SIZES = st.integers(1, 30_000)
GSDS = st.sampled_from([0.05, 0.3, 0.5, 3, 10, 30])


def plan(width, height, gsd):
    passes = plan_passes(CARD, width, height, gsd)
    return passes, plan_tiles(passes, width, height, gsd)


@given(SIZES, SIZES, GSDS)
def test_each_pass_covers_the_scene_once_with_equal_tiles_that_hold_its_longest_hull(width, height, gsd):
    passes, tiles = plan(width, height, gsd)
    for scale in passes:
        ours = [tile for tile in tiles if tile.scale == scale]
        size = np.ceil(np.array([width, height]) / scale.shrink)
        windows, cores = np.array([tile.window for tile in ours]), np.array([tile.core for tile in ours])
        assert (cores[:, 2:] - cores[:, :2]).prod(axis=1).sum() == size.prod()
        assert len({(tile.window.width, tile.window.height) for tile in ours}) == 1
        assert max(ours[0].window.width, ours[0].window.height) <= TILE_PX
        assert windows.min() == 0
        assert (windows[:, 2:].max(axis=0) == size).all()
        half = min(CARD.longest_px, LONGEST_SHIP_M / gsd / scale.shrink) / 2
        assert (windows[:, :2] <= np.maximum(cores[:, :2] - half, 0)).all()
        assert (windows[:, 2:] >= np.minimum(cores[:, 2:] + half, size)).all()


@given(SIZES, SIZES, GSDS, st.sampled_from([1, 8, 24, math.inf]))
def test_every_tile_is_in_one_chunk(width, height, gsd, most):
    _, tiles = plan(width, height, gsd)
    assert sorted(tile.number for chunk in group_tiles(tiles, most, most) for tile in chunk) == list(range(len(tiles)))


@pytest.mark.parametrize("block", [(1024, 1024), (256, 256), (640, 640), (2048, 2048), (1, 10980), (16, 10980)])
def test_cells_are_whole_blocks_of_a_modest_size(block):
    scene = Box(0, 0, 10980, 10980)
    cells = list(Cells.of(scene, block, 16).under(scene))
    assert sum(cell.width * cell.height for cell in cells) == 10980**2
    assert all(cell.top % block[0] == 0 and cell.left % block[1] == 0 for cell in cells)
    assert max(cell.width * cell.height for cell in cells) < 5e6


@pytest.mark.parametrize(("side", "gsd", "most"), [(10980, 10, 1), (34700, 10, 1.06), (40000, 0.3, 1.15)])
def test_few_blocks_are_shared_between_the_chunks_of_one_machine(side, gsd, most):
    passes, tiles = plan(side, side, gsd)
    cells = Cells.of(Box(0, 0, side, side), (1024, 1024), passes[-1].shrink)
    chunks = group_tiles(tiles, *Threads.chunk_tiles)
    decoded = sum(len({cell for tile in chunk for cell in cells.under(tile.extent)}) for chunk in chunks)
    assert decoded <= most * math.ceil(side / 1024) ** 2
