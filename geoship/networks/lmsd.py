"""LMSD-Net: an ELA-C3 backbone, the WFC-PANet neck and a CoT block before each output."""

from collections.abc import Callable
from itertools import pairwise

from torch import Tensor, nn

from geoship.cards import Architecture
from geoship.networks.blocks import Conv, CoT, ElaC3, Pyramid, WeightedConcat, plain

BLOCKS: dict[str, Callable[..., nn.Module]] = {"paper": ElaC3, "plain": plain}


class Join(nn.Module):
    """One step of the neck: weigh and join some maps, then mix them."""

    def __init__(self, inputs: list[int], outputs: int, design: Architecture):
        super().__init__()
        self.concat = WeightedConcat(len(inputs))
        self.mix = BLOCKS[design.block](sum(inputs), outputs, act=design.activation)

    def forward(self, *maps: Tensor) -> Tensor:
        return self.mix(self.concat(*maps))


class LmsdNet(nn.Module):
    """Gives a map for each output stride. The neck goes down to the finest of them, and back up to the coarsest."""

    def __init__(self, design: Architecture):
        super().__init__()
        act, channels, neck, block = design.activation, design.channels, design.neck, BLOCKS[design.block]
        self.stem = Conv(3, channels[0], 6, design.stem, act=act)
        self.stages = nn.ModuleList(
            nn.Sequential(Conv(inputs, outputs, 3, 2, act=act), block(outputs, outputs, depth, act=act))
            for (inputs, outputs), depth in zip(pairwise(channels), design.depths, strict=True)
        )
        self.pyramid = Pyramid(channels[-1], channels[-1], design.pool, act=act)

        skips, above = channels[-len(neck) :], [*neck[1:-1], channels[-1]]
        down, up = range(len(neck) - 1), range(len(design.strides) - 1)
        self.narrow = nn.ModuleList(Conv(above[i], neck[i], act=act) for i in down)
        self.enlarge = nn.Upsample(scale_factor=2)
        self.down = nn.ModuleList(Join([neck[i], skips[i]], neck[i], design) for i in down)
        self.reduce = nn.ModuleList(Conv(neck[i], neck[i], 3, 2, act=act) for i in up)
        self.up = nn.ModuleList(Join([neck[i], neck[i], skips[i + 1]], neck[i + 1], design) for i in up)

        self.widths = neck[: len(design.strides)]
        self.finish = nn.ModuleList(
            CoT(width, act=act) if design.attention else Conv(width, width, 3, act=act) for width in self.widths
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        x, skips = self.stem(x), []
        for stage in self.stages:
            x = stage(x)
            skips.append(x)
        skips = skips[-len(self.down) - 1 :]

        x, narrowed = self.pyramid(x), {}
        for i in reversed(range(len(self.down))):
            narrowed[i] = self.narrow[i](x)
            x = self.down[i](self.enlarge(narrowed[i]), skips[i])

        maps = [x]
        for i in range(len(self.up)):
            maps.append(self.up[i](self.reduce[i](maps[-1]), narrowed[i], skips[i + 1]))
        return [finish(x) for finish, x in zip(self.finish, maps, strict=True)]
