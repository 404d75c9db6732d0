"""The torch back end, for CUDA and for a network that is being trained."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from threading import Lock
from typing import Self

import numpy as np
import torch
from torch.nn import functional

from geoship.backends.tiles import View, candidates, cell_threshold, fitted
from geoship.cards import Card
from geoship.errors import GeoshipError
from geoship.heads import Cells, pick
from geoship.hulls import Floats, Hulls, Image
from geoship.models import Model
from geoship.networks import Network, as_input, load_network, reduced_precision

GPU_BATCH = 8
LOOKS_AT_ONCE = 256
"""Always so many on a GPU, where each new shape costs far more than the crops that fill it up."""


class TorchDetector:
    def __init__(self, card: Card, network: Network, device: torch.device, *, thorough: bool = False):
        self.card, self._device, self._thorough = card, device, thorough
        self._network = network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self._on_gpu = device.type == "cuda"
        self._precision = torch.float32 if thorough else torch.float16 if self._on_gpu else reduced_precision(device)
        self._turn = Lock()
        self.batch_size = GPU_BATCH if self._on_gpu else 1

    @classmethod
    def load(cls, model: Model, device: str, *, thorough: bool = False) -> Self:
        return cls(model.card, load_network(model), torch_device(device), thorough=thorough)

    def __call__(self, views: Sequence[View], min_score: float) -> list[Hulls]:
        found: list[Hulls] = []
        while len(found) < len(views):
            _, alike = next(groupby(views[len(found) : len(found) + self.batch_size], lambda view: view.pixels.shape))
            batch = list(alike)
            try:
                found += self._detect(batch, min_score)
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise GeoshipError(f"{self._device}: out of memory. Free the GPU, or use --device cpu.") from error
                self.batch_size = len(batch) // 2
        return found

    def _detect(self, views: list[View], min_score: float) -> list[Hulls]:
        images = [fitted(self.card, view.pixels) for view in views]
        staged = torch.empty((len(images), *images[0].shape), dtype=torch.uint8, pin_memory=self._on_gpu)
        np.stack(images, out=staged.numpy())
        design, threshold = self.card.architecture, cell_threshold(self.card, min_score, thorough=self._thorough)
        with self._running():
            outputs = self._network(as_input(staged.to(self._device, non_blocking=True)))
            picked = [pick(design, output.float().permute(0, 2, 3, 1), threshold, torch) for output in outputs]
            levels = [Cells(*(each.cpu().numpy() for each in fields)) for fields in picked]
        return [
            candidates(self.card, view, image, [cells.of_image(number) for cells in levels], self._look, min_score)
            for number, (view, image) in enumerate(zip(views, images, strict=True))
        ]

    def _look(self, crops: Image) -> Floats:
        with self._running():
            inputs = as_input(torch.from_numpy(crops).to(self._device))
            inputs = functional.pad(inputs, (0,) * 7 + (-len(crops) % LOOKS_AT_ONCE * self._on_gpu,))
            values = torch.cat([self._network.look_again(part) for part in inputs.split(LOOKS_AT_ONCE)])
            return values[: len(crops)].flatten(1).float().cpu().numpy()

    @contextmanager
    def _running(self) -> Iterator[None]:
        """One batch at a time holds the device's memory, while other threads read and stage theirs."""
        reduced = torch.autocast(self._device.type, self._precision, enabled=self._precision != torch.float32)
        # By default a GPU rounds float32 to ten bits inside a convolution.
        with self._turn, torch.inference_mode(), reduced, torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            yield


def torch_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name != "cpu" and not torch.cuda.is_available():
        raise GeoshipError(f"--device {name}: torch sees no GPU. Install a CUDA build of torch, or use --device cpu.")
    return torch.device(name)
