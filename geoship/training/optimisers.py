"""The optimisers that a recipe can name, and the schedule of their rate."""

import math
from collections import defaultdict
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
        kernels, alike = [kernel for kernel in group["params"] if kernel.grad is not None], defaultdict(list)
        for kernel in kernels:
            if "mean" not in self.state[kernel]:
                self.state[kernel]["mean"] = torch.zeros_like(kernel)
        means, gradients = [self.state[kernel]["mean"] for kernel in kernels], [kernel.grad for kernel in kernels]
        torch._foreach_lerp_(means, gradients, 1 - group["momentum"])
        torch._foreach_mul_(kernels, 1 - group["lr"] * group["weight_decay"])
        # Kernels of one shape go together, since on a GPU a call costs more than its arithmetic.
        for kernel, ahead in zip(kernels, torch._foreach_lerp(gradients, means, group["momentum"]), strict=True):
            alike[kernel.shape].append((kernel, ahead))
        for shape, pairs in alike.items():
            updates = _orthogonal(torch.stack([ahead for _, ahead in pairs]).flatten(2))
            rate = group["lr"] * 0.2 * math.sqrt(max(updates.shape[1:]))
            for (kernel, _), update in zip(pairs, updates.reshape(-1, *shape), strict=True):
                kernel.sub_(update, alpha=rate)


def _orthogonal(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonal(matrices.mT).mT
    x = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-9)).to(reduced_precision(matrices.device))
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def make_optimisers(network: Network, recipe: Recipe) -> list[Optimizer]:
    kernels: list[nn.Parameter] = []
    rest: list[nn.Parameter] = []
    for name, value in network.named_parameters():
        (kernels if value.ndim == 4 and "body" in name.split(".") else rest).append(value)
    betas = recipe.momentum, 0.99
    plain = Adam(rest, recipe.rate, betas, fused=True)
    if recipe.optimiser == "muon":
        return [Muon(kernels, recipe.rate, recipe.momentum, recipe.decay), plain]
    kind = AdamW if recipe.optimiser == "adamw" else Adam
    return [kind(kernels, recipe.rate, betas, weight_decay=recipe.decay, foreach=True), plain]


def rate_share(step: int, progress: float) -> float:
    """A short warm-up, then half a cosine."""
    return min(max((step + 1) / WARM_STEPS, 20 * progress), 1) * (0.505 + 0.495 * math.cos(math.pi * progress))
