"""From a scene's file to a tile's pixels: decode cells, shrink them for coarse passes, and piece them together."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rasterio.windows import Window

from geoship.errors import GeoshipError, UnreadableError
from geoship.hulls import Image
from geoship.passes import shrunk
from geoship.scene import Reader, Scene
from geoship.tiling import Box


class Piece(NamedTuple):
    """Pixels and their place in the grid of their pass."""

    box: Box
    rgb: Image
    valid: NDArray[np.bool_] | None
    """None when all are."""
    unreadable: bool


class Readers:
    """Lends each decoding thread a reader, and opens one only when none is idle."""

    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._idle: list[Reader] = []

    def read(self, cell: Box, shrink: int) -> Piece:
        try:
            reader = self._idle.pop()
        except IndexError:
            reader = self._open()
        try:
            patch = reader.read(Window(cell.left, cell.top, cell.width, cell.height), shrink)
        finally:
            self._idle.append(reader)
        return Piece(_place(cell, shrink, patch.rgb), patch.rgb, patch.valid, bool(patch.unreadable))

    def close(self) -> None:
        idle, self._idle = self._idle, []
        for reader in idle:
            reader.__exit__(None, None, None)

    def _open(self) -> Reader:
        try:
            return Reader(self._scene).__enter__()
        except GeoshipError as error:
            # It opened when it was described, so this is one scene's loss and no fault in the command.
            raise UnreadableError(str(error)) from error


def halved(piece: Piece) -> Piece:
    rgb = shrunk(piece.rgb, 2)
    valid = None if piece.valid is None else shrunk(piece.valid.astype(np.uint8), 2) > 0
    return Piece(_place(piece.box, 2, rgb), rgb, valid, piece.unreadable)


def assemble(box: Box, pieces: Sequence[Piece]) -> Piece:
    """The pixels of a box, from the pieces that cover it."""
    if pieces[0].box == box:
        return pieces[0]
    rgb, valid = np.empty((box.height, box.width, 3), np.uint8), None
    for piece in pieces:
        source, target = box.within(piece.box), piece.box.within(box)
        rgb[target] = piece.rgb[source]
        if piece.valid is not None and not piece.valid[source].all():
            valid = np.ones(rgb.shape[:2], bool) if valid is None else valid
            valid[target] = piece.valid[source]
    return Piece(box, rgb, valid, valid is not None and any(piece.unreadable for piece in pieces))


def _place(box: Box, shrink: int, rgb: Image) -> Box:
    left, top = box.left // shrink, box.top // shrink
    return Box(left, top, left + rgb.shape[1], top + rgb.shape[0])
