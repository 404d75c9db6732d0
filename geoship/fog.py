"""The fog of the LMSD-Net paper: `D = I*t + L*(1 - t)`, where `t = exp(-beta*C)` and C falls away from centres."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

BETAS = (0.01, 0.02, 0.04, 0.06, 0.08, 0.12, 0.16)
LIGHTS = (0.8, 0.85, 0.9, 0.95, 1.0)
REGION_PX = 256
CENTRE_CHANCE = 0.3
DEEPEST, FALL_PER_PX = 17.0, 0.04
REACH_PX = round(DEEPEST / FALL_PER_PX)
STRIP_VALUES = 2**17


@dataclass(frozen=True, slots=True)
class Fog:
    """The fog over one whole image."""

    beta: float
    """Larger is thicker."""
    light: float
    """The fog's own brightness, as a fraction of white."""
    centres: tuple[tuple[int, int], ...]
    """The (row, column) of each pixel where it is thickest."""

    def apply(self, pixels: NDArray[Any], *, origin: tuple[int, int] = (0, 0), white: float = 255) -> NDArray[Any]:
        """A fogged copy of rows x columns [x bands], whose first pixel is at `origin` (row, column) in the image."""
        height, width = pixels.shape[:2]
        fogged, light = np.empty(pixels.shape, pixels.dtype), float(self.light * white)
        depth = self._depth(origin, height, width)
        clearness = np.exp(np.multiply(depth, -float(self.beta), out=depth), out=depth)
        # Strips keep the floating-point copies in the processor's cache.
        rows = max(1, STRIP_VALUES * height // max(pixels.size, 1))
        for top in range(0, height, rows):
            strip = slice(top, top + rows)
            _blend(pixels[strip], clearness[strip], light, fogged[strip])
        return fogged

    def _depth(self, origin: tuple[int, int], height: int, width: int) -> NDArray[np.float32]:
        """The paper's C over a window: the highest of the cones that stand on the centres."""
        depth = np.zeros((height, width), np.float32)
        for row, column in self.centres:
            top, left = row - REACH_PX - origin[0], column - REACH_PX - origin[1]
            if -2 * REACH_PX < top < height and -2 * REACH_PX < left < width:
                part = depth[max(top, 0) : top + 2 * REACH_PX, max(left, 0) : left + 2 * REACH_PX]
                cone = _cone()[max(-top, 0) :, max(-left, 0) :]
                np.maximum(part, cone[: part.shape[0], : part.shape[1]], out=part)
        return depth


def draw_fog(
    height: int, width: int, rng: np.random.Generator, *, beta: float | None = None, light: float | None = None
) -> Fog:
    """Random fog for an image. Fixing `beta` or `light` leaves the rest of the draw as it was."""
    any_beta, any_light = BETAS[rng.integers(len(BETAS))], LIGHTS[rng.integers(len(LIGHTS))]
    rows, columns = _middles(height), _middles(width)
    draws = rng.random((len(rows), len(columns)))
    chosen = np.argwhere((draws < CENTRE_CHANCE) | (draws == draws.min()))
    return Fog(
        any_beta if beta is None else beta,
        any_light if light is None else light,
        tuple((rows[row], columns[column]) for row, column in chosen),
    )


def _blend(pixels: NDArray[Any], clearness: NDArray[np.float32], light: float, out: NDArray[Any]) -> None:
    """`I*t + L*(1 - t)`, rounded where the type is whole, and exactly I where t is 1."""
    if pixels.ndim == 3 and pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        # NumPy broadcasts slowly along so short an axis, and nearly all chips are like this.
        t = cv2.merge([clearness] * 3)
        cv2.addWeighted(cv2.multiply(pixels, t, dtype=cv2.CV_32F), 1, t, -light, light, out, cv2.CV_8U)
        return
    veil = 1 - (clearness[..., None] if pixels.ndim == 3 else clearness)
    fogged = pixels.astype(np.result_type(pixels.dtype, np.float32))
    fogged += (light - fogged) * veil
    out[...] = fogged if pixels.dtype.kind == "f" else np.rint(fogged, out=fogged)


def _middles(size: int) -> list[int]:
    return [(start + min(start + REGION_PX, size)) // 2 for start in range(0, size, REGION_PX)]


@cache
def _cone() -> NDArray[np.float32]:
    offsets = np.arange(-REACH_PX, REACH_PX)
    return np.maximum(DEEPEST - FALL_PER_PX * np.hypot(offsets[:, None], offsets), 0).astype(np.float32)
