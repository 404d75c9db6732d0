"""The LMSD-Net paper's size bins: the share of its image that a ship's upright box covers."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from geoship.hulls import Floats, Hulls

# The paper's last bin ends at 0.04, the size of its largest ship. Other sets have larger ones.
EDGES = (0.0, 0.0008, 0.0016, 0.0025, 0.0058, 1.0)
SIZE_BINS = {f"{low:g} to {high:g}": (low, high) for low, high in pairwise(EDGES)}


def visible_boxes(hulls: Hulls, sizes: NDArray[np.integer]) -> Floats:
    """Each envelope as (x, y, width, height), cut to its image's (width, height) in `sizes`."""
    envelopes = hulls.envelopes().clip(0, np.tile(sizes, 2))
    return np.hstack([envelopes[:, :2], envelopes[:, 2:] - envelopes[:, :2]])


def relative_areas(boxes: Floats, sizes: NDArray[np.integer]) -> Floats:
    return (boxes[:, 2:] / sizes).prod(axis=1)


def size_bins(areas: Floats) -> NDArray[np.intp]:
    return np.searchsorted(EDGES[1:-1], areas)
