"""Reasons to doubt a detection. A check that cannot be made gives NULL, never False."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geoship.hulls import Floats

CELLS = 240
"""Of the land mask, in a degree: 460 m each."""
MARGIN = 7
"""Cells of unbroken land around an inland ship. The mask fills in harbour basins, so berthed ships need this many."""


def inland(lonlat: Floats) -> NDArray[np.bool_] | None:
    """Whether each point is about 3 km or more from the sea. None without the shoreline extra."""
    if not _has_shoreline():
        return None
    squares, cells = np.divmod(np.floor(lonlat * CELLS).astype(int), CELLS)
    found = np.zeros(len(lonlat), bool)
    for west, south in np.unique(squares, axis=0).tolist():
        here = (squares == (west, south)).all(axis=1)
        found[here] = _inland_square(west, south)[cells[here, 1], cells[here, 0]]
    return found


def unchecked(ships: Mapping[str, NDArray[Any]]) -> list[str]:
    """The checks that could not be made on these ships, each with its reason, for a run's summary."""
    reasons = {
        "in_cloud": "no cloud mask",
        "inland": "no georeferencing" if _has_shoreline() else "needs geoship's [shoreline] extra",
    }
    return [f"{flag} ({reason})" for flag, reason in reasons.items() if None in ships[flag].tolist()]


def _has_shoreline() -> bool:
    return find_spec("roaring_landmask") is not None


@lru_cache(64)
def _inland_square(west: int, south: int) -> NDArray[np.bool_]:
    """One square degree, south row first. Unpacking the world's mask takes as long as a granule, so it is kept."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "geoship", f"inland-{MARGIN}")
    kept = folder / f"{west}_{south}.bits"
    with suppress(OSError, ValueError):
        return np.unpackbits(np.fromfile(kept, np.uint8)).reshape(CELLS, CELLS).astype(bool)
    across = round(MARGIN / max(np.cos(np.radians(south + 0.5)), 0.1))
    lon, lat = np.meshgrid(
        (west + (np.arange(-across, CELLS + across) + 0.5) / CELLS + 180) % 360 - 180,
        np.clip(south + (np.arange(-MARGIN, CELLS + MARGIN) + 0.5) / CELLS, -89.99, 89.99),
    )
    land = _land_mask().contains_many(lon.ravel(), lat.ravel()).reshape(lon.shape)
    square = np.lib.stride_tricks.sliding_window_view(land, (2 * MARGIN + 1, 2 * across + 1)).all(axis=(2, 3))
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        np.packbits(square).tofile(kept)
    return np.asarray(square)


@cache
def _land_mask() -> Any:
    from roaring_landmask import LandmaskProvider, RoaringMask

    return RoaringMask.new(LandmaskProvider.Gshhg)
