"""Oriented boxes as parallel arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
lazy import cv2

Floats = NDArray[np.floating]
Image = NDArray[np.uint8]
"""Rows x columns x RGB."""


@dataclass(frozen=True, slots=True, eq=False)
class Hulls:
    """Hulls in pixels, where (0, 0) is the top left corner of the top left pixel.

    `angle` is that of the `length` side, in radians from the x axis towards the y axis.
    An upright box has a NaN angle; its `length` is its extent in x and its `beam` its extent in y.
    """

    x: Floats
    y: Floats
    length: Floats
    beam: Floats
    angle: Floats
    score: Floats
    label: NDArray[np.integer]

    @classmethod
    def of(cls, boxes: ArrayLike = (), score: ArrayLike = 1.0, label: ArrayLike = 0) -> Self:
        """From rows of (x, y, length, beam, angle). With no arguments, no hulls."""
        x, y, length, beam, angle = np.array(boxes, float).reshape(-1, 5).T
        return cls(x, y, length, beam, angle, np.full(len(x), score, float), np.full(len(x), label, int))

    @classmethod
    def from_envelopes(cls, envelopes: ArrayLike, score: ArrayLike = 1.0, label: ArrayLike = 0) -> Self:
        """Upright boxes from rows of (left, top, right, bottom)."""
        low, high = np.asarray(envelopes, float).reshape(-1, 2, 2).transpose(1, 0, 2)
        return cls.of(np.column_stack([(low + high) / 2, high - low, np.full(len(low), np.nan)]), score, label)

    @classmethod
    def from_outlines(cls, outlines: Iterable[ArrayLike], score: ArrayLike = 1.0, label: ArrayLike = 0) -> Self:
        """The smallest rectangle around each outline of (x, y) points."""
        boxes = []
        for outline in outlines:
            points = np.asarray(outline, float).reshape(-1, 2)
            # OpenCV works in single precision, which is too coarse far from the origin.
            centre, (length, beam), degrees = cv2.minAreaRect((points - points[0]).astype(np.float32))
            if beam > length:
                length, beam, degrees = beam, length, degrees + 90
            boxes.append([*(points[0] + centre), length, beam, np.radians(degrees) % np.pi])
        return cls.of(boxes, score, label)

    @classmethod
    def join(cls, parts: Iterable[Hulls]) -> Self:
        columns = zip(cls.of()._columns(), *(part._columns() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.x, self.y, self.length, self.beam, self.angle, self.score, self.label

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, which: NDArray[Any] | slice) -> Self:
        return type(self)(*(column[which] for column in self._columns()))

    @property
    def oriented(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.angle)

    @property
    def longest(self) -> Floats:
        return np.maximum(self.length, self.beam)

    @property
    def centres(self) -> Floats:
        return np.column_stack([self.x, self.y])

    def moved(self, dx: float, dy: float) -> Self:
        return replace(self, x=self.x + dx, y=self.y + dy)

    def scaled(self, factor: float) -> Self:
        return replace(self, x=self.x * factor, y=self.y * factor, length=self.length * factor, beam=self.beam * factor)

    def corners(self) -> Floats:
        """Hulls x 4 x (x, y). The side from corner 0 to corner 1 is a `length` side."""
        angle = np.nan_to_num(self.angle)
        cos, sin = np.cos(angle)[:, None], np.sin(angle)[:, None]
        along = self.length[:, None] * [-0.5, 0.5, 0.5, -0.5]
        across = self.beam[:, None] * [-0.5, -0.5, 0.5, 0.5]
        return np.stack([along * cos - across * sin, along * sin + across * cos], axis=-1) + self.centres[:, None]

    def envelopes(self) -> Floats:
        """Hulls x (left, top, right, bottom)."""
        corners = self.corners()
        return np.hstack([corners.min(axis=1), corners.max(axis=1)])
