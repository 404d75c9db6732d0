"""A few percent of a scene's pixels, from all over it."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from rasterio.io import DatasetReader
from rasterio.windows import Window

from geoship.scene.rasters import GDAL_ERRORS, tiff_block
from geoship.scene.stack import Stack

DECODED_PX = 3 * 2**20
"""Decoding stops at so many valid pixels: 2.6% of a Sentinel-2 granule."""
SEARCHED_PX = 2**28
"""Or at so many of any kind, in a scene that is nearly all nodata."""
KEPT_PX = 2**17
OVERVIEW_PX = 512


def sample(stack: Stack, window: Window, block_shape: tuple[int, int], sequential: bool) -> NDArray[np.float32]:
    """Valid pixels x bands. Whole rows are taken, so that consecutive pixels are neighbours."""
    if len(values := _from_overview(stack, window)) > KEPT_PX / 16:
        return values
    cells = _telling_first(stack.first, list(_cells(window, block_shape)))
    parts, valid, searched, top = [values[:0]], 0.0, 0, 0.0
    step = math.ceil(min(window.width * window.height, DECODED_PX) / KEPT_PX)
    for cell in sorted(cells, key=lambda cell: cell.row_off) if sequential else cells:
        with suppress(*GDAL_ERRORS):
            parts.append(_valid(stack, stack.read(cell)[::step]))
            valid += len(parts[-1]) * cell.height / math.ceil(cell.height / step)
            top = float(parts[-1].max(initial=top))
        searched += cell.width * cell.height
        # Values that all fit in 8 bits may be those of a very dark sea, so they get a longer look.
        wanted = DECODED_PX * (0.95 if top > 255 or stack.dtype.itemsize != 2 else 4)
        if (valid >= wanted and not sequential) or searched >= SEARCHED_PX:
            break
    return np.concatenate(parts)


def _from_overview(stack: Stack, window: Window) -> NDArray[np.float32]:
    """Only a COG's own overviews are sure to be up to date. Averaging has blurred a lone band's telltale noise."""
    factors = stack.first.overviews(1) if stack.first.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") == "COG" else []
    factor = max((f for f in factors if min(window.width, window.height) / f >= OVERVIEW_PX), default=0)
    if factor >= 4 and stack.runs[0][1][:2] != [1, 1] and max(window.width, window.height) / factor <= 8 * OVERVIEW_PX:
        out = np.empty((window.height // factor, window.width // factor, stack.count), stack.dtype)
        with suppress(*GDAL_ERRORS):
            return _valid(stack, stack.read(window, out)[:: math.ceil(out[..., 0].size / KEPT_PX)])
    return np.empty((0, stack.count), np.float32)


def _telling_first(file: DatasetReader, cells: list[Window]) -> list[Window]:
    """In a compressed TIFF the largest block shows land, if any does, and a small one that is not empty shows sea."""
    if file.driver != "GTiff" or not file.compression:
        return cells
    rows, columns = file.block_shapes[0]
    sizes = {cell: tiff_block(file, 1, cell.row_off // rows, cell.col_off // columns)[1] for cell in cells}
    least = max(sizes.values()) / 20
    ranked = sorted((cell for cell in cells if sizes[cell] >= least), key=sizes.__getitem__)
    return list(dict.fromkeys([ranked[-1], ranked[len(ranked) // 4], *cells]))


def _cells(window: Window, block_shape: tuple[int, int]) -> Iterator[Window]:
    """Groups of whole blocks, in an order that is spread evenly wherever it is cut off."""
    rows, columns = block_shape
    width = columns * math.ceil(256 / columns)
    height = min(rows * math.ceil(2**16 / width / rows), math.ceil(2**22 / width))
    (top, bottom), (left, right) = window.toranges()
    tops, lefts = range(top - top % height, bottom, height), range(left - left % width, right, width)
    count = len(tops) * len(lefts)
    # A stride of the golden ratio that shares no factor with the count visits every cell once.
    stride = next(n for n in range(round(0.618 * count), 2 * count + 1) if math.gcd(n, count) == 1)
    for turn in range(min(count, SEARCHED_PX // 2**16)):
        row, column = divmod((count // 2 + turn * stride) % count, len(lefts))
        yield Window(lefts[column], tops[row], width, height).intersection(window)


def _valid(stack: Stack, raw: NDArray[np.generic]) -> NDArray[np.float32]:
    planes = np.ascontiguousarray(raw.transpose(2, 0, 1), np.float32).reshape(stack.count, -1)
    red, green, blue = planes[:3]
    fills = [0, stack.first.nodata or 0, *([65535] if stack.dtype == np.uint16 else [])]
    filled = (red == green) & (green == blue) & np.any([red == fill for fill in fills], axis=0)
    return planes.compress(~filled & (np.abs(planes[:3]) < 1e30).all(axis=0), axis=1).T
