"""Model folders: a card and one weights file. Neither can hold code."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec
import safetensors

from geoship.cards import Card
from geoship.errors import GeoshipError
from geoship.heads import BOX_CHANNELS, slots
from geoship.layers import SECOND, read_layers

CARD, WEIGHTS = "card.yaml", "weights.safetensors"
DEFAULT = "general"

_PACKAGE = Path(__file__).parent
BUNDLED = _PACKAGE.parent / "models" if (_PACKAGE.parent / "pyproject.toml").exists() else _PACKAGE / "bundled"

T = TypeVar("T")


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
    if not (folder / WEIGHTS).is_file():
        names = ", ".join(bundled_names())
        raise GeoshipError(f"{model}: no such model. Name one of {names}, or a folder that `geoship train` wrote.")
    return folder


def load_model(name: str | Path = DEFAULT) -> Model:
    folder = model_folder(name)
    model = Model(read_yaml(folder / CARD, Card), (folder / WEIGHTS).read_bytes())
    design = model.card.architecture
    channels = slots(design) * (BOX_CHANNELS[design.head] + len(model.card.classes))
    try:
        tensors = dict(safetensors.deserialize(model.weights))
        looks = read_layers(model.weights)
    except (safetensors.SafetensorError, msgspec.DecodeError, KeyError) as error:
        raise GeoshipError(f"{folder / WEIGHTS}: damaged, or not geoship's. Copy it again from its run.") from error
    outputs = [tensor["shape"] for name, tensor in tensors.items() if re.fullmatch(r"outputs\.\d\.bias", name)]
    fitting = outputs == [[channels]] * len(design.strides) and (SECOND in looks) == bool(design.second_look)
    if not fitting or not (design.anchors or model.card.oriented):
        raise GeoshipError(f"{folder / CARD}: its classes or network do not fit the weights. Restore the run's card.")
    return model


def read_yaml(path: Path, kind: type[T]) -> T:
    """A card or a recipe, checked against its type."""
    try:
        return msgspec.yaml.decode(path.read_bytes(), type=kind, strict=False)
    except OSError as error:
        raise GeoshipError(f"{path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise GeoshipError(f"{path}: not a valid {kind.__name__.lower()}: {cause}. Correct that entry.") from error
