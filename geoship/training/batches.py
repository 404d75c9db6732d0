"""Batches of samples, drawn between steps on a CPU, and ahead of them by other processes for a GPU."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import cv2
import numpy as np
import torch
from dask.system import CPU_COUNT
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from geoship.training.objectives import Targets
from geoship.training.pictures import CAN_FORK
from geoship.training.samples import FALSE_ALARMS_EACH, Crop, Sampler, Spot

REMEMBERED = 3000


@dataclass(frozen=True)
class Batch:
    pixels: Tensor
    targets: Targets
    crops: list[list[Crop]]

    def pin_memory(self) -> Self:
        return replace(self, pixels=self.pixels.pin_memory(), targets=Targets(*map(Tensor.pin_memory, self.targets)))

    def to(self, device: torch.device) -> Self:
        pixels, *targets = (each.to(device, non_blocking=True) for each in (self.pixels, *self.targets))
        return replace(self, pixels=pixels, targets=Targets(*targets))


class Batches(Dataset[Batch]):
    def __init__(self, sampler: Sampler):
        self.sampler = sampler
        self.false_alarms: deque[Spot] = deque(maxlen=REMEMBERED)

    def __getitem__(self, order: tuple[int, Sequence[Spot]]) -> Batch:
        """Each sample has a seed of its own, so neither workers nor resuming change it."""
        (step, false_alarms), recipe = order, self.sampler.recipe
        seeds = (np.random.default_rng([recipe.seed, step, i]) for i in range(recipe.batch))
        samples = [self.sampler.draw(rng, false_alarms) for rng in seeds]
        pixels, *targets = map(
            torch.from_numpy,
            [
                np.stack([sample.pixels for sample in samples]),
                np.repeat(np.arange(len(samples)), [len(sample.ships) for sample in samples]),
                np.concatenate([sample.ships for sample in samples], dtype=np.float32),
                np.stack([sample.unlabelled for sample in samples]),
                np.stack([sample.weight for sample in samples]),
            ],
        )
        return Batch(pixels, Targets(*targets), [sample.crops for sample in samples])

    def from_step(self, first: int, device: torch.device) -> Iterator[Batch]:
        orders = ((step, self._some_false_alarms(step)) for step in count(first))
        # Only forked workers share the decoded pictures.
        if device.type == "cpu" or not CAN_FORK:
            return map(self.__getitem__, orders)
        cv2.setNumThreads(0)
        self.sampler.pictures.decode_all()
        workers = max(CPU_COUNT - 1, 1)
        return iter(
            DataLoader(self, None, sampler=orders, num_workers=workers, pin_memory=True, multiprocessing_context="fork")
        )

    def _some_false_alarms(self, step: int) -> list[Spot]:
        chosen = np.random.default_rng(step).permutation(len(self.false_alarms))[:FALSE_ALARMS_EACH]
        return [self.false_alarms[each] for each in chosen]
