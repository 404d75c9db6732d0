"""The network of the second look."""

from itertools import pairwise

from torch import Tensor, nn

from geoship.looks import COLUMNS, ROWS
from geoship.networks.blocks import Conv, plain


class SecondLook(nn.Module):
    """Four stages take a crop down to stride 16. One kernel then spans all that is left of it."""

    def __init__(self, channels: tuple[int, ...], outputs: int, act: str):
        super().__init__()
        *stages, last = channels
        self.body = nn.Sequential(
            Conv(3, stages[0], 4, 2, act=act),
            *(nn.Sequential(Conv(a, b, 3, 2, act=act), plain(b, b, act=act)) for a, b in pairwise(stages)),
            Conv(stages[-1], last, (ROWS // 16, COLUMNS // 16), act=act),
        )
        self.output = nn.Conv2d(last, outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.body(x))
