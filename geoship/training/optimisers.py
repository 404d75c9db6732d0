"""The optimisers that a recipe can name, and the schedule of their rate."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam, AdamW, Optimizer

from geoship.networks import Network, reduced_precision
from geoship.training.recipe import Recipe

WARM_STEPS = 100


class Muon(Optimizer):
    """Momentum whose update to each kernel is made orthogonal (Jordan et al., 2024), scaled to take AdamW's rates.

    torch's own takes only matrices, and always works in bf16, which is slow on a CPU that lacks it.
    """

    def __init__(self, kernels: Iterable[nn.Parameter], lr: float, momentum: float, weight_decay: float):
        super().__init__(kernels, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        for kernel in group["params"]:
            if "mean" not in self.state[kernel]:
                self.state[kernel]["mean"] = torch.zeros_like(kernel)
            mean = self.state[kernel]["mean"].lerp_(kernel.grad, 1 - group["momentum"])
            update = _orthogonal(kernel.grad.lerp(mean, group["momentum"]).flatten(1))
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            kernel.sub_(update.reshape(kernel.shape), alpha=group["lr"] * 0.2 * math.sqrt(max(update.shape)))


def _orthogonal(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    x = (matrix / (matrix.norm() + 1e-9)).to(reduced_precision(matrix.device))
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def make_optimisers(network: Network, recipe: Recipe) -> list[Optimizer]:
    kernels = [value for value in network.body.parameters() if value.ndim == 4]
    rest = [value for value in network.body.parameters() if value.ndim < 4] + list(network.outputs.parameters())
    betas = recipe.momentum, 0.99
    plain = Adam(rest, recipe.rate, betas, fused=True)
    if recipe.optimiser == "muon":
        return [Muon(kernels, recipe.rate, recipe.momentum, recipe.decay), plain]
    kind = AdamW if recipe.optimiser == "adamw" else Adam
    return [kind(kernels, recipe.rate, betas, weight_decay=recipe.decay, foreach=True), plain]


def rate_share(step: int, progress: float) -> float:
    """A short warm-up, then half a cosine."""
    return min(max((step + 1) / WARM_STEPS, 20 * progress), 1) * (0.505 + 0.495 * math.cos(math.pi * progress))
