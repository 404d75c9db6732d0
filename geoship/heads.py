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
ANCHORS_EACH = {"hulls": 1, "anchors": 3}
BOX_CHANNELS = {"hulls": 6, "anchors": 5}
UNIT_PX = (20.0, 6.0)


class Cells(NamedTuple):
    """The cells of one output that hold a candidate."""

    image: NDArray[np.integer]
    row: NDArray[np.integer]
    column: NDArray[np.integer]
    anchor: NDArray[np.integer]
    values: Floats


def pick(design: Architecture, output: Any, min_score: float, xp: Any = np) -> tuple[Any, ...]:
    """The fields of `Cells`, from images x rows x columns x channels. `xp` is numpy, or torch to stay on a GPU."""
    output = output.reshape(*output.shape[:3], ANCHORS_EACH[design.head], -1)
    box = BOX_CHANNELS[design.head]
    logits = xp.amax(output[..., box:], -1) if design.head == "hulls" else output[..., box - 1]
    floor = min(max(min_score, 1e-6), 1 - 1e-6)
    wanted = logits >= float(np.log(floor / (1 - floor)))
    if design.head == "hulls":
        # A peak need only beat four neighbours, so that boats moored side by side each keep theirs.
        wanted[:, 1:] &= logits[:, 1:] >= logits[:, :-1]
        wanted[:, :-1] &= logits[:, :-1] >= logits[:, 1:]
        wanted[:, :, 1:] &= logits[:, :, 1:] >= logits[:, :, :-1]
        wanted[:, :, :-1] &= logits[:, :, :-1] >= logits[:, :, 1:]
    where = xp.where(wanted)
    return (*where, output[where])


def decode(design: Architecture, level: int, cells: Cells) -> Hulls:
    """The hulls of some cells of the output at `design.strides[level]`."""
    values, stride = cells.values.astype(float), design.strides[level]
    middle = np.column_stack([cells.column, cells.row]) + 0.5
    classes = values[:, BOX_CHANNELS[design.head] :]
    score = _sigmoid(classes.max(axis=1))
    if design.head == "hulls":
        centre = middle + values[:, :2]
        size = np.exp(values[:, 2:4].clip(-4, 4)) * UNIT_PX
        size[:, 1] = size.min(axis=1)
        angle = np.arctan2(values[:, 5], values[:, 4]) / 2 % np.pi
    else:
        centre = middle + 2 * _sigmoid(values[:, :2]) - 1
        size = (2 * _sigmoid(values[:, 2:4])) ** 2 * np.reshape(design.anchors, (-1, 3, 2))[level, cells.anchor]
        angle = np.full(len(values), np.nan)
        score = _sigmoid(values[:, 4]) * (score if classes.shape[1] > 1 else 1)
    return Hulls.of(np.column_stack([centre * stride, size, angle]), score, classes.argmax(axis=1))


def _sigmoid(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x / 2)
