"""A network being trained: one step at a time, with all that must be saved to go on later."""

import copy
import math
from collections.abc import Iterator

import torch
from torch import Tensor

from geoship import layers
from geoship.backends import Detector, load_detector
from geoship.heads import unsplit
from geoship.models import Model
from geoship.networks import Network, as_input, reduced_precision
from geoship.networks.export import export
from geoship.training.batches import Batch, Batches
from geoship.training.looks import Candidates, cut, judge_looks, propose
from geoship.training.mistakes import find_mistakes
from geoship.training.objectives import judge
from geoship.training.optimisers import make_optimisers, rate_share
from geoship.training.recipe import Recipe
from geoship.training.samples import Sampler, Spot, spots_at

FALSE_ALARM = 0.25
CALIBRATING_SAMPLES, CALIBRATING_LOOKS = 64, 20


class Learner:
    def __init__(self, network: Network, sampler: Sampler, device: torch.device):
        self.batches, self.recipe, self.device = Batches(sampler), sampler.recipe, device
        self.design = self.recipe.card.architecture
        self.network = network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self.average = copy.deepcopy(self.network).eval().requires_grad_(False)
        self.optimisers = make_optimisers(self.network, self.recipe)
        self.precision = reduced_precision(device)
        self.scaler = torch.GradScaler(device.type, enabled=self.precision == torch.float16)
        self._averaged, self._current = [
            [value for value in each.state_dict().values() if value.is_floating_point()]
            for each in (self.average, self.network)
        ]

    def follow(self, stage: Recipe, step: int) -> Iterator[Batch]:
        """Learn as one of the recipe's stages says from now on, and give its batches."""
        sampler = self.batches.sampler
        self.recipe = sampler.recipe = stage
        if stage.reviewed:
            sampler.mistakes = find_mistakes(self.detector(self.weights()), sampler.pictures)
        return self.batches.from_step(step, self.device)

    def learn(self, batch: Batch, step: int, progress: float) -> tuple[float, float]:
        """Take one step, and return the losses for finding ships and for placing them. `progress` is in the stage."""
        batch = batch.to(self.device)
        # Every step has the same shapes, so the search for the fastest kernels pays here and nowhere else.
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            images, outputs = self._first_look(self.network, batch)
            finding, placing, false_alarms = judge(outputs, batch.targets, self.recipe)
            if self.design.second_look and self.recipe.looks:
                candidates = self._propose(outputs, batch, step, self.recipe.looks)
                crops = cut(images, candidates)
                with self._reduced():
                    values = self.network.look_again(crops)
                found_again, placed_again = judge_looks(values, candidates, batch.targets)
                finding, placing = finding + found_again, placing + placed_again
            self.scaler.scale(finding + placing).backward()
        for optimiser in self.optimisers:
            self.scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 10, foreach=True)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.recipe.rate * rate_share(step, progress)
            self.scaler.step(optimiser)
            optimiser.zero_grad()
        self.scaler.update()
        torch._foreach_lerp_(self._averaged, self._current, max(10 / (step + 10), 0.001))
        self._mine(batch, false_alarms)
        return finding.item(), placing.item()

    def weights(self) -> bytes:
        """The file of the averaged network."""
        examples: dict[str, list[Tensor]] = {layers.FIRST: []}
        for step in range(math.ceil(CALIBRATING_SAMPLES / self.recipe.batch)):
            batch = self.batches[step, ()].to(self.device)
            images, outputs = self._first_look(self.average, batch)
            examples[layers.FIRST].append(images)
            if self.design.second_look:
                candidates = self._propose(outputs, batch, step, CALIBRATING_LOOKS)
                examples.setdefault(layers.SECOND, []).append(cut(images, candidates))
        return export(self.average, examples)

    def detector(self, weights: bytes) -> Detector:
        return load_detector(Model(self.recipe.card, weights), str(self.device))

    def state(self) -> dict[str, Tensor]:
        state = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        state |= {f"average/{name}": value for name, value in self.average.state_dict().items()}
        for number, optimiser in enumerate(self.optimisers):
            for index, values in optimiser.state_dict()["state"].items():
                state |= {f"optimiser{number}/{index}/{name}": value for name, value in values.items()}
        state["false_alarms"] = torch.tensor(list(self.batches.false_alarms), dtype=torch.float64)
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
        self.batches.false_alarms.extend(Spot(int(source), int(picture), *rest) for source, picture, *rest in spots)

    def _reduced(self) -> torch.autocast:
        return torch.autocast(self.device.type, self.precision, enabled=self.precision != torch.float32)

    def _first_look(self, network: Network, batch: Batch) -> tuple[Tensor, list[Tensor]]:
        images = as_input(batch.pixels)
        with self._reduced():
            return images, [unsplit(self.design, output.float().permute(0, 2, 3, 1)) for output in network(images)]

    def _propose(self, outputs: list[Tensor], batch: Batch, step: int, count: int) -> Candidates:
        generator = torch.Generator(self.device).manual_seed(step)
        return propose(outputs[0], batch.targets, self.design.finest_cell_px, count, generator)

    def _mine(self, batch: Batch, false_alarms: Tensor) -> None:
        stride, columns = self.design.finest_cell_px, false_alarms.shape[2]
        scores, places = false_alarms.flatten(1).max(1)
        for crops, score, place in zip(batch.crops, scores.tolist(), places.tolist(), strict=True):
            if score > FALSE_ALARM:
                x, y = (place % columns + 0.5) * stride, (place // columns + 0.5) * stride
                spots = spots_at(crops, x, y)
                self.batches.false_alarms.extend(spot for spot in spots if self.recipe.sources[spot.source].complete)
