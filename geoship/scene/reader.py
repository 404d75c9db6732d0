"""Windows of a scene as the network sees them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise, product
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from geoship.hulls import Image
from geoship.passes import shrunk
from geoship.scene.description import Scene
from geoship.scene.rasters import GDAL_ERRORS
from geoship.scene.remote import is_remote
from geoship.scene.stack import Stack
from geoship.scene.validity import Mask, not_numbers

PIECE_PX = 2**20
"""Raw values are decoded and scaled so many pixels at a time, into one buffer."""
FINEST_LOSS_PX = 2**14
"""Damage is narrowed down to blocks, or to groups of them this large."""
MOST_REMOTE_FAILURES = 4
"""In one window. Each has had its retries, so after these the server is taken to be down."""


@dataclass(frozen=True)
class Patch:
    rgb: Image
    """0 where not valid."""
    valid: NDArray[np.bool_] | None
    """None if every pixel is."""
    unreadable: tuple[Window, ...] = ()
    """Parts that could not be decoded, in the scene's working pixels. They are not valid."""


class Reader:
    """Holds its own handles, for one thread at a time."""

    def __init__(self, scene: Scene, rows_kept: int = 0) -> None:
        self.scene, self.recipe = scene, scene.recipe
        self.stack = Stack(self.recipe.bands, rows_kept)
        self.buffer = np.empty(0, self.stack.dtype)
        self.broken_row = math.inf
        """In a file that is decoded from the top, nothing below damage can be read."""
        self.remote = is_remote(self.recipe.bands[0].path)
        self.failures = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.stack.close()

    def read(self, window: Window, shrink: int = 1) -> Patch:
        """Each pixel is the mean of `shrink` x `shrink` of the scene's, and valid if they all are."""
        window = Window(*map(int, window.flatten()))
        self.failures = 0
        if shrink == 1:
            rgb, blank, unreadable = self._read_working(window)
        else:
            rgb, blank, unreadable = self._read_shrunk(window, shrink)
        if blank is None or not cv2.countNonZero(blank):
            return Patch(rgb, None)
        cv2.subtract(rgb, rgb, rgb, mask=blank)
        return Patch(rgb, blank == 0, tuple(unreadable))

    def _read_shrunk(self, window: Window, shrink: int) -> tuple[Image, Mask | None, list[Window]]:
        """Part by part, so that a large window takes no more memory than a small one."""
        rgb = np.empty((math.ceil(window.height / shrink), math.ceil(window.width / shrink), 3), np.uint8)
        blank, unreadable = np.zeros(rgb.shape[:2], np.uint8), []
        rows, columns = (shrink * math.ceil(side / shrink) for side in _grouped(self.scene.block_shape, 8 * PIECE_PX))
        for part in _cut(Window(0, 0, window.width, window.height), rows, columns):
            pixels, mask, lost = self._read_working(_moved(part, window.col_off, window.row_off))
            small = shrunk(pixels, shrink)
            place = Window(part.col_off // shrink, part.row_off // shrink, *small.shape[1::-1]).toslices()
            rgb[place] = small
            if mask is not None:
                blank[place] = cv2.dilate(mask, np.ones((shrink, shrink), np.uint8), anchor=(0, 0))[::shrink, ::shrink]
            unreadable += lost
        return rgb, blank, unreadable

    def _read_working(self, window: Window) -> tuple[Image, Mask | None, list[Window]]:
        grid = self.scene.grid
        if grid.stretch == (1, 1):
            return self._read_file(window)
        stretch, corner, size = np.array(grid.stretch), np.array(window.flatten()[:2]), (window.width, window.height)
        # The centres of the first and last working pixels, where whole numbers are the centres of the file's.
        first, last = (corner + 0.5) / stretch - 0.5, (corner + size - 0.5) / stretch - 0.5
        low = np.maximum(np.floor(first), 0).astype(int)
        high = np.minimum(np.ceil(last) + 1, [grid.file_width, grid.file_height]).astype(int)
        rgb, blank, lost = self._read_file(Window(*low.tolist(), *(high - low).tolist()))
        matrix = np.column_stack([np.diag(1 / stretch), first - low])

        def warp(pixels: Image) -> Image:
            flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(pixels, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

        lost = [_stretched(part, *grid.stretch).intersection(window) for part in lost]
        return warp(rgb), None if blank is None else warp(blank), lost

    def _read_file(self, window: Window) -> tuple[Image, Mask | None, list[Window]]:
        rgb = np.empty((window.height, window.width, 3), np.uint8)
        blank, unreadable = None, []
        for piece in _cut(window, *_grouped(self.recipe.block_shape, PIECE_PX)):
            for part, mask, lost in self._salvage(piece, rgb, window):
                if mask is not None:
                    blank = np.zeros(rgb.shape[:2], np.uint8) if blank is None else blank
                    blank[_moved(part, -window.col_off, -window.row_off).toslices()] = mask
                unreadable += [part] * lost
        return rgb, blank, unreadable

    def _salvage(self, piece: Window, rgb: Image, window: Window) -> Iterator[tuple[Window, Any, bool]]:
        """Decode a piece into its place, or failing that each of its blocks. Yields parts, their masks and if lost."""
        if piece.row_off < self.broken_row and not (self.remote and self.failures >= MOST_REMOTE_FAILURES):
            try:
                yield piece, self._decode(piece, rgb[_moved(piece, -window.col_off, -window.row_off).toslices()]), False
                return
            except GDAL_ERRORS:
                self.failures += 1
            # A decoder that has failed may pass off what is left in its buffers as pixels.
            self.stack.reopen()
            parts = list(_cut(piece, *_grouped(self.recipe.block_shape, FINEST_LOSS_PX)))
            if len(parts) > 1:
                for part in parts:
                    yield from self._salvage(part, rgb, window)
                return
            if self.scene.sequential:
                self.broken_row = piece.row_off
        yield piece, 255, True

    def _decode(self, window: Window, out: Image) -> Mask | None:
        """Fill `out`, and return where it has no picture."""
        recipe, stack = self.recipe, self.stack
        ready = stack.dtype == np.uint8 and stack.count == 3
        size = out.size // 3 * stack.count
        if not ready and len(self.buffer) < size:
            self.buffer = np.empty(size, stack.dtype)
        raw = stack.read(window, out if ready else self.buffer[:size].reshape(*out.shape[:2], -1))
        masks: list[Mask] = []
        if stack.count > 3:
            masks.append((raw[..., 3] == 0).view(np.uint8) * np.uint8(255))
            raw = cv2.cvtColor(raw, cv2.COLOR_RGBA2RGB) if stack.dtype != np.int16 else raw[..., :3].copy()
        if recipe.palette:
            out[:] = raw = np.frombuffer(recipe.palette, np.uint8).reshape(-1, 3).take(raw[..., 0], 0, mode="clip")
        elif not ready:
            recipe.levels.apply(raw, out)
        if recipe.masked:
            masks.append((stack.read_mask(window) == 0).view(np.uint8) * np.uint8(255))
        if raw.dtype.kind == "f":
            masks.append(not_numbers(raw))
        masks += [mask for fill in recipe.fills if (mask := fill.find(raw)) is not None]
        return reduce(np.bitwise_or, masks) if masks else None


def _grouped(block_shape: tuple[int, int], pixels: int) -> tuple[int, int]:
    """The rows and columns of a squarish group of whole blocks with about so many pixels."""
    rows, columns = block_shape
    columns *= max(1, round(math.sqrt(pixels) / columns))
    return rows * max(1, round(pixels / columns / rows)), columns


def _cut(window: Window, rows: int, columns: int) -> Iterator[Window]:
    """Along the multiples of so many rows and columns, in row order."""
    spans = (
        pairwise([start, *range(start - start % step + step, stop, step), stop])
        for (start, stop), step in zip(window.toranges(), (rows, columns), strict=True)
    )
    return (Window.from_slices(*part) for part in product(*spans))


def _moved(window: Window, dx: int, dy: int) -> Window:
    return Window(window.col_off + dx, window.row_off + dy, window.width, window.height)


def _stretched(window: Window, x: float, y: float) -> Window:
    """With the pixels that interpolation spreads it to."""
    (top, bottom), (left, right) = window.toranges()
    left, top = int((left - 1) * x), int((top - 1) * y)
    return Window(left, top, math.ceil((right + 1) * x) - left, math.ceil((bottom + 1) * y) - top)
