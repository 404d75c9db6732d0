"""Write a network as one fp16 weights file that also lists its layers, so that it can run without torch."""

import operator
from typing import Any, cast

import msgspec
import safetensors.torch
import torch
from torch import Tensor, fx, nn

from geoship import layers
from geoship.networks import Network
from geoship.networks.blocks import Attend, PConv, WeightedConcat


class _Tracer(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return isinstance(module, Attend | WeightedConcat) or super().is_leaf_module(module, name)


class _Ranges(fx.Interpreter):
    """Notes the highest value of each channel that a ReLU or a sum gives, which is what int8 must span."""

    def __init__(self, network: Network, graph: fx.Graph, listed: dict[str, layers.Layer]):
        super().__init__(network, graph=graph)
        self.listed = listed
        self.highest: dict[str, Tensor] = {}

    def run_node(self, node: fx.Node) -> Any:
        result = super().run_node(node)
        if getattr(self.listed[node.name], "operation", None) in ("relu", "add"):
            name, highest = layers.RANGE + node.name, result.amax((0, 2, 3))
            self.highest[name] = highest.maximum(self.highest.get(name, highest))
        return result


@torch.no_grad()
def export(network: Network, examples: dict[str, list[Tensor]]) -> bytes:
    """`examples` has batches of inputs for each look. A network of ReLUs is calibrated on them for int8."""
    kinds = {type(module) for module in network.modules()}
    header = {}
    highest: dict[str, Tensor] = {}
    for look, batches in examples.items():
        tracer = _Tracer()
        tracer.traced_func_name = look
        graph = tracer.trace(network)
        listed = {node.name: _describe(network, node) for node in graph.nodes}
        header[look], ranges = listed, _Ranges(network, graph, listed)
        if nn.ReLU in kinds and not kinds & {Attend, PConv}:
            for batch in batches:
                ranges.run(batch)
        highest |= ranges.highest
    # A variance can outgrow fp16, and they are few.
    tensors = {
        name: (value.half() if value.ndim > 1 else value).detach().cpu().contiguous()
        for name, value in (network.state_dict() | highest).items()
    }
    return safetensors.torch.save(tensors, {layers.KEY: msgspec.json.encode(header).decode()})


def _describe(network: Network, node: fx.Node) -> layers.Layer:
    inputs, name = tuple(each.name for each in node.all_input_nodes), str(node.target)
    if node.op in ("placeholder", "output"):
        return layers.Plain(inputs, "input" if node.op == "placeholder" else "output")
    if node.target is operator.getitem:
        _, part = cast(tuple[slice, slice], node.args[1])
        return layers.Slice(inputs, part.start, part.stop)
    if node.op == "call_function":
        return layers.Plain(inputs, _PLAIN[node.target])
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


_PLAIN: dict[object, layers.Operation] = {
    operator.add: "add",
    torch.cat: "concat",
    nn.ReLU: "relu",
    nn.SiLU: "silu",
    nn.LeakyReLU: "leaky",
    nn.Identity: "same",
    nn.Upsample: "enlarge",
    Attend: "attend",
}
