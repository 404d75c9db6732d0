"""Build an OpenVINO model from a weights file's list of layers."""

import sys
from typing import Any

import numpy as np
import safetensors.numpy

from geoship import layers
from geoship.heads import PIXEL_MIDDLE, PIXEL_SPREAD

# Importing OpenVINO imports its model converter, which reports the import over the network. It does without a
# converter that fails to import, so ours fails, for the length of this import alone.
_CONVERTER = "openvino.tools.ovc"
_blocked = _CONVERTER not in sys.modules
sys.modules.setdefault(_CONVERTER, None)  # type: ignore[arg-type]
try:
    import openvino
    from openvino import opset13 as ops
finally:
    if _blocked:
        del sys.modules[_CONVERTER]

Node = Any


def build(weights: bytes) -> openvino.Model:
    """Takes uint8 images x rows x columns x RGB, and gives each output with its channels last."""
    tensors = {name: value.astype(np.float32) for name, value in safetensors.numpy.load(weights).items()}
    listed = layers.read_layers(weights)
    norms = {layer.inputs[0]: layer for layer in listed.values() if isinstance(layer, layers.Normalise)}
    images = ops.parameter([1, -1, -1, 3], np.uint8)
    nodes: dict[str, Any] = {}
    for name, layer in listed.items():
        inputs = [nodes[each] for each in layer.inputs]
        match layer:
            case layers.Plain(operation="input"):
                centred = ops.subtract(ops.convert(images, np.float32), np.float32([PIXEL_MIDDLE]))
                node = ops.transpose(ops.multiply(centred, np.float32([1 / PIXEL_SPREAD])), [0, 3, 1, 2])
            case layers.Plain(operation=operation):
                node = _PLAIN[operation](*inputs)
            case layers.Convolve():
                node = _convolve(inputs[0], layer, norms.get(name), tensors)
            case layers.Normalise():
                node = inputs[0]
            case layers.Weigh():
                shares = tensors[f"{layer.weights}.weight"].clip(0)
                shares /= 1e-4 + shares.sum()
                node = ops.concat(list(map(ops.multiply, inputs, shares[:, None])), 1)
            case layers.Pool(kernel=kernel, stride=stride, padding=padding):
                pads = [padding] * 2
                node = ops.max_pool(inputs[0], [stride] * 2, [1, 1], pads, pads, [kernel] * 2).output(0)
            case layers.Slice(start=start, stop=stop):
                node = ops.slice(inputs[0], [start or 0], [stop or 2**31], [1], [1])
        nodes[name] = node
    return openvino.Model(node, [images])


def _convolve(x: Node, layer: layers.Convolve, norm: layers.Normalise | None, tensors: dict[str, Any]) -> Node:
    """A convolution with the batch norm that follows it folded in."""
    kernel = tensors[f"{layer.weights}.weight"]
    bias = tensors.get(f"{layer.weights}.bias", np.zeros(len(kernel), np.float32))
    if norm:
        gain = tensors[f"{norm.weights}.weight"] / np.sqrt(tensors[f"{norm.weights}.running_var"] + norm.eps)
        kernel = kernel * gain[:, None, None, None]
        bias = (bias - tensors[f"{norm.weights}.running_mean"]) * gain + tensors[f"{norm.weights}.bias"]
    geometry = [layer.stride] * 2, [layer.padding] * 2, [layer.padding] * 2, [1, 1]
    if layer.groups == 1:
        x = ops.convolution(x, kernel, *geometry)
    else:
        x = ops.group_convolution(x, kernel.reshape(layer.groups, -1, *kernel.shape[1:]), *geometry)
    return ops.add(x, bias.reshape(1, -1, 1, 1))


def _attend(logits: Node, values: Node) -> Node:
    padded = ops.pad(values, [0, 0, 1, 1], [0, 0, 1, 1], "constant")
    ends = [-2, -1, 2**31]
    shifted = [ops.slice(padded, [i, j], [ends[i], ends[j]], [1, 1], [2, 3]) for i in range(3) for j in range(3)]
    stacked = ops.concat([ops.unsqueeze(each, [1]) for each in shifted], 1)
    shares = ops.softmax(ops.reshape(logits, ops.shape_of(stacked), False), 1)
    return ops.reduce_sum(shares * stacked, [1])


_PLAIN: dict[str, Any] = {
    "output": lambda *maps: [ops.transpose(x, [0, 2, 3, 1]) for x in maps],
    "add": ops.add,
    "concat": lambda *maps: ops.concat(list(maps), 1),
    "relu": ops.relu,
    "silu": ops.swish,
    "leaky": lambda x: ops.prelu(x, np.float32([0.1])),
    "same": lambda x: x,
    "enlarge": lambda x: ops.interpolate(x, np.float32([2, 2]), "nearest", "scales", axes=[2, 3]),
    "attend": _attend,
}
