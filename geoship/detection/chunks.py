"""The unit of work: what a thread pool shares, and what a cluster's worker is sent."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import shapely

from geoship.cards import Card
from geoship.detection.findings import SLACK_PX, Findings
from geoship.passes import plan_passes
from geoship.scene import Scene
from geoship.tiling import Box, Cells, Tile, group_tiles, plan_tiles

Report = Callable[[dict[int, Findings]], None]
"""Is told the findings of tiles, by their numbers, as they finish."""


@dataclass(frozen=True)
class Chunk:
    """Neighbouring tiles of a scene. It holds no pixels and no handles, so it can be sent anywhere."""

    scene: Scene
    tiles: Sequence[Tile]
    cells: Cells
    finest: int
    """The shrink of the first pass."""
    min_score: float


class Engine(Protocol):
    """Where chunks are searched."""

    chunk_tiles: tuple[int, int]
    scenes_at_once: int

    def search(self, chunks: Sequence[Chunk], report: Report) -> None:
        """Returns when all are done. Several threads call it at once, each for its own scene."""

    def close(self) -> None: ...


def plan_chunks(scene: Scene, card: Card, min_score: float, columns: float, rows: float) -> list[Chunk]:
    """The tiles that reach the area to search, in chunks of up to so many each way where the file allows it."""
    passes = plan_passes(card, scene.width, scene.height, scene.gsd_m)
    cells = Cells.of(Box(0, 0, scene.width, scene.height), scene.block_shape, passes[-1].shrink)
    if scene.sequential or cells.width >= scene.width:
        columns = math.inf
    if scene.sequential:
        rows = math.inf
    groups = group_tiles(plan_tiles(passes, scene.width, scene.height, scene.gsd_m), columns, rows)
    shapely.prepare(scene.area)
    return [
        Chunk(scene, [tile for tile in tiles if _wanted(scene, tile)], cells, passes[0].shrink, min_score)
        for tiles in groups
    ]


def _wanted(scene: Scene, tile: Tile) -> bool:
    shrink = tile.scale.shrink
    return scene.area is None or shapely.dwithin(scene.area, shapely.box(*tile.core.scaled(shrink)), SLACK_PX * shrink)
