"""Where to cut chips from a scene, and how to split them so that no ground is on both sides."""

from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

Shapes = NDArray[Any]
Windows = NDArray[np.int64]
"""Rows of (left, top, right, bottom) in pixels."""

TRIES = 24
MARGIN_PX = 4


def windows_around(
    targets: Shapes, avoided: Shapes, size: int, scene: tuple[int, int], rng: np.random.Generator
) -> Windows:
    """Few windows that between them hold every target whole, each at a random offset so that no ship is central.

    Of some tries, the best has the fewest `avoided` shapes, and then holds the most new targets and cuts the fewest.
    """
    bounds = shapely.bounds(targets).clip(0, np.tile(scene, 2))
    boxes = shapely.box(*bounds.T)
    tree, avoided_tree = shapely.STRtree(boxes), shapely.STRtree(avoided)
    held, windows = np.zeros(len(targets), bool), []
    for index in np.lexsort(bounds.T[:2]):
        if held[index]:
            continue
        low, high = np.floor(bounds[index, :2]) - MARGIN_PX, np.ceil(bounds[index, 2:]) + MARGIN_PX
        side = np.minimum(max(size, *(high - low)), scene).astype(int)
        corners = rng.integers(np.minimum(high - side, low), low, (TRIES, 2), endpoint=True).clip(0, scene - side)
        tries = np.hstack([corners, corners + side])
        shapes = shapely.box(*tries.T)
        holder, whole = tree.query(shapes, "covers")
        cut = np.bincount(tree.query(shapes)[0], minlength=TRIES) - np.bincount(holder, minlength=TRIES)
        gain = np.bincount(holder, ~held[whole], TRIES) - cut
        best = np.lexsort((-gain, np.bincount(avoided_tree.query(shapes, "intersects")[0], minlength=TRIES)))[0]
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
    insides = shapely.box(*(cells + np.array([0.5, 0.5, -0.5, -0.5])).T)
    shapely.prepare(area)
    free = shapely.covers(area, insides)
    free[shapely.STRtree(taken).query(insides, "intersects")[0]] = False
    return rng.permutation(cells[free])


def split_by_place(
    footprints: Shapes, ships: NDArray[np.integer], val_share: float, rng: np.random.Generator
) -> NDArray[np.str_]:
    """`train` or `val` for each chip, or "" for one that must go. Footprints are in degrees.

    Chips that overlap, on whatever date, form one place, and whole places go to val until it has its share of the
    ships and of the empty chips. If none is small enough, val takes the west of one, and the chips along the cut go.
    """
    turned = shapely.transform(footprints, lambda lonlat: lonlat + np.array([360, 0]))
    one, other = shapely.STRtree(np.concatenate([footprints, turned])).query(footprints, "intersects") % len(ships)
    places = _components(one, other, len(ships))
    count, weight = np.bincount(places), np.bincount(places, ships)
    in_val = np.zeros(len(count), bool)
    for sizes in (weight, np.where(weight > 0, 0, count)):
        wanted = val_share * sizes.sum()
        for place in rng.permutation(np.flatnonzero(sizes)):
            if sizes[place] < 2 * wanted and sizes[place] <= wanted + 0.25 * val_share * sizes.sum() + 0.5:
                in_val[place], wanted = True, wanted - sizes[place]
    val = in_val[places]
    if val_share and ships[val].sum() < val_share * ships.sum() / 2:
        val = _with_a_cut(val, places == np.where(in_val, 0, weight).argmax(), footprints, ships, val_share)
    splits = np.where(val, "val", "train")
    splits[one[val[other] & ~val[one]]] = ""
    return splits if ships[splits == "train"].any() else np.full(len(ships), "train")


def _with_a_cut(
    val: NDArray[np.bool_], place: NDArray[np.bool_], footprints: Shapes, ships: NDArray[np.integer], val_share: float
) -> NDArray[np.bool_]:
    chips = np.flatnonzero(place)
    chips = chips[np.argsort(shapely.bounds(footprints[chips])[:, 0], kind="stable")]
    before = ships[val].sum() + np.cumsum(ships[chips]) - ships[chips]
    return val | np.isin(np.arange(len(val)), chips[before < val_share * ships.sum()])


def _components(one: NDArray[np.intp], other: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    """A number for each group of linked items."""
    parent = list(range(count))

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    for first, second in zip(one.tolist(), other.tolist(), strict=True):
        parent[root(first)] = root(second)
    return np.unique([root(item) for item in range(count)], return_inverse=True)[1]
