"""The networks, in torch."""

import safetensors.torch
import torch
from torch import Tensor, nn

from geoship.cards import Architecture
from geoship.heads import BOX_CHANNELS, PIXEL_SPREAD, slots
from geoship.layers import RANGE
from geoship.models import Model
from geoship.networks.lmsd import LmsdNet
from geoship.networks.lsdnet import LsdNet
from geoship.networks.second import SecondLook


class Network(nn.Module):
    """A body, and a 1x1 output for each stride. `geoship.heads` says what the outputs' channels mean."""

    def __init__(self, design: Architecture, classes: int):
        super().__init__()
        self.body = LmsdNet(design) if design.family == "lmsd-net" else LsdNet(design)
        box = BOX_CHANNELS[design.head]
        outputs = [nn.Conv2d(width, slots(design) * (box + classes), 1) for width in self.body.widths]
        for output in outputs:
            # Nearly every cell is empty, and training is steadier when it starts by saying so.
            assert output.bias is not None
            bias = output.bias.detach().zero_().view(slots(design), -1)
            bias[:, slice(box, None) if design.head == "hulls" else box - 1] = -5
        self.outputs = nn.ModuleList(outputs)
        if design.second_look:
            self.second = SecondLook(design.second_look, box + classes, design.activation)

    def forward(self, x: Tensor) -> list[Tensor]:
        return [output(features) for output, features in zip(self.outputs, self.body(x), strict=True)]

    def look_again(self, crops: Tensor) -> Tensor:
        return self.second(crops)


def as_input(images: Tensor) -> Tensor:
    """From uint8 images x rows x columns x RGB. The memory stays channels-last, which is fastest."""
    return images.permute(0, 3, 1, 2).float().div_(PIXEL_SPREAD)


def load_network(model: Model) -> Network:
    network = Network(model.card.architecture, len(model.card.classes))
    tensors = safetensors.torch.load(model.weights)
    network.load_state_dict({name: value for name, value in tensors.items() if not name.startswith(RANGE)})
    return network


def reduced_precision(device: torch.device) -> torch.dtype:
    """The fastest type that the device has hardware for."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
