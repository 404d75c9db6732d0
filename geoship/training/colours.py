"""Changes to a crop's pixels that move nothing: light, weather and the wear of a sensor."""

from functools import cache

import cv2
import numpy as np
from numpy.random import Generator

from geoship.fog import draw_fog
from geoship.hulls import Floats, Image
from geoship.training.recipe import Augment

LEVELS = np.linspace(0, 1, 256, dtype=np.float32)[:, None]
TEXTURE_PX = 1024
FOG_FRAME_PX = 512
"""A crop is fogged as a window of an image of this size."""


def relight(crop: Image, augment: Augment, rng: Generator) -> Image:
    hue, saturation, gain, gamma, haze, *cast = rng.triangular(-1, 0, 1, 8)
    grey = rng.random() < augment.saturation / 5
    hsv = np.hstack(
        [
            (LEVELS + hue * augment.hue) % 1,
            LEVELS * (0 if grey else 1 + saturation * augment.saturation),
            LEVELS,
        ]
    )
    crop = cv2.cvtColor(_mapped(cv2.cvtColor(crop, cv2.COLOR_RGB2HSV_FULL), hsv), cv2.COLOR_HSV2RGB_FULL)
    gains = np.exp(augment.tone * (1.4 * gain + (0 if grey else 0.2) * np.array(cast)))
    lift = augment.tone * haze * abs(haze) ** 0.5 * (0.4 if haze > 0 else 0.1)
    return _mapped(crop, LEVELS ** np.exp(0.8 * augment.tone * gamma) * gains + lift)


def weather(crop: Image, augment: Augment, rng: Generator) -> Image:
    height, width = crop.shape[:2]
    if rng.random() < augment.fog:
        frame = max(height, FOG_FRAME_PX), max(width, FOG_FRAME_PX)
        origin = int(rng.integers(frame[0] - height + 1)), int(rng.integers(frame[1] - width + 1))
        crop = draw_fog(*frame, rng).apply(crop, origin=origin)
    return crop


def add_clouds(crop: Image, clear: Floats, rng: Generator) -> Image:
    """Small puffs, which look the most like ships, anywhere but on the points in `clear`."""
    field = _window(_clouds(int(rng.integers(3))), crop, rng)
    cover = np.clip((field - rng.uniform(1.2, 2.4)) * rng.uniform(0.4, 1.6), 0, 1)
    for x, y in clear.astype(int):
        if cover[max(y - 5, 0) : y + 6, max(x - 5, 0) : x + 6].any():
            return crop
    return cv2.blendLinear(crop, np.full_like(crop, rng.integers(190, 256)), 1 - cover, cover)


def wear(sample: Image, augment: Augment, rng: Generator) -> Image:
    blur, noise, jpeg = rng.random(3) < augment.wear
    if blur:
        sample = cv2.GaussianBlur(sample, (5, 5), rng.uniform(0.4, 0.9))
    if noise:
        grain = _window(_grain(), sample, rng)
        sample = cv2.addWeighted(sample, 1, grain, rng.uniform(0.5, 3), 0, dtype=cv2.CV_8U)
    if jpeg:
        encoded = cv2.imencode(".jpg", sample, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(55, 96))])[1]
        sample = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
    return sample


def _mapped(crop: Image, curves: Floats) -> Image:
    return cv2.LUT(crop, (curves * 255 + 0.5).clip(0, 255).astype(np.uint8)[None])


def _window(texture: Floats, like: Image, rng: Generator) -> Floats:
    height, width = like.shape[:2]
    if max(height, width) > TEXTURE_PX:
        return cv2.resize(texture, (width, height))
    top, left = rng.integers(TEXTURE_PX - height + 1), rng.integers(TEXTURE_PX - width + 1)
    return texture[top : top + height, left : left + width]


@cache
def _grain() -> Floats:
    return np.random.default_rng(0).standard_normal((TEXTURE_PX, TEXTURE_PX, 3), np.float32)


@cache
def _clouds(octave: int) -> Floats:
    """Fractal noise of unit spread, whose largest features double with each octave."""
    sizes = 2 ** np.arange(1, octave + 5)
    layers = (_grain()[: TEXTURE_PX // size, : TEXTURE_PX // size, size.bit_length() % 3] for size in sizes.tolist())
    field = np.sum(
        [cv2.resize(each, (TEXTURE_PX,) * 2, interpolation=cv2.INTER_CUBIC) / len(each) ** 0.8 for each in layers], 0
    )
    return field / field.std()
