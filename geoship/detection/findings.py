"""What a tile answers for, and how the answers of all tiles become a scene's."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine
from numpy.typing import NDArray
from rasterio.features import shapes

from geoship.detection.pixels import Piece
from geoship.hulls import Floats, Hulls
from geoship.merge import merge
from geoship.passes import shrunk
from geoship.scene import Scene
from geoship.tiling import Tile

SLACK_PX = 4
"""Two tiles may place a centre on their seam differently, so each answers for a little more than its core."""
TOUCH_PX = 2
"""A hull this close to nodata, or to the scene's edge, may go on beyond it."""
FOOTPRINT_PX = 8
"""The footprint follows nodata in squares of this side."""


@dataclass(frozen=True, slots=True)
class Findings:
    """In the scene's pixels."""

    hulls: Hulls
    at_edge: NDArray[np.bool_]
    searched: shapely.Geometry
    unreadable: bool = False


def tile_findings(tile: Tile, piece: Piece, candidates: Hulls, *, finest: bool) -> Findings:
    """Of the candidates in a tile's own pixels, those that it answers for. The `finest` pass makes the footprint."""
    window, shrink = tile.window, tile.scale.shrink
    ours = tile.own_core.holds(candidates.centres, SLACK_PX)
    if piece.valid is not None:
        ours &= _sample(piece.valid, candidates.centres)
    hulls = tile.scale.keep(candidates[ours].moved(window.left, window.top))
    at_edge = np.zeros(len(hulls), bool)
    if piece.valid is not None and len(hulls):
        at_edge = _touch_nodata(hulls.scaled(1 / shrink).moved(-window.left, -window.top), piece.valid)
    return Findings(hulls, at_edge, _searched(tile, piece) if finest else shapely.Polygon(), piece.unreadable)


def scene_findings(scene: Scene, parts: Sequence[Findings]) -> Findings:
    """One hull for each ship, best first, whatever the order of the tiles."""
    candidates = Hulls.join(part.hulls for part in parts)
    hulls = merge(candidates)
    bounds = shapely.box(0, 0, scene.width, scene.height)
    area = bounds if scene.area is None else bounds & scene.area
    hulls = hulls[shapely.intersects_xy(area, hulls.x, hulls.y)]

    by_nodata = candidates[np.concatenate([np.zeros(0, bool), *(part.at_edge for part in parts)])]
    at_edge = np.isin(hulls.x + 1j * hulls.y, by_nodata.x + 1j * by_nodata.y)
    left, top, right, bottom = hulls.envelopes().T
    at_edge |= np.min([left, top, scene.width - right, scene.height - bottom], axis=0) < TOUCH_PX

    searched = shapely.union_all([part.searched for part in parts]) & area
    # An area that only touches the valid pixels leaves lines as well.
    polygons = [part for part in shapely.get_parts(searched.normalize().simplify(0)) if part.area > 0]
    return Findings(hulls, at_edge, shapely.MultiPolygon(polygons), any(part.unreadable for part in parts))


def _sample(mask: NDArray[np.bool_], points: Floats) -> NDArray[np.bool_]:
    column, row = np.moveaxis(np.clip(points, 0, np.array(mask.shape[::-1]) - 1).astype(int), -1, 0)
    return mask[row, column]


def _touch_nodata(hulls: Hulls, valid: NDArray[np.bool_]) -> NDArray[np.bool_]:
    clear = cv2.erode(valid.astype(np.uint8), np.ones((2 * TOUCH_PX + 1,) * 2, np.uint8)).view(bool)
    corners = hulls.corners()
    outlines = np.linspace(corners, np.roll(corners, 1, axis=1), int(hulls.longest.max() / TOUCH_PX) + 2)
    return np.logical_not(_sample(clear, outlines).all(axis=(0, 2)))


def _searched(tile: Tile, piece: Piece) -> shapely.Geometry:
    core = shapely.box(*tile.core.scaled(tile.scale.shrink))
    if piece.valid is None:
        return core
    if not piece.valid.any():
        return shapely.Polygon()
    mostly_valid = shrunk(piece.valid[tile.core.within(tile.window)] * np.uint8(255), FOOTPRINT_PX) > 127
    square, (left, top, _, _) = FOOTPRINT_PX * tile.scale.shrink, core.bounds
    outlines = shapes(mostly_valid.view(np.uint8), mostly_valid, transform=Affine(square, 0, left, 0, square, top))
    return shapely.union_all([shapely.geometry.shape(outline) for outline, _ in outlines]) & core
