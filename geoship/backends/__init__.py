"""Run a model on pixels. Back ends know nothing of maps or files."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Protocol

from geoship.backends.crowds import look_closer
from geoship.backends.tiles import View
from geoship.cards import Card
from geoship.errors import need_torch
from geoship.hulls import Hulls, Image
from geoship.merge import merge
from geoship.models import Model
from geoship.passes import plan_passes, shrunk
lazy from geoship.backends.openvino import OpenVinoDetector
lazy from geoship.backends.torch import TorchDetector


class Detector(Protocol):
    """Safe to call from several threads at once. On a CPU, each call uses one core."""

    card: Card

    @property
    def batch_size(self) -> int:
        """How many tiles a call should be given. It falls when a GPU runs out of memory."""

    def __call__(self, views: Sequence[View], min_score: float) -> list[Hulls]:
        """The candidates of each tile, not yet merged, in that tile's pixels. Tiles may have any size."""


@lru_cache(1)
def _on_cpu(model: Model, thorough: bool) -> Detector:
    """Compiling takes longer than searching a small scene, so a loop of `geoship.detect` does it once."""
    return OpenVinoDetector(model, thorough=thorough)


def load_detector(model: Model, device: str = "cpu", *, thorough: bool = False) -> Detector:
    """OpenVINO for `cpu`; torch for `cuda` or `cuda:N`."""
    if device == "cpu":
        return _on_cpu(model, thorough)
    need_torch(f"--device {device}")
    return TorchDetector.load(model, device, thorough=thorough)


def search(detector: Detector, views: Sequence[View], min_score: float) -> list[Hulls]:
    """The candidates of each view, with its crowds of small boats searched again."""
    card = detector.card
    if not card.crowd_px:
        return detector(views, min_score)
    # What is a crowd must not depend on the user's threshold.
    detect = partial(detector, min_score=min(min_score, card.min_score))
    found = [look_closer(card, view, hulls, detect) for view, hulls in zip(views, detect(views), strict=True)]
    return [hulls[hulls.score >= min_score] for hulls in found]


def detect_image(detector: Detector, image: Image, min_score: float, gsd_m: float | None = None) -> Hulls:
    """The ships of a chip that is small enough to need no tiling."""
    height, width = image.shape[:2]
    found = []
    for each in plan_passes(detector.card, width, height, gsd_m):
        view = View(shrunk(image, each.shrink), shortest_px=each.shortest_px, marinas=each.marinas)
        found.append(each.keep(search(detector, [view], min_score)[0]))
    return merge(Hulls.join(found))
