"""A network being trained: one step at a time, with all that must be saved to go on later."""

import copy
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import Tensor

from geoship.networks import Network, as_input, reduced_precision
from geoship.training.objectives import Targets, judge
from geoship.training.optimisers import make_optimisers, rate_share
from geoship.training.samples import Sample, Sampler, Spot

FALSE_ALARM = 0.25


class Learner:
    def __init__(self, network: Network, sampler: Sampler, device: torch.device):
        self.sampler, self.recipe, self.device = sampler, sampler.recipe, device
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        self.optimisers = make_optimisers(self.network, self.recipe)
        self.precision = reduced_precision(device)
        self.scaler = torch.GradScaler(device.type, enabled=self.precision == torch.float16)
        self._loaders = ThreadPoolExecutor(os.cpu_count())
        self._averaged, self._current = [
            [value for value in each.state_dict().values() if value.is_floating_point()]
            for each in (self.average, self.network)
        ]

    def draw(self, step: int) -> list[Sample]:
        """Each sample has a seed of its own, so neither threads nor resuming change it."""
        seeds = [np.random.default_rng([self.recipe.seed, step, i]) for i in range(self.recipe.batch)]
        return list((map if self.device.type == "cpu" else self._loaders.map)(self.sampler.draw, seeds))

    def learn(self, samples: list[Sample], step: int, progress: float) -> tuple[float, float]:
        """Take one step, and return the losses for finding ships and for placing them."""
        with torch.autocast(self.device.type, self.precision, enabled=self.precision != torch.float32):
            outputs = self.network(as_input(self._tensor(np.stack([sample.pixels for sample in samples]))))
        targets = Targets(
            self._tensor(np.repeat(np.arange(len(samples)), [len(sample.ships) for sample in samples])),
            self._tensor(np.concatenate([sample.ships for sample in samples], dtype=np.float32)),
            self._tensor(np.stack([sample.unlabelled for sample in samples])),
        )
        verdict = judge(outputs, targets, self.recipe)
        self.scaler.scale(verdict.finding + verdict.placing).backward()
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 10, foreach=True)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.recipe.rate * rate_share(step, progress)
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        self.scaler.update()
        torch._foreach_lerp_(self._averaged, self._current, max(10 / (step + 10), 0.001))
        self._mine(samples, verdict.false_alarms)
        return verdict.finding.item(), verdict.placing.item()

    def state(self) -> dict[str, Tensor]:
        state = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        state |= {f"average/{name}": value for name, value in self.average.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for index, values in optimiser.state_dict()["state"].items():
                state |= {f"optimiser{number}/{index}/{name}": value for name, value in values.items()}
        state["false_alarms"] = torch.tensor(list(self.sampler.false_alarms), dtype=torch.float64)
        return {name: value.cpu().contiguous() for name, value in state.items()}

    def restore(self, state: dict[str, Tensor]) -> None:
        def part(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): value for name, value in state.items() if name.startswith(prefix)}

        self.network.load_state_dict(part("network/"))
        self.average.load_state_dict(part("average/"))
        for number, optimiser in enumerate(self.optimisers):
            saved = optimiser.state_dict()
            for index, parameter in enumerate(optimiser.param_groups[0]["params"]):
                # A fused step takes each moment to be laid out in memory as its parameter is.
                saved["state"][index] = {
                    name: torch.empty_like(parameter).copy_(value) if value.ndim else value
                    for name, value in part(f"optimiser{number}/{index}/").items()
                }
            optimiser.load_state_dict(saved)
        spots = state["false_alarms"].tolist()
        self.sampler.false_alarms.extend(Spot(int(source), int(picture), *rest) for source, picture, *rest in spots)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device, non_blocking=True)

    def _mine(self, samples: list[Sample], false_alarms: Tensor) -> None:
        stride, columns = self.recipe.card.architecture.strides[0], false_alarms.shape[2]
        scores, places = false_alarms.flatten(1).max(1)
        for sample, score, place in zip(samples, scores.tolist(), places.tolist(), strict=True):
            if score > FALSE_ALARM:
                self.sampler.remember(sample, (place % columns + 0.5) * stride, (place // columns + 0.5) * stride)
