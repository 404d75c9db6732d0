"""The torch back end, for CUDA and for a network that is being trained."""

from collections.abc import Sequence
from itertools import groupby
from threading import Lock
from typing import Self

import numpy as np
import torch

from geoship.backends.tiles import candidates, fitted
from geoship.cards import Card
from geoship.errors import GeoshipError
from geoship.heads import Cells, pick
from geoship.hulls import Hulls, Image
from geoship.models import Model
from geoship.networks import Network, as_input, load_network, reduced_precision

GPU_BATCH = 8


class TorchDetector:
    def __init__(self, card: Card, network: Network, device: torch.device, *, thorough: bool = False):
        self.card, self._device = card, device
        self._network = network.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
        self._on_gpu = device.type == "cuda"
        self._precision = torch.float32 if thorough else torch.float16 if self._on_gpu else reduced_precision(device)
        self._turn = Lock()
        self.batch_size = GPU_BATCH if self._on_gpu else 1

    @classmethod
    def load(cls, model: Model, device: str, *, thorough: bool = False) -> Self:
        return cls(model.card, load_network(model), torch_device(device), thorough=thorough)

    def __call__(self, tiles: Sequence[Image], min_score: float) -> list[Hulls]:
        found: list[Hulls] = []
        while len(found) < len(tiles):
            _, alike = next(groupby(tiles[len(found) : len(found) + self.batch_size], np.shape))
            batch = list(alike)
            try:
                found += self._detect(batch, min_score)
            except torch.OutOfMemoryError as error:
                if len(batch) == 1:
                    raise GeoshipError(f"{self._device}: out of memory. Free the GPU, or use --device cpu.") from error
                self.batch_size = len(batch) // 2
        return found

    def _detect(self, tiles: list[Image], min_score: float) -> list[Hulls]:
        images = [fitted(self.card, tile) for tile in tiles]
        staged = torch.empty((len(images), *images[0].shape), dtype=torch.uint8, pin_memory=self._on_gpu)
        np.stack(images, out=staged.numpy())
        reduced = torch.autocast(self._device.type, self._precision, enabled=self._precision != torch.float32)
        # One batch at a time holds the device's memory, while other threads read and stage theirs.
        with self._turn, torch.inference_mode(), reduced:
            levels = []
            for output in self._network(as_input(staged.to(self._device, non_blocking=True))):
                picked = pick(self.card.architecture, output.float().permute(0, 2, 3, 1), min_score, torch)
                levels.append(Cells(*(each.cpu().numpy() for each in picked)))
        return candidates(self.card, tiles, levels, min_score)


def torch_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name != "cpu" and not torch.cuda.is_available():
        raise GeoshipError(f"--device {name}: torch sees no GPU. Install a CUDA build of torch, or use --device cpu.")
    return torch.device(name)
