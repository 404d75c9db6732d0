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


def peaks(logits: Any, among: Any) -> Any:
    """Narrows a mask, in place. A peak need only beat four neighbours, so boats side by side each keep theirs."""
    among[:, 1:] &= logits[:, 1:] >= logits[:, :-1]
    among[:, :-1] &= logits[:, :-1] >= logits[:, 1:]
    among[:, :, 1:] &= logits[:, :, 1:] >= logits[:, :, :-1]
    among[:, :, :-1] &= logits[:, :, :-1] >= logits[:, :, 1:]
    return among


def pick(design: Architecture, output: Any, min_score: float, xp: Any = np) -> tuple[Any, ...]:
    """The fields of `Cells`, from images x rows x columns x channels. `xp` is numpy, or torch to stay on a GPU."""
    output = unsplit(design, output)
    output = output.reshape(*output.shape[:3], slots(design) // design.split**2, -1)
    box = BOX_CHANNELS[design.head]
    logits = xp.amax(output[..., box:], -1) if design.head == "hulls" else output[..., box - 1]
    floor = min(max(min_score, 1e-6), 1 - 1e-6)
    wanted = logits >= float(np.log(floor / (1 - floor)))
    where = xp.where(peaks(logits, wanted) if design.head == "hulls" else wanted)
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
