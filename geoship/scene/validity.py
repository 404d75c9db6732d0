"""Which pixels hold no picture."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from geoship.scene.rasters import GDAL_ERRORS
from geoship.scene.stack import Stack

Mask = NDArray[np.uint8]
"""255 where true, as OpenCV has it."""

SMALLEST_PX = 5
WIDEST_SHIP_M = 70
PROBE_PX = 256
LOSSY_STEPS = 4
"""How far JPEG moves the values of a flat collar."""


@dataclass(frozen=True)
class Fill:
    """A value that fills a collar. It counts only where it covers a square, for a picture has such pixels too:
    shadows reach black, and white ships reach white.
    """

    low: float
    high: float
    square_px: int = SMALLEST_PX
    fringe_px: int = 0

    def find(self, raw: NDArray[Any]) -> Mask | None:
        bounds = (self.low,) * 3, (self.high,) * 3
        # Every square crosses one of these rows, so a window without a collar costs a fraction of a pass.
        rows = cv2.inRange(raw[:: self.square_px], *bounds)
        if cv2.countNonZero(rows) < min(self.square_px // 2, raw.shape[1]):
            return None
        filled = cv2.inRange(raw, *bounds)
        cores = cv2.erode(filled, _square(self.square_px))
        # Growing further than it shrank wins back the collar's thin tips.
        collar = cv2.bitwise_and(cv2.dilate(cores, _square(3 * self.square_px)), filled)
        return cv2.dilate(collar, _square(2 * self.fringe_px + 1)) if self.fringe_px else collar


def _square(side: int) -> Mask:
    return np.ones((side | 1, side | 1), np.uint8)


def choose_fills(
    stack: Stack, nodata: float | None, window: Window, gsd_m: float, sequential: bool
) -> tuple[Fill, ...]:
    """Black, the declared nodata, and white if a corner of the window is white and nothing is declared."""
    lossy = "JPEG" in stack.first.tags(ns="IMAGE_STRUCTURE").get("COMPRESSION", "").replace("JPEG2000", "")
    fills = [Fill(0, 0)]
    if stack.dtype.kind == "u":
        top = np.iinfo(stack.dtype).max
        white = Fill(top - lossy * LOSSY_STEPS, top, fringe_px=lossy * 3)
        if nodata == top or (nodata is None and _has_collar(stack, window, white, sequential)):
            return (*fills, replace(white, square_px=max(SMALLEST_PX, min(round(WIDEST_SHIP_M / gsd_m), 255))))
    if nodata and abs(nodata) < 1e30:
        fills.append(Fill(nodata, nodata))
    return tuple(fills)


def _has_collar(stack: Stack, window: Window, white: Fill, sequential: bool) -> bool:
    """Whether a corner is white up to a sharp edge. Cloud, snow and salt pans fade out instead."""
    rows, columns = min(window.height, PROBE_PX), min(window.width, PROBE_PX)
    # Reaching the bottom of a large JPEG means decoding all of it.
    far = sequential and window.width * window.height > 2**24
    for down, across in product([0] if far else [0, 1], [0, 1]):
        left, top = window.col_off + across * (window.width - columns), window.row_off + down * (window.height - rows)
        with suppress(*GDAL_ERRORS):
            raw = stack.read(Window(left, top, columns, rows))
            # A white roof may lie in a corner too, but does not run far along the border.
            sides = raw[-down, :: 1 - 2 * across][: columns // 4], raw[:: 1 - 2 * down, -across][: rows // 4]
            long = max(side.min(initial=white.high) for side in sides) >= white.low
            if long and (collar := white.find(raw)) is not None:
                edge = raw[cv2.dilate(collar, _square(3)) > collar]
                if not len(edge) or np.median(edge.max(axis=1)) < 0.85 * white.high:
                    return True
    return False


def not_numbers(raw: NDArray[np.float32]) -> Mask:
    """NaN, infinity, and the largest floats, which stand for nodata."""
    return cv2.bitwise_not(cv2.inRange(raw, (-1e30,) * 3, (1e30,) * 3))


def is_mask(alpha: NDArray[np.float32]) -> bool:
    """Where a mask is not 0 it mostly has one value. Near infrared, which is often tagged as alpha, has many."""
    shown = alpha[alpha > 0]
    return not len(shown) or bool(np.mean(shown == shown.max()) > 0.5)
