"""Write a network as one fp16 weights file that also lists its layers, so that it can run without torch."""

import operator

import msgspec
import safetensors.torch
import torch
from torch import fx, nn

from geoship import layers
from geoship.networks import Network
from geoship.networks.blocks import Attend, WeightedConcat


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, Attend | WeightedConcat) or super().is_leaf_module(module, name)


def export(network: Network) -> bytes:
    graph = _Tracer().trace(network)
    listed = {node.name: _describe(network, node) for node in graph.nodes}
    # A variance can outgrow fp16, and they are few.
    tensors = {
        name: (value.half() if value.ndim > 1 else value).detach().cpu().contiguous()
        for name, value in network.state_dict().items()
    }
    return safetensors.torch.save(tensors, {layers.KEY: msgspec.json.encode(listed).decode()})


def _describe(network: Network, node: fx.Node) -> layers.Layer:
    inputs, name = tuple(each.name for each in node.all_input_nodes), str(node.target)
    if node.op in ("placeholder", "output"):
        return layers.Plain(inputs, "input" if node.op == "placeholder" else "output")
    if node.target is operator.getitem:
        part = node.args[1][1]  # type: ignore[index]
        return layers.Slice(inputs, part.start, part.stop)
    if node.op == "call_function":
        return layers.Plain(inputs, "add" if node.target is operator.add else {torch.cat: "concat"}[node.target])
    match network.get_submodule(name):
        case nn.Conv2d() as conv:
            return layers.Convolve(inputs, name, conv.stride[0], int(conv.padding[0]), conv.groups)
        case nn.BatchNorm2d(eps=eps):
            return layers.Normalise(inputs, name, eps)
        case nn.MaxPool2d(kernel_size=int(kernel), stride=int(stride), padding=int(padding)):
            return layers.Pool(inputs, kernel, stride, padding)
        case WeightedConcat():
            return layers.Weigh(inputs, name)
        case module:
            return layers.Plain(inputs, _PLAIN[type(module)])


_PLAIN: dict[type, layers.Operation] = {
    nn.ReLU: "relu",
    nn.SiLU: "silu",
    nn.LeakyReLU: "leaky",
    nn.Identity: "same",
    nn.Upsample: "enlarge",
    Attend: "attend",
}
