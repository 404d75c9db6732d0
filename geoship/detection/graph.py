"""The Dask graph of one chunk: decode each cell once, and search each tile as soon as its cells are there.

Threads on one machine share a chunk's graph. On a cluster each worker runs whole graphs, so no pixels travel.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from dask.local import get_async
from dask.task_spec import Task, TaskRef

from geoship.backends import View, search
from geoship.detection.chunks import Chunk, Report
from geoship.detection.devices import Detectors
from geoship.detection.findings import Findings, tile_findings
from geoship.detection.pixels import Piece, Readers, assemble, halved
from geoship.hulls import Hulls
from geoship.tiling import Box, Tile

Key = tuple[str | int, ...]

FEWEST_AHEAD = 8
"""Tiles decoded ahead of the search: enough to fill the time that the network takes to load."""


def search_chunk(chunk: Chunk, detector: Detectors, pool: Executor, threads: int, report: Report) -> None:
    def finished(key: Key, result: Any, *_: object) -> None:
        if key[0] == "search":
            report(result)

    with closing(Readers(chunk.scene)) as readers:
        graph = build_graph(chunk, readers, detector, threads)
        searches = [key for key in graph if key[0] == "search"]
        # The graph itself limits what is ready, so all of that is queued at once and no thread waits to be served.
        get_async(pool.submit, len(graph), graph, searches, callbacks=[(None, None, None, finished, None)])


def build_graph(chunk: Chunk, readers: Readers, detector: Detectors, threads: int) -> dict[Key, Task]:
    """Besides the pixels, its edges carry order: a window of work moves down the scene, so memory stays flat."""
    size = detector.batch_size
    batches = [chunk.tiles[start : start + size] for start in range(0, len(chunk.tiles), size)]
    lanes = max(2 * threads // size, 2)
    ahead = max(FEWEST_AHEAD // size, lanes)
    if chunk.scene.sequential:
        # One thread decodes the next row of tiles while the others search this one.
        ahead += len({tile.extent.left for tile in chunk.tiles}) // size
    graph: dict[Key, Task] = {}
    last_read: list[Key] = []

    def add(key: Key, work: Callable[..., Any], inputs: Sequence[Key], after: Sequence[Key] = ()) -> None:
        graph[key] = Task(key, lambda *done: work(*done[: len(inputs)]), *map(TaskRef, [*inputs, *after]))

    def earlier(number: int) -> list[Key]:
        return [("search", number)] if number >= 0 else []

    def pixels(cell: Box, shrink: int, number: int) -> Key:
        key = ("pixels", shrink, cell.top, cell.left)
        if key in graph:
            return key
        if shrink > chunk.finest:
            add(key, halved, [pixels(cell, shrink // 2, number)])
        else:
            add(key, lambda: readers.read(cell, shrink), [], earlier(number - ahead) + last_read)
            last_read[:] = [key] if chunk.scene.sequential else []
        return key

    for number, tiles in enumerate(batches):
        needs = [[pixels(cell, tile.scale.shrink, number) for cell in chunk.cells.under(tile.extent)] for tile in tiles]
        task = _Search(chunk, detector, tiles, [len(keys) for keys in needs])
        add(("search", number), task, [key for keys in needs for key in keys], earlier(number - lanes))
    return graph


@dataclass(frozen=True)
class _Search:
    """The task for one batch of tiles. It is given the cells of each tile in turn."""

    chunk: Chunk
    detector: Detectors
    tiles: Sequence[Tile]
    cell_counts: Sequence[int]

    def __call__(self, *cells: Piece) -> dict[int, Findings]:
        supply = iter(cells)
        pieces = {
            tile: assemble(tile.window, [next(supply) for _ in range(count)])
            for tile, count in zip(self.tiles, self.cell_counts, strict=True)
        }
        views = {
            tile: View(piece.rgb, tile.own_core, tile.scale.shortest_px, tile.scale.marinas)
            for tile, piece in pieces.items()
            if piece.valid is None or piece.valid.any()
        }
        found = search(self.detector, list(views.values()), self.chunk.min_score) if views else []
        candidates = dict(zip(views, found, strict=True))
        return {
            tile.number: tile_findings(
                tile, piece, candidates.get(tile, Hulls.of()), finest=tile.scale.shrink == self.chunk.finest
            )
            for tile, piece in pieces.items()
        }
