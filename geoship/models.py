"""Model folders: a card and one weights file. Neither can hold code."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import yaml

from geoship.cards import Card
from geoship.errors import GeoshipError
from geoship.heads import BOX_CHANNELS, slots
from geoship.layers import FIRST, SECOND, output_shapes, read_layers
from geoship.looks import COLUMNS, ROWS

CARD, WEIGHTS = "card.yaml", "weights.safetensors"
DEFAULT = "general"

_PACKAGE = Path(__file__).parent
BUNDLED = _PACKAGE.parent / "models" if (_PACKAGE.parent / "pyproject.toml").exists() else _PACKAGE / "bundled"

LARGEST_YAML = 1_000_000
"""In values and their characters, with every alias written out."""
NOT_TEXT = re.compile("[\0-\x08\v\f\x0e-\x1f\x7f-\x9f\ud800-\udfff]")
"""Control characters, and halves of characters."""
_TENSOR_TYPES = {"F16": "<f2", "F32": "<f4", "I64": "<i8"}


@dataclass(frozen=True)
class Model:
    """A whole model in memory, so that it can be sent to a worker that cannot see its folder."""

    card: Card = field(hash=False)
    weights: bytes = field(repr=False)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.weights).hexdigest()


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob(f"*/{WEIGHTS}"))


def model_folder(model: str | Path) -> Path:
    """A bundled model by its name, or any other by its folder."""
    folder = BUNDLED / model if model in bundled_names() else Path(model)
    if not os.path.isfile(folder / WEIGHTS):  # noqa: PTH113 - this one takes a name of any length
        names = ", ".join(bundled_names())
        raise GeoshipError(f"{model}: no such model. Name one of {names}, or a folder that `geoship train` wrote.")
    return folder


def load_model(name: str | Path = DEFAULT) -> Model:
    folder = model_folder(name)
    model = Model(read_yaml(folder / CARD, Card), (folder / WEIGHTS).read_bytes())
    design = model.card.architecture
    channels, side = BOX_CHANNELS[design.head] + len(model.card.classes), design.coarsest_stride
    inputs = {FIRST: (3, side, 2 * side), SECOND: (3, ROWS, COLUMNS)}
    try:
        tensors = _tensor_shapes(model.weights)
        looks = read_layers(model.weights)
        outputs = {look: output_shapes(listed, tensors, inputs[look]) for look, listed in looks.items()}
    except (safetensors.SafetensorError, ValueError, KeyError) as error:
        cause = f"no {error}" if isinstance(error, KeyError) else str(error)
        raise GeoshipError(
            f"{folder / WEIGHTS}: damaged, or not for this card ({cause[:200]}). Copy both again from their run."
        ) from error
    wanted = {FIRST: [(slots(design) * channels, side // stride, 2 * side // stride) for stride in design.strides]}
    if design.second_look:
        wanted[SECOND] = [(channels, 1, 1)]
    if outputs != wanted or not (design.anchors or model.card.oriented):
        raise GeoshipError(f"{folder / CARD}: its classes or network do not fit the weights. Restore the run's card.")
    return model


def _tensor_shapes(weights: bytes) -> dict[str, tuple[int, ...]]:
    """A network with one NaN in it finds no ships and gives no sign, so the values are checked too."""
    shapes = {}
    for name, tensor in safetensors.deserialize(weights):
        if tensor["dtype"] not in _TENSOR_TYPES:
            raise ValueError(f"{name!r} is of type {tensor['dtype']}")
        values = np.frombuffer(tensor["data"], _TENSOR_TYPES[tensor["dtype"]]).astype(np.float32)
        if not (np.abs(values) < 1e15).all() or (name.endswith("running_var") and (values < 0).any()):
            raise ValueError(f"{name!r} has impossible values")
        shapes[name] = tuple(tensor["shape"])
    return shapes


def read_yaml[T](path: Path, kind: type[T]) -> T:
    """A card or a recipe, checked against its type."""
    try:
        return msgspec.convert(load_yaml(path), kind, strict=False)
    except msgspec.ValidationError as error:
        cause = " ".join(str(error).split())
        raise GeoshipError(f"{path}: not a valid {kind.__name__.lower()}: {cause}. Correct that entry.") from error


def load_yaml(path: Path) -> Any:
    """Plain values, from a file that anyone may have written."""
    try:
        with path.open("rb") as stream:
            return yaml.load(stream, _Loader)
    except OSError as error:
        raise GeoshipError(f"{path}: {error.strerror}. Check the path.") from error
    except Exception as error:  # PyYAML lets out whatever a value's constructor raises.
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else path
        cause = " ".join(str(getattr(error, "problem", error)).split())
        raise GeoshipError(f"{where}: not valid YAML ({cause[:200]}). Correct it, and save it in UTF-8.") from error


class _Loader(yaml.SafeLoader):
    """Not the C loader, which deep nesting crashes."""

    def construct_document(self, node: yaml.Node) -> Any:
        # A few lines of aliases can stand for billions of values.
        nodes, size = [node], 0
        for each in nodes:
            if isinstance(each, yaml.CollectionNode):
                nodes += chain(*each.value) if isinstance(each, yaml.MappingNode) else each.value
            elif NOT_TEXT.search(each.value):
                raise yaml.MarkedYAMLError(None, None, "a control character; write paths with /", each.start_mark)
            if (size := size + len(each.value)) > LARGEST_YAML:
                raise yaml.YAMLError(f"it expands to over {LARGEST_YAML:,} characters")
        return super().construct_document(node)
