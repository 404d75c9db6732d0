"""LSDNet: Light-MCB blocks and ghost convolutions in a path aggregation network."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from geoship.cards import Architecture
from geoship.networks.blocks import Conv, Ghost, LightMcb, Pyramid


class LsdNet(nn.Module):
    """Gives a map for each output stride. The neck goes down to the finest of them, and back up to the coarsest."""

    def __init__(self, design: Architecture):
        super().__init__()
        act, channels, neck = design.activation, design.channels, design.neck
        self.stem = nn.Sequential(Conv(3, channels[0], 3, 2, act=act), Ghost(channels[0], channels[1], 3, 2, act=act))
        self.stages = nn.ModuleList([LightMcb(channels[1], channels[1], act=act)])
        self.stages.extend(
            nn.Sequential(nn.MaxPool2d(2), LightMcb(inputs, outputs, act=act))
            for inputs, outputs in pairwise(channels[1:])
        )
        self.pyramid = Pyramid(channels[-1], channels[-1] // 2, design.pool, act=act)
        self.bypass = Conv(channels[-1], channels[-1] // 2, act=act)
        self.top = Conv(channels[-1], neck[-1], act=act)

        skips = channels[-len(neck) :]
        down, up = range(len(neck) - 1), range(len(design.strides) - 1)
        self.narrow = nn.ModuleList(Ghost(neck[i + 1], neck[i], act=act) for i in down)
        self.across = nn.ModuleList(Ghost(skips[i], neck[i], act=act) for i in down)
        self.enlarge = nn.Upsample(scale_factor=2)
        self.down = nn.ModuleList(LightMcb(2 * neck[i], neck[i], act=act) for i in down)
        self.reduce = nn.ModuleList(Ghost(neck[i], neck[i + 1], 3, 2, act=act) for i in up)
        self.up = nn.ModuleList(LightMcb(2 * neck[i + 1], neck[i + 1], act=act) for i in up)

        self.widths = tuple(2 * width for width in neck[: len(design.strides)])
        self.finish = nn.ModuleList(Conv(width // 2, width, 3, act=act) for width in self.widths)

    def forward(self, x: Tensor) -> list[Tensor]:
        x, skips = self.stem(x), []
        for stage in self.stages:
            x = stage(x)
            skips.append(x)
        skips = skips[-len(self.down) - 1 :]

        levels = [self.top(torch.cat([self.pyramid(x), self.bypass(x)], 1))]
        for i in reversed(range(len(self.down))):
            above = self.enlarge(self.narrow[i](levels[0]))
            levels.insert(0, self.down[i](torch.cat([above, self.across[i](skips[i])], 1)))

        maps = [levels[0]]
        for i in range(len(self.up)):
            maps.append(self.up[i](torch.cat([self.reduce[i](maps[-1]), levels[i + 1]], 1)))
        return [finish(x) for finish, x in zip(self.finish, maps, strict=True)]
