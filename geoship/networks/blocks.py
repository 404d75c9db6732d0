"""The layers that both papers' networks are made of."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "silu": partial(nn.SiLU, inplace=True),
    "relu": partial(nn.ReLU, inplace=True),
    "leaky": partial(nn.LeakyReLU, 0.1, inplace=True),
    "none": nn.Identity,
}


class Conv(nn.Module):
    """A convolution without bias, batch norm and an activation. A kernel given as two sides gets no padding."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int | tuple[int, int] = 1,
        stride: int = 1,
        groups: int = 1,
        *,
        act: str,
    ):
        super().__init__()
        padding = (kernel - stride + 1) // 2 if isinstance(kernel, int) else 0
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
        self.norm = nn.BatchNorm2d(outputs, eps=1e-3, momentum=0.03)
        self.act = ACTIVATIONS[act]()

    def forward(self, x: Tensor) -> Tensor:
        return self.act(self.norm(self.conv(x)))


def plain(inputs: int, outputs: int, depth: int = 1, *, act: str) -> nn.Module:
    """3x3 convolutions; or, to change the width, one 1x1."""
    if inputs != outputs:
        return Conv(inputs, outputs, act=act)
    return nn.Sequential(*(Conv(outputs, outputs, 3, act=act) for _ in range(depth)))


class ElaC3(nn.Module):
    """LMSD-Net's efficient layer aggregation: each step adds a grouped 1x1, beside a 3x3 of it, to its input."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1, *, act: str):
        super().__init__()
        half = outputs // 2
        self.enter = Conv(inputs, outputs, act=act)
        self.points = nn.ModuleList(Conv(outputs, half, groups=2, act=act) for _ in range(depth))
        self.spreads = nn.ModuleList(Conv(half, half, 3, act=act) for _ in range(depth))
        self.leave = Conv(outputs, outputs, act=act)

    def forward(self, x: Tensor) -> Tensor:
        x = self.enter(x)
        for point, spread in zip(self.points, self.spreads, strict=True):
            p = point(x)
            x = x + torch.cat([p, spread(p)], 1)
        return self.leave(x)


class Pyramid(nn.Module):
    """A map beside three max-pools of it. Pooling by 5 three times over equals pooling by 5, 9 and 13."""

    def __init__(self, inputs: int, outputs: int, pool: int = 5, *, act: str):
        super().__init__()
        self.enter = Conv(inputs, inputs // 2, act=act)
        self.pool = nn.MaxPool2d(pool, 1, pool // 2)
        self.leave = Conv(inputs * 2, outputs, act=act)

    def forward(self, x: Tensor) -> Tensor:
        maps = [self.enter(x)]
        for _ in range(3):
            maps.append(self.pool(maps[-1]))
        return self.leave(torch.cat(maps, 1))


class WeightedConcat(nn.Module):
    """LMSD-Net's weighted feature connection: one learnt share for each input."""

    def __init__(self, inputs: int):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(inputs))

    def forward(self, *maps: Tensor) -> Tensor:
        weight = self.weight.relu()
        shares = weight / (1e-4 + weight.sum())
        return torch.cat([x * share for x, share in zip(maps, shares, strict=True)], 1)


class Attend(nn.Module):
    """Each value becomes a mix of its 3 x 3 neighbours, by a softmax over those nine alone.

    A softmax over the whole map, as is common, would make a ship's score depend on the size of its tile.
    """

    def forward(self, logits: Tensor, values: Tensor) -> Tensor:
        height, width = values.shape[2:]
        shares = logits.permute(0, 2, 3, 1).unflatten(3, (9, -1)).softmax(3)
        padded = functional.pad(values, (1, 1, 1, 1)).permute(0, 2, 3, 1)
        shifted = torch.stack([padded[:, i : i + height, j : j + width] for i in range(3) for j in range(3)], 3)
        return (shares * shifted).sum(3).permute(0, 3, 1, 2)


class CoT(nn.Module):
    """LMSD-Net's contextual transformer block."""

    def __init__(self, channels: int, *, act: str):
        super().__init__()
        half = channels // 2
        self.main, self.side = Conv(channels, half, act=act), Conv(channels, half, act=act)
        self.queries = Conv(half, half, act=act)
        self.keys = Conv(half, half, 3, groups=4, act=act)
        self.values = Conv(half, half, act="none")
        self.logits = nn.Sequential(Conv(2 * half, half // 2, act=act), nn.Conv2d(half // 2, 9 * half, 1))
        self.attend = Attend()
        self.leave = Conv(channels, channels, act=act)

    def forward(self, x: Tensor) -> Tensor:
        main = self.main(x)
        queries = self.queries(main)
        keys = self.keys(queries)
        mixed = self.attend(self.logits(torch.cat([keys, queries], 1)), self.values(queries))
        return self.leave(torch.cat([main + keys + mixed, self.side(x)], 1))


class PConv(nn.Module):
    """LSDNet's partial convolution: a bare 3x3 on a quarter of the channels, then a 1x1 on all."""

    def __init__(self, channels: int, *, act: str):
        super().__init__()
        self.part = channels // 4
        self.spread = nn.Conv2d(self.part, self.part, 3, padding=1, bias=False)
        self.mix = Conv(channels, channels, act=act)

    def forward(self, x: Tensor) -> Tensor:
        return self.mix(torch.cat([self.spread(x[:, : self.part]), x[:, self.part :]], 1))


class Ghost(nn.Module):
    """Half of the outputs from a convolution, and half from a cheap depthwise one of those."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1, *, act: str):
        super().__init__()
        half = outputs // 2
        self.real = Conv(inputs, half, kernel, stride, act=act)
        self.cheap = Conv(half, half, 5, groups=half, act=act)

    def forward(self, x: Tensor) -> Tensor:
        x = self.real(x)
        return torch.cat([x, self.cheap(x)], 1)


class LightMcb(nn.Module):
    """LSDNet's light multi-branch block."""

    def __init__(self, inputs: int, outputs: int, *, act: str):
        super().__init__()
        half = outputs // 2
        self.side, self.main = Conv(inputs, half, act=act), Conv(inputs, half, act=act)
        self.first, self.second = PConv(half, act=act), PConv(half, act=act)
        self.leave = Ghost(4 * half, outputs, act=act)

    def forward(self, x: Tensor) -> Tensor:
        main = self.main(x)
        first = self.first(main)
        return self.leave(torch.cat([self.side(x), main, first, self.second(first)], 1))
