"""A scene's overview and a thumbnail of each ship, from one reading of its pixels from the top."""

import math
from base64 import b64encode
from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from geoship.hulls import Image
from geoship.scene import Reader, Scene

THUMBNAIL_PX = 128
PIECE_PX = 2**23
GAMMA = np.round(255 * np.linspace(0, 1, 256) ** 0.8).astype(np.uint8)
"""Water is too dark to look at as the network gets it."""

Squares = NDArray[np.int_]
"""Rows of (left, top, side) in working pixels. They may reach past the scene."""


def take_pictures(scene: Scene, view: Window, squares: Squares, overview_px: int) -> tuple[str, list[str]]:
    """The overview of `view`, at most `overview_px` on its longer side, and each square, as data URLs."""
    shrink = math.ceil(max(view.width, view.height) / overview_px)
    overview = np.zeros((math.ceil(view.height / shrink), math.ceil(view.width / shrink), 3), np.uint8)
    low, high = squares[:, :2], squares[:, :2] + squares[:, 2:]
    last = np.minimum(high, (view.col_off + view.width, view.row_off + view.height))
    thumbnails = [""] * len(squares)
    started: dict[int, Image] = {}
    with Reader(scene) as reader:
        for piece in _pieces(view, scene, shrink):
            pixels = reader.read(piece).rgb
            start = np.array([piece.col_off, piece.row_off])
            stop = start + pixels.shape[1::-1]
            size = -(-(stop - start) // shrink)
            small = cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_AREA)
            _paste(overview, small, (start - (view.col_off, view.row_off)) // shrink)
            for index in np.flatnonzero(((low < stop) & (high > start)).all(axis=1)).tolist():
                side = squares[index, 2]
                _paste(started.setdefault(index, np.zeros((side, side, 3), np.uint8)), pixels, start - low[index])
                if (last[index] <= stop).all():
                    thumbnails[index] = _thumbnail(started.pop(index))
    return _data_url(overview, ".webp", cv2.IMWRITE_WEBP_QUALITY, 80), thumbnails


def _pieces(view: Window, scene: Scene, shrink: int) -> Iterator[Window]:
    """In row order, and whole pixels of the overview each. A striped file is read at its full width."""
    columns = view.width if scene.block_shape[1] >= scene.width else min(view.width, 4096)
    columns, rows = (shrink * math.ceil(side / shrink) for side in (columns, PIECE_PX / columns))
    for top in range(0, view.height, rows):
        for left in range(0, view.width, columns):
            size = min(columns, view.width - left), min(rows, view.height - top)
            yield Window(view.col_off + left, view.row_off + top, *size)


def _paste(canvas: Image, pixels: Image, corner: NDArray[np.int_]) -> None:
    """As much of `pixels` as falls on the canvas, with its top left at (x, y) = `corner`."""
    (left, top), (x, y) = np.maximum(corner, 0), np.maximum(-corner, 0)
    part = pixels[y : y + len(canvas) - top, x : x + canvas.shape[1] - left]
    canvas[top : top + len(part), left : left + part.shape[1]] = part


def _thumbnail(pixels: Image) -> str:
    """Small ones stay at the scene's own resolution, for the browser to enlarge."""
    if len(pixels) > THUMBNAIL_PX:
        pixels = np.asarray(cv2.resize(pixels, (THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA))
    quality = cv2.IMWRITE_JPEG_QUALITY, 88, cv2.IMWRITE_JPEG_OPTIMIZE, 1
    return _data_url(pixels, ".jpeg", *quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444)


def _data_url(rgb: Image, suffix: str, *options: int) -> str:
    encoded = cv2.imencode(suffix, cv2.LUT(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), GAMMA), options)[1]
    return f"data:image/{suffix[1:]};base64,{b64encode(encoded.data).decode()}"
