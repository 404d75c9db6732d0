"""A network as plain data: the list of layers that a weights file carries in its header."""

from collections import Counter
from typing import Literal

import msgspec
from msgspec import Struct

KEY = "layers"
FIRST, SECOND = "forward", "look_again"
"""The lists in the header, named for the network's methods."""
RANGE = "range."
"""Before a layer's name, names the tensor of its channels' highest values. With those, a network can run in int8."""
NORM_PARTS = "weight", "bias", "running_mean", "running_var"
MOST_CHANNELS = 9 * 2048
LARGEST_KERNEL = 13
Shape = tuple[int, ...]
Operation = Literal["input", "output", "add", "concat", "relu", "silu", "leaky", "same", "enlarge", "attend"]


class _Layer(Struct, frozen=True, tag=str.lower, array_like=True):
    inputs: tuple[str, ...]


class Plain(_Layer, frozen=True):
    operation: Operation


class Convolve(_Layer, frozen=True):
    weights: str
    stride: int
    padding: int
    groups: int


class Normalise(_Layer, frozen=True):
    weights: str
    eps: float


class Weigh(_Layer, frozen=True):
    weights: str


class Pool(_Layer, frozen=True):
    kernel: int
    stride: int
    padding: int


class Slice(_Layer, frozen=True):
    start: int | None
    stop: int | None


Layer = Plain | Convolve | Normalise | Weigh | Pool | Slice


class _Header(Struct):
    metadata: dict[str, str] = msgspec.field(name="__metadata__")


def read_layers(weights: bytes) -> dict[str, dict[str, Layer]]:
    """For each look, each layer by the name of its result, in the order in which they run."""
    # safetensors reads a header's metadata only from a path, and a cluster's worker has only the bytes.
    header = msgspec.json.decode(weights[8 : 8 + int.from_bytes(weights[:8], "little")], type=_Header)
    return msgspec.json.decode(header.metadata[KEY], type=dict[str, dict[str, Layer]])


def output_shapes(listed: dict[str, Layer], tensors: dict[str, Shape], image: Shape) -> list[Shape]:
    """Follow an image's channels, rows and columns through a network. ValueError for a layer that cannot be run.

    The list may be a stranger's, and a back end builds whatever it is given.
    """
    first, *middle, last = listed
    if listed[first] != Plain((), "input") or listed[last] != Plain(listed[last].inputs, "output"):
        raise ValueError("the layers need an input and an output")
    int8 = any(name.startswith(RANGE) for name in tensors)
    users = Counter(name for layer in listed.values() for name in layer.inputs)
    led = {each for name in middle for each in listed[name].inputs[:1]}
    shapes = {first: image}
    for name in middle:
        layer = listed[name]
        shape = _shape(layer, [shapes[each] for each in layer.inputs], tensors) if layer.inputs else None
        # No map is larger than the stem's, and none is wider than the attention of the widest card.
        sound = shape and users[name] and min(shape) > 0 and shape[0] <= MOST_CHANNELS and 2 * shape[1] <= image[1]
        if sound and isinstance(layer, Normalise):  # It is folded into its convolution, in the units of the next layer.
            sound = isinstance(listed[layer.inputs[0]], Convolve) and users[layer.inputs[0]] == 1 and name in led
        if shape and int8 and _has_range(layer, listed):
            sound = sound and tensors.get(RANGE + name) == shape[:1]
        if not (shape and sound):
            raise ValueError(f"the layer {name!r} does not fit")
        shapes[name] = shape
    return [shapes[name] for name in listed[last].inputs]


def _has_range(layer: Layer, listed: dict[str, Layer]) -> bool:
    return getattr(layer, "operation", None) in ("relu", "add") or isinstance(listed[layer.inputs[0]], Normalise)


def _shape(layer: Layer, inputs: list[Shape], tensors: dict[str, Shape]) -> Shape | None:
    """None if the layer does not fit its inputs or its tensors."""
    (channels, *size), count = inputs[0], len(inputs)
    if any(list(other[1:]) != size for other in inputs):
        return None
    joined = (sum(other[0] for other in inputs), *size)

    def slid(channels: int, kernel: Shape, stride: int, padding: int) -> Shape | None:
        if not (stride in (1, 2, 4) and 0 <= 2 * padding < min(kernel) and max(kernel) <= LARGEST_KERNEL):
            return None
        return channels, *((side + 2 * padding - k) // stride + 1 for side, k in zip(size, kernel, strict=True))

    match layer, count:
        case Convolve(weights=name, groups=groups), 1 if len(kernel := tensors[f"{name}.weight"]) == 4:
            fits = groups > 0 and kernel[1] * groups == channels and kernel[0] % groups == 0
            if fits and tensors.get(f"{name}.bias", kernel[:1]) == kernel[:1]:
                return slid(kernel[0], kernel[2:], layer.stride, layer.padding)
        case Normalise(weights=name, eps=eps), 1 if 1e-12 < eps < 1:
            return joined if all(tensors[f"{name}.{part}"] == (channels,) for part in NORM_PARTS) else None
        case Pool(kernel=side, stride=stride, padding=padding), 1:
            return slid(channels, (side, side), stride, padding)
        case Slice(start=start, stop=stop), 1 if 0 <= (start or 0) < (end := channels if stop is None else stop):
            return (end - (start or 0), *size) if end <= channels else None
        case Weigh(weights=name), _ if tensors[f"{name}.weight"] == (count,):
            return joined
        case (Plain(operation="concat"), _) | (Plain(operation="relu" | "silu" | "leaky" | "same"), 1):
            return joined
        case Plain(operation="enlarge"), 1:
            return channels, *(2 * side for side in size)
        case Plain(operation="add"), 2 if channels == inputs[1][0]:
            return inputs[1]
        case Plain(operation="attend"), 2 if channels == 9 * inputs[1][0]:
            return inputs[1]
    return None
