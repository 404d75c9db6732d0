"""Build an OpenVINO model from a weights file's list of layers."""

import sys
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from geoship import layers
from geoship.heads import PIXEL_SPREAD
from geoship.hulls import Floats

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


class Map(NamedTuple):
    """A feature map is its node times a scale for each channel. Scales cost nothing: the next kernel takes them in."""

    node: Node
    scale: Floats

    def over(self, unit: Any = 1.0) -> Node:
        factor = (self.scale / unit).astype(np.float32)
        return self.node if (factor == 1).all() else ops.multiply(self.node, factor.reshape(1, -1, 1, 1))


class Builder:
    def __init__(self, weights: bytes, look: str, *, int8: bool):
        self.tensors = {name: value.astype(np.float32) for name, value in safetensors.numpy.load(weights).items()}
        self.listed = layers.read_layers(weights)[look]
        self.int8 = int8 and any(name.startswith(layers.RANGE) for name in self.tensors)
        self.after = {layer.inputs[0]: name for name, layer in self.listed.items() if layer.inputs}

    def build(self, images: int, rows: int, columns: int) -> openvino.Model:
        """Takes uint8 images x rows x columns x RGB, where -1 is any size, and gives each output with channels last."""
        image = ops.parameter([images, rows, columns, 3], np.uint8)
        pixels = self._bytes(ops.convert(ops.transpose(image, [0, 3, 1, 2]), np.float32))
        first, *middle, last = self.listed
        maps = {first: Map(pixels, np.full(3, 1 / PIXEL_SPREAD))}
        for name in middle:
            maps[name] = self._layer(name, [maps[each] for each in self.listed[name].inputs])
        outputs = [ops.transpose(maps[name].over(), [0, 2, 3, 1]) for name in self.listed[last].inputs]
        return openvino.Model(outputs, [image])

    def _layer(self, name: str, inputs: list[Map]) -> Map:
        x, scale = inputs[0]
        match layer := self.listed[name]:
            case layers.Convolve():
                return self._convolve(name, layer, inputs[0])
            case layers.Weigh():
                shares = self.tensors[f"{layer.weights}.weight"].clip(0)
                return _concat(inputs, shares / (1e-4 + shares.sum()))
            case layers.Plain(operation="concat"):
                return _concat(inputs, np.ones(len(inputs)))
            case layers.Plain(operation="add"):
                unit = self._unit(name, len(scale))
                return Map(self._bytes(ops.add(*(each.over(unit) for each in inputs))), unit)
            case layers.Slice(start=start, stop=stop):
                return Map(ops.slice(x, [start or 0], [stop or len(scale)], [1], [1]), scale[start:stop])
            case layers.Plain(operation="attend"):
                return Map(_attend(inputs[0].over(), inputs[1].node), inputs[1].scale)
            case layers.Pool(kernel=kernel, stride=stride, padding=padding):
                x = ops.max_pool(x, [stride] * 2, [1, 1], [padding] * 2, [padding] * 2, [kernel] * 2).output(0)
            case layers.Plain(operation="enlarge"):
                x = ops.interpolate(x, np.full(2, 2, np.float32), "nearest", "scales", axes=[2, 3])
            case layers.Plain(operation="relu"):
                x = self._bytes(ops.relu(x))
            case layers.Plain(operation="leaky"):
                x = ops.prelu(x, np.full(1, 0.1, np.float32))
            case layers.Plain(operation="silu"):
                x = ops.swish(x)
        return Map(x, scale)

    def _convolve(self, name: str, layer: layers.Convolve, x: Map) -> Map:
        """A convolution with its input's scale, and the batch norm that follows it, folded in."""
        kernel, groups = self.tensors[f"{layer.weights}.weight"], layer.groups
        bias = self.tensors.get(f"{layer.weights}.bias", np.zeros(len(kernel)))
        gain: Floats = np.ones(len(kernel))
        unit = gain
        if isinstance(norm := self.listed.get(self.after.get(name, "")), layers.Normalise):
            weight, shift, mean, variance = (self.tensors[f"{norm.weights}.{part}"] for part in layers.NORM_PARTS)
            unit = self._unit(self.after[self.after[name]], len(kernel))
            gain = weight / np.sqrt(variance + norm.eps) / unit
            bias = (bias - mean) * gain + shift / unit
        grouped: Floats = kernel.reshape(groups, -1, *kernel.shape[1:])
        grouped = grouped * gain.reshape(groups, -1, 1, 1, 1) * x.scale.reshape(groups, 1, -1, 1, 1)
        geometry = [layer.stride] * 2, [layer.padding] * 2, [layer.padding] * 2, [1, 1]
        if groups > 2:
            node = ops.group_convolution(x.node, self._kernel(grouped), *geometry)
        else:  # Two groups are slower than one that is half zeros.
            dense = np.einsum("goihw,gk->gokihw", grouped, np.eye(groups)).reshape(len(kernel), -1, *kernel.shape[2:])
            node = ops.convolution(x.node, self._kernel(dense), *geometry)
        return Map(ops.add(node, bias.astype(np.float32).reshape(1, -1, 1, 1)), unit)

    def _unit(self, name: str, channels: int) -> Floats:
        """What one step of a byte is worth in each channel of a layer."""
        return self.tensors[layers.RANGE + name].clip(1e-3) / 255 if self.int8 else np.ones(channels)

    def _bytes(self, x: Node) -> Node:
        low, high = np.array([[0], [255]], np.float32)
        return ops.fake_quantize(x, low, high, low, high, 256) if self.int8 else x

    def _kernel(self, kernel: Floats) -> Node:
        if not self.int8:
            return kernel.astype(np.float32)
        # Seven bits: with eight, sums saturate on a processor without VNNI.
        step = np.abs(kernel).max((-3, -2, -1), keepdims=True).clip(1e-12) / 63
        whole = ops.constant(rounded(np.divide(kernel, step, dtype=np.float32)).astype(np.int8))
        return ops.multiply(ops.convert(whole, np.float32), step.astype(np.float32))


def rounded(kernel: Floats) -> Floats:
    """To whole numbers, keeping the sum over each window. Neighbouring pixels are alike, so the errors then cancel."""
    rows = kernel.reshape(*kernel.shape[: -2 if kernel.shape[-1] > 1 else -3], -1)
    whole = np.floor(rows)
    fractions = rows - whole
    # As many go up as the fractions add up to, the largest first.
    ups = np.rint(fractions.sum(-1, keepdims=True)).astype(int)
    least = np.take_along_axis(np.sort(fractions), -ups, -1)
    return (whole + ((fractions >= least) & (ups > 0))).reshape(kernel.shape)


def _concat(maps: list[Map], shares: Floats) -> Map:
    scale = np.concatenate([each.scale * share for each, share in zip(maps, shares, strict=True)])
    return Map(ops.concat([each.node for each in maps], 1), scale)


def _attend(logits: Node, values: Node) -> Node:
    padded = ops.pad(values, [0, 0, 1, 1], [0, 0, 1, 1], "constant")
    ends = [-2, -1, 2**31]
    shifted = [ops.slice(padded, [i, j], [ends[i], ends[j]], [1, 1], [2, 3]) for i in range(3) for j in range(3)]
    stacked = ops.concat([ops.unsqueeze(each, [1]) for each in shifted], 1)
    shares = ops.softmax(ops.reshape(logits, ops.shape_of(stacked), False), 1)
    return ops.reduce_sum(ops.multiply(shares, stacked), [1])
