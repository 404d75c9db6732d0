"""Model folders: a card and one weights file. Neither can hold code."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from geoship.cards import Card
from geoship.errors import GeoshipError

CARD, WEIGHTS = "card.yaml", "weights.safetensors"
DEFAULT = "general"

_PACKAGE = Path(__file__).parent
BUNDLED = _PACKAGE.parent / "models" if (_PACKAGE.parent / "pyproject.toml").exists() else _PACKAGE / "bundled"

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Model:
    """A whole model in memory, so that it can be sent to a worker that cannot see its folder."""

    card: Card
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


def load_model(model: str | Path = DEFAULT) -> Model:
    folder = model_folder(model)
    return Model(read_yaml(folder / CARD, Card), (folder / WEIGHTS).read_bytes())


def read_yaml(path: Path, kind: type[T]) -> T:
    """A card or a recipe, checked against its type."""
    try:
        return msgspec.yaml.decode(path.read_bytes(), type=kind, strict=False)
    except OSError as error:
        raise GeoshipError(f"{path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise GeoshipError(f"{path}: not a valid {kind.__name__.lower()}: {cause}. Correct that entry.") from error
