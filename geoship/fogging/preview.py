"""One picture of an image, clear and in each of the paper's fogs."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
lazy from rasterio.windows import Window

from geoship.datasets import read_image
from geoship.datasets.images import image_size
from geoship.fog import BETAS
from geoship.fogging.arrays import Weather
from geoship.hulls import Image
lazy from geoship.scene import Reader, survey

WINDOW_PX = 1024
"""A larger scene shows a window of this size, from its middle."""
PANEL_PX = 400
CAPTION_PX = 28


def draw_preview(source: Path, weather: Weather) -> Image:
    width, height = image_size(source)
    fog = weather.fog(source.name, height, width)
    clear, origin = (read_image(source), (0, 0)) if max(width, height) <= WINDOW_PX else _middle(source)
    betas = list(BETAS)
    if weather.beta is not None:
        betas[np.abs(np.subtract(BETAS, weather.beta)).argmin()] = weather.beta
    panels = [_panel(clear, "clear")]
    for beta in betas:
        panels.append(
            _panel(replace(fog, beta=beta).apply(clear, origin=origin), f"beta {beta:g}, light {fog.light:g}")
        )
    return np.vstack([np.hstack(panels[:4]), np.hstack(panels[4:])])


def _middle(source: Path) -> tuple[Image, tuple[int, int]]:
    scene = survey(source)
    top, left = max(scene.height - WINDOW_PX, 0) // 2, max(scene.width - WINDOW_PX, 0) // 2
    with Reader(scene) as reader:
        return reader.read(Window(left, top, min(scene.width, WINDOW_PX), min(scene.height, WINDOW_PX))).rgb, (
            top,
            left,
        )


def _panel(image: Image, caption: str) -> Image:
    size = np.maximum(np.array(image.shape[1::-1]) * PANEL_PX // max(image.shape[:2]), 1).tolist()
    small = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    panel = np.pad(small, ((CAPTION_PX, 4), (4, 4), (0, 0)), constant_values=255)
    cv2.putText(panel, caption, (6, CAPTION_PX - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (30, 30, 30), 1, cv2.LINE_AA)
    return panel
