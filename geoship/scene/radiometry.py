"""The one rule from a file's values to the 8 bits that the network sees, in training and in detection.

8-bit values stay as they are. Reflectance from 0 to 0.3 becomes 0 to 255. Other values get one estimate for the
whole scene, which aims at the same and never stretches empty sea into noise.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from geoship.hulls import Image

WHITE_REFLECTANCE = 0.3
QUANTUM = 10_000
"""Nearly every provider stores reflectance times this."""
ELEVEN_BITS = 2047
FINE_GSD_M = 2.5
"""Sensors with finer pixels mostly deliver counts; those with coarser ones, reflectance."""


@dataclass(frozen=True)
class Units:
    """Reflectance = value x scale + offset."""

    scale: float
    offset: float
    source: str


@dataclass(frozen=True)
class Levels:
    """The values that become 0 and 255."""

    black: float
    white: float
    reason: str

    def __str__(self) -> str:
        return f"{self.black:.5g} to {self.white:.5g} ({self.reason})"

    def apply(self, raw: NDArray[Any], out: Image) -> None:
        """One saturating pass, with no array of floats and without the GIL."""
        gain = 255 / (self.white - self.black)
        cv2.addWeighted(raw, gain, raw, 0, -self.black * gain, out, cv2.CV_8U)


EIGHT_BIT = Levels(0, 255, "8-bit, as it is")


def choose_levels(values: NDArray[np.float32], units: Units | None, gsd_m: float) -> Levels:
    """From a sample of valid pixels, as rows of (red, green, blue)."""
    if units and not (1e-12 < units.scale < 1e6 and abs(units.offset) < 1e3):
        units = None
    if not len(values):
        return _of_units(units or Units(1 / QUANTUM, 0, "assumed, as no valid pixel was sampled"))
    red, green, blue = values.T
    darkest, dark = _percentiles(np.minimum(np.minimum(red, green), blue), 0.1, 5)
    sea, bright, glint, top = _percentiles(np.maximum(np.maximum(red, green), blue), 10, 98, 99.99, 100)
    # Metadata outlives the values that it was written for: mirrors apply the offset, and users rescale.
    if (
        units
        and dark * units.scale + units.offset > -0.04
        and 0 < bright * units.scale < 2
        and top * units.scale > 0.01
    ):
        return _of_units(units)
    if bright <= 2:
        steps = values[:4096] * 255
        if top <= 1 and np.allclose(steps, steps.round(), atol=1e-3):
            return Levels(0, 1, "8-bit values divided by 255")
        return _of_units(Units(1, -_added(values), "estimated"))
    if top <= 255:
        return Levels(0, 255, "8-bit values in a wider type")
    if darkest > WHITE_REFLECTANCE * QUANTUM or bright > 1.4 * QUANTUM or glint > 2.5 * QUANTUM:
        # Nothing is taken off, for the darkest thing sampled may be cloud, with the sea out of sight.
        return Levels(0, max(bright, 2 * sea, glint / 2), "estimated: 16-bit counts")
    # Open sea alone looks the same in counts and in reflectance, so it takes saturation, land or fine pixels to tell.
    if top == ELEVEN_BITS or (top < ELEVEN_BITS and (bright > max(4 * sea, 500) or gsd_m < FINE_GSD_M)):
        return Levels(0, max(bright, min(6 * sea, ELEVEN_BITS), 500), "estimated: 11-bit counts")
    return _of_units(Units(1 / QUANTUM, -_added(values / QUANTUM), "estimated"))


def _percentiles(values: NDArray[np.floating], *percents: float) -> list[float]:
    # numpy's own takes longer to import its masked arrays than this takes to run.
    return np.sort(values)[[round(percent / 100 * (len(values) - 1)) for percent in percents]].tolist()


def _added(reflectance: NDArray[np.floating]) -> float:
    """Sentinel-2 has added 0.1 to its reflectances since 2022. A haze that bright is better taken off too.

    A desert is as bright, but red, and the sea beside it may not have been sampled.
    """
    red, green, blue = (_percentiles(band, 0.1)[0] for band in reflectance.T)
    return 0.1 if min(red, green, blue) >= 0.098 and red < 1.15 * blue else 0


def _of_units(units: Units) -> Levels:
    black, white = ((reflectance - units.offset) / units.scale for reflectance in (0, WHITE_REFLECTANCE))
    return Levels(black + 0.0, white, f"reflectance 0 to {WHITE_REFLECTANCE}: {units.source}")


def looks_swapped(values: NDArray[np.float32], levels: Levels) -> bool:
    """Air and water leave the darkest pixels bluer than red. Far redder, and "red" is probably blue."""
    red, _, blue = (_percentiles(band, 2)[0] if len(band) else 0 for band in values.T)
    return bool(red - blue > 0.05 * (levels.white - levels.black))


def looks_unlike_light(values: NDArray[np.float32], dtype: str) -> str | None:
    """What a lone band seems to be, if not a picture. Consecutive values are neighbours in the scene."""
    grey = values[:, 0]
    if len(grey) < 100:
        return None
    if dtype.startswith(("int", "float")) and np.median(grey) < 0:
        return "radar in decibels, or depths"
    steps = np.abs(np.diff(grey))
    if np.median(steps / np.maximum(np.abs(grey[1:] + grey[:-1]) / 2, 1e-9)) > 0.2:
        return "radar, by its speckle"
    # A sensor's noise makes slopes turn at every other pixel. Terrain keeps its slope.
    slopes = np.sign(np.diff(grey)[steps > 0])
    if dtype.startswith(("int", "float")) and grey.max() > 2 and np.mean(slopes[1:] != slopes[:-1]) < 0.2:
        return "elevation"
    return None
