"""What goes into a network, and what the channels that come out of it mean.

The `hulls` head gives for each cell the offset of a hull's centre from the cell's, in strides; the logarithms of its
length and beam, in units of `UNIT_PX`; the cosine and sine of twice its angle; and a logit for each class.

The papers' `anchors` head gives for each cell and anchor the logits of an upright box's centre and size, the logit
that there is an object, and a logit for each class.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from geoship.cards import Architecture
from geoship.hulls import Floats, Hulls

PIXEL_SPREAD = 64.0
"""Pixels are divided by this and not centred, so that padding is nodata and bytes can go straight in."""
BOX_CHANNELS = {"hulls": 6, "anchors": 5}
UNIT_PX = (20.0, 6.0)
KEEL_PX = 3.0
"""The width of the strip along a hull in which another cell's centre is taken to be of the same ship."""


class Cells(NamedTuple):
    """The cells of one output that hold a candidate."""

    image: NDArray[np.integer]
    row: NDArray[np.integer]
    column: NDArray[np.integer]
    anchor: NDArray[np.integer]
    values: Floats

    def of_image(self, number: int) -> Cells:
        return Cells._make(field[self.image == number] for field in self)


def slots(design: Architecture) -> int:
    """How many boxes each cell of an output has."""
    return design.split**2 if design.head == "hulls" else 3


def unsplit(design: Architecture, output: Any) -> Any:
    """An output of images x rows x columns x channels, with a row and a column for each part of a split cell."""
    (images, rows, columns, _), split = output.shape, design.split
    parts = output.reshape(images, rows, columns, split, -1).swapaxes(2, 3)
    return parts.reshape(images, rows * split, columns * split, -1)


def distinct(output: Any, image: Any, row: Any, column: Any, stride: int, xp: Any = np) -> Any:
    """Which of some cells of the `hulls` head are no repeats: their centre is on no better neighbour's keel.

    To keep only the peaks would lose every other boat in a marina, where each cell has one of its own.
    """
    around = xp.arange(9, device=output.device)
    rows = (row[..., None] + around // 3 - 1).clip(0, output.shape[1] - 1)
    columns = (column[..., None] + around % 3 - 1).clip(0, output.shape[2] - 1)
    near = output[image[..., None], rows, columns]
    logits, x, y = xp.amax(near[..., 6:], -1), (columns + near[..., 0]) * stride, (rows + near[..., 1]) * stride
    x, y, angle = x - x[..., 4:5], y - y[..., 4:5], xp.atan2(near[..., 5], near[..., 4]) / 2
    along, across = x * xp.cos(angle) + y * xp.sin(angle), y * xp.cos(angle) - x * xp.sin(angle)
    length = xp.exp(near[..., 2].clip(-4, 4)) * UNIT_PX[0]
    return ~((logits > logits[..., 4:5]) & (2 * abs(along) < length) & (2 * abs(across) < KEEL_PX)).any(-1)


def pick(design: Architecture, output: Any, min_score: float, xp: Any = np) -> tuple[Any, ...]:
    """The fields of `Cells`, from images x rows x columns x channels. `xp` is numpy, or torch to stay on a GPU."""
    output = unsplit(design, output)
    output = output.reshape(*output.shape[:3], slots(design) // design.split**2, -1)
    box = BOX_CHANNELS[design.head]
    logits = xp.amax(output[..., box:], -1) if design.head == "hulls" else output[..., box - 1]
    floor = min(max(min_score, 1e-6), 1 - 1e-6)
    where = xp.where(logits >= float(np.log(floor / (1 - floor))))
    if design.head == "hulls":
        image, row, column, _ = where
        kept = distinct(output[:, :, :, 0], image, row, column, design.finest_cell_px, xp)
        where = tuple(each[kept] for each in where)
    return (*where, output[where])


def decode(design: Architecture, level: int, cells: Cells) -> Hulls:
    """The hulls of some cells of the output at `design.strides[level]`."""
    values, stride = cells.values.astype(float), design.strides[level] // design.split
    classes = values[:, BOX_CHANNELS[design.head] :]
    score = sigmoid(classes.max(axis=1))
    if design.head == "hulls":
        boxes = hull_boxes(values, stride)
    else:
        size = (2 * sigmoid(values[:, 2:4])) ** 2 * np.reshape(design.anchors, (-1, 3, 2))[level, cells.anchor]
        boxes = np.column_stack([(2 * sigmoid(values[:, :2]) - 1) * stride, size, np.full(len(values), np.nan)])
        score = sigmoid(values[:, 4]) * (score if classes.shape[1] > 1 else 1)
    boxes[:, :2] += (np.column_stack([cells.column, cells.row]) + 0.5) * stride
    return Hulls.of(boxes, score, classes.argmax(axis=1))


def hull_boxes(values: Floats, stride: int) -> Floats:
    """Rows of x, y, length, beam and angle, about the middles of their cells."""
    length, beam = (np.exp(values[:, 2:4].clip(-4, 4)) * UNIT_PX).T
    angle = np.arctan2(values[:, 5], values[:, 4]) / 2 % np.pi
    return np.column_stack([values[:, :2] * stride, length, np.minimum(length, beam), angle])


def sigmoid(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)
