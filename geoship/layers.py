"""A network as plain data: the list of layers that a weights file carries in its header."""

from typing import Literal

import msgspec
from msgspec import Struct

KEY = "layers"
FIRST, SECOND = "forward", "look_again"
"""The lists in the header, named for the network's methods."""
RANGE = "range."
"""Before a layer's name, names the tensor of its channels' highest values. With those, a network can run in int8."""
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


def read_layers(weights: bytes) -> dict[str, dict[str, Layer]]:
    """For each look, each layer by the name of its result, in the order in which they run."""
    # safetensors reads a header's metadata only from a path, and a cluster's worker has only the bytes.
    header = msgspec.json.decode(weights[8 : 8 + int.from_bytes(weights[:8], "little")])
    return msgspec.json.decode(header["__metadata__"][KEY], type=dict[str, dict[str, Layer]])
