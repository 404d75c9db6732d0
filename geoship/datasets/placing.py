"""Where to cut chips from a scene, and how to split them so that no ground is on both sides."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

Shapes = NDArray[Any]
Windows = NDArray[np.int64]
"""Rows of (left, top, right, bottom) in pixels."""

TRIES = 24
EXTREMES = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
MARGIN_PX = 4


def windows_around(
    targets: Shapes, avoided: Shapes, forbidden: Shapes, size: int, scene: tuple[int, int], rng: np.random.Generator
) -> Windows:
    """Few windows that between them hold every target whole, each at a random offset so that no ship is central.

    Of the tries that touch nothing `forbidden`, the best has the fewest `avoided` shapes, and then holds the most new
    targets and cuts the fewest. A target with no such try is left out.
    """
    bounds = shapely.bounds(targets).clip(0, np.tile(scene, 2))
    tree, avoided_tree, forbidden_tree = map(shapely.STRtree, (shapely.box(*bounds.T), avoided, forbidden))
    # Near forbidden ground, only a window that is pushed right up to the ship may do.
    margin, extremes = (0, EXTREMES) if len(forbidden) else (MARGIN_PX, EXTREMES[:0])
    held, windows = np.zeros(len(targets), bool), []
    for index in np.lexsort(bounds.T[:2]):
        if held[index]:
            continue
        low, high = np.floor(bounds[index, :2]) - margin, np.ceil(bounds[index, 2:]) + margin
        side = np.minimum(max(size, *(high - low)), scene).astype(int)
        shares = np.vstack([rng.random((TRIES, 2)), extremes])
        corners = np.rint(low + shares * (high - side - low)).astype(int).clip(0, scene - side)
        tries = np.hstack([corners, corners + side])
        tries = np.delete(tries, forbidden_tree.query(shapely.box(*tries.T), "intersects")[0], axis=0)
        if count := len(tries):
            shapes = shapely.box(*tries.T)
            holder, whole = tree.query(shapes, "covers")
            cut = np.bincount(tree.query(shapes)[0], minlength=count) - np.bincount(holder, minlength=count)
            gain = np.bincount(holder, ~held[whole], count) - cut
            best = np.lexsort((-gain, np.bincount(avoided_tree.query(shapes, "intersects")[0], minlength=count)))[0]
            held[whole[holder == best]] = True
            windows.append(tries[best])
    return np.array(windows, np.int64).reshape(-1, 4)


def empty_windows(
    taken: Shapes, area: shapely.Geometry, size: int, scene: tuple[int, int], rng: np.random.Generator
) -> Windows:
    """The cells of a grid that lie in `area` and touch nothing `taken`, in random order."""
    side = np.minimum(size, scene)
    corners = np.argwhere(np.ones(scene // side, bool)) * side
    cells = np.hstack([corners, corners + side])
    insides = shapely.box(*(cells + np.array([0.1, 0.1, -0.1, -0.1])).T)
    shapely.prepare(area)
    free = shapely.covers(area, insides)
    free[shapely.STRtree(taken).query(insides, "intersects")[0]] = False
    return rng.permutation(cells[free])


def split_by_place(
    footprints: Shapes, ships: NDArray[np.integer], val_share: float, rng: np.random.Generator
) -> NDArray[np.str_]:
    """`train` or `val` for each chip, or "" for one that must go. Footprints are in degrees.

    Chips that overlap, on whatever date, form one place, and whole places go to val until it has its share of the
    ships. If none is small enough, val takes an end of one, and the chips along the cut go.
    """
    turned = shapely.transform(footprints, lambda lonlat: lonlat + np.array([360, 0]))
    one, other = shapely.STRtree(np.concatenate([footprints, turned])).query(footprints, "intersects") % len(ships)
    _, places = connected_components(coo_array((np.ones(len(one)), (one, other)), (len(ships),) * 2))
    weight, wanted = np.bincount(places, ships), val_share * ships.sum()
    in_val, slack = np.zeros(len(weight), bool), wanted / 4 + 0.5
    for place in rng.permutation(np.flatnonzero(weight)):
        if weight[place] < 2 * wanted and weight[place] <= wanted + slack:
            in_val[place], wanted = True, wanted - weight[place]
    val = in_val[places]
    if wanted > ships[val].sum():
        chips = np.flatnonzero(places == np.where(in_val, 0, weight).argmax())
        val[chips] = _one_end(footprints[chips], ships[chips], wanted)
    splits = np.where(val, "val", "train")
    splits[one[val[other] & ~val[one]]] = ""
    return splits if ships[splits == "train"].any() else np.full(len(ships), "train")


def _one_end(footprints: Shapes, ships: NDArray[np.integer], wanted: float) -> NDArray[np.bool_]:
    """The chips at the end of a place, of its four, where a cut holds nearest `wanted` ships and crosses fewest."""
    one, other = shapely.STRtree(footprints).query(footprints, "intersects")
    cuts = []
    for edge in (shapely.bounds(footprints) * [1, 1, -1, -1]).T:
        rank = np.argsort(np.argsort(edge, kind="stable"))
        first_touched = rank.copy()
        np.minimum.at(first_touched, one, rank[other])
        held = np.bincount(rank, ships).cumsum()
        crossed = np.bincount(first_touched, ships, len(ships)).cumsum() - held
        cost = np.where(held > 0, np.abs(held - wanted) + crossed / 2, np.inf)
        cuts.append((cost.min(), rank <= cost.argmin()))
    return min(cuts, key=lambda cut: cut[0])[1]
