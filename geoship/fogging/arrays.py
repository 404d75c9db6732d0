"""Fog on pixels of any type, around what must stay as it is."""

import hashlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from geoship.errors import GeoshipError
from geoship.fog import Fog, draw_fog

Pixels = NDArray[Any]
"""Rows x columns x bands."""

WHITE_PERCENTILE = 99.9
WHITE_SAMPLE = 2**21
"""The most pixels that the percentile is taken over."""
MOST_BANDS = 512


@dataclass(frozen=True, slots=True)
class Weather:
    """What the user chose. All else follows from the seed and an image's name, so not from any order of work."""

    seed: int = 0
    beta: float | None = None
    light: float | None = None

    def __post_init__(self) -> None:
        if self.beta is not None and not 0 <= self.beta < math.inf:
            raise GeoshipError(f"beta is {self.beta}. Give a number from 0 up; the paper's are 0.01 to 0.16.")
        if self.light is not None and not 0 <= self.light <= 1:
            raise GeoshipError(f"light is {self.light}. Give a fraction of white, from 0 to 1.")

    def fog(self, name: str, height: int, width: int) -> Fog:
        rng = np.random.default_rng(self.lot("fog", name))
        return draw_fog(height, width, rng, beta=self.beta, light=self.light)

    def lot(self, purpose: str, name: str) -> int:
        """A large random number, the same on every machine."""
        return int.from_bytes(hashlib.sha256(f"{self.seed}/{purpose}/{name}".encode(errors="replace")).digest())


def fogify(
    array: ArrayLike,
    seed: int = 0,
    *,
    beta: float | None = None,
    light: float | None = None,
    nodata: float | None = None,
    white: float | None = None,
    name: str = "",
) -> Pixels:
    """A fogged copy of an image of rows x columns [x bands], of the same shape and type.

    `beta` (larger is thicker) and `light` (a fraction of `white`) are drawn from the paper's values unless given.
    `white` is 255 for 8-bit pixels, and otherwise the 99.9th percentile. Pixels that are `nodata`, NaN or masked stay
    as they are, and so does the alpha of an 8-bit image with 2 or 4 bands. With a file's `name`, the fog is that which
    `geoship fogify` gives the file.
    """
    image = np.asanyarray(array)
    if image.ndim not in (2, 3) or not image.size or image.dtype.kind not in "uif":
        raise GeoshipError(f"cannot fog {image.dtype} of shape {image.shape}. Give numbers as rows x columns x bands.")
    if image.ndim == 3 and (image.shape[2] > MOST_BANDS or image.shape[0] <= 16 < image.shape[2]):
        raise GeoshipError(f"an array of shape {image.shape} has its bands first. Give `array.transpose(1, 2, 0)`.")
    fog = Weather(seed, beta, light).fog(name, *image.shape[:2])
    pixels = np.atleast_3d(np.ma.getdata(image))
    alpha = image.dtype == np.uint8 and pixels.shape[2] in (2, 4)
    hidden = np.atleast_3d(np.ma.getmask(image)) if np.ma.is_masked(image) else None
    fogged = fog_image(pixels, fog, alpha=alpha, nodata=nodata, white=white, hidden=hidden).reshape(image.shape)
    if isinstance(image, np.ma.MaskedArray):
        return np.ma.array(fogged, mask=image.mask.copy(), fill_value=image.fill_value)
    return fogged


def fog_image(
    pixels: Pixels,
    fog: Fog,
    *,
    alpha: bool,
    nodata: float | None = None,
    white: float | None = None,
    hidden: Pixels | None = None,
) -> Pixels:
    """Fog a whole image that is in memory. With `alpha`, the last band is its opacity."""
    colours = pixels[..., :-1] if alpha else pixels
    if alpha:
        hidden = (pixels[..., -1:] == 0) | (False if hidden is None else hidden)
    if white is None and pixels.dtype != np.uint8:
        step = sample_step(*pixels.shape[:2])
        sample = valid_values(colours[::step, ::step], nodata, None if hidden is None else hidden[::step, ::step])
        white = brightest([sample])
    fogged = fog_window(colours, fog, (0, 0), 255 if white is None else white, nodata, hidden)
    return np.dstack([fogged, pixels[..., -1]]) if alpha else fogged


def fog_window(
    pixels: Pixels, fog: Fog, origin: tuple[int, int], white: float, nodata: float | None, hidden: Pixels | None
) -> Pixels:
    with np.errstate(invalid="ignore", over="ignore"):
        fogged = fog.apply(pixels, origin=origin, white=white)
    if nodata is not None and (lost := (fogged == nodata) & (pixels != nodata)).any():
        # Fog must not make holes: step back towards the clear value.
        clear = pixels[lost]
        back = (
            np.nextafter(fogged[lost], clear) if pixels.dtype.kind == "f" else nodata + np.sign(clear - float(nodata))
        )
        fogged[lost] = back
    if (kept := _kept(pixels, nodata, hidden)) is not None and kept.any():
        np.copyto(fogged, pixels, where=kept)
    return fogged


def sample_step(height: int, width: int) -> int:
    return math.ceil(math.sqrt(height * width / WHITE_SAMPLE))


def valid_values(pixels: Pixels, nodata: float | None, hidden: Pixels | None) -> NDArray[Any]:
    kept = _kept(pixels, nodata, hidden)
    return pixels.flatten() if kept is None else pixels[~np.broadcast_to(kept, pixels.shape)]


def brightest(samples: Iterable[NDArray[Any]]) -> float:
    values = np.concatenate(list(samples))
    return float(np.percentile(values, WHITE_PERCENTILE)) if len(values) else 0.0


def _kept(pixels: Pixels, nodata: float | None, hidden: Pixels | None) -> Pixels | None:
    """Where there is no data, by pixel or by band."""
    masks = [] if hidden is None else [hidden]
    if pixels.dtype.kind == "f":
        masks.append(~np.isfinite(pixels))
    if nodata is not None:
        empty = pixels == nodata
        # In 8 bits dark water often reaches 0 in one band, and is data all the same.
        masks.append(empty.all(axis=2, keepdims=True) if pixels.dtype == np.uint8 else empty)
    return reduce(np.logical_or, masks) if masks else None
