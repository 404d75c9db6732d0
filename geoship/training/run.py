"""A run's folder: at any moment a model for `detect`, and a checkpoint to go on from."""

import os
from pathlib import Path
from typing import Literal

import msgspec
import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor
lazy from matplotlib.figure import Figure

from geoship.cards import Card
from geoship.errors import GeoshipError
from geoship.models import CARD, WEIGHTS
from geoship.training.recipe import Recipe

CHECKPOINT, RECIPE, CURVES, LAST = "checkpoint.safetensors", "recipe.yaml", "curves.png", "last"


class Check(msgspec.Struct):
    """One validation, with the mean losses since the one before."""

    epoch: float
    finding_loss: float
    placing_loss: float
    ap50: float | None = None
    ap50_95: float | None = None
    f1: float | None = None

    @property
    def merit(self) -> float:
        return (self.ap50 or 0) + (self.ap50_95 or 0)


class Progress(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    recipe: Recipe
    minutes: float | None = None
    """The budget, if it is one of time rather than the recipe's epochs."""
    images: int
    step: int = 0
    seconds: float = 0.0
    loading_seconds: float = 0.0
    checks: list[Check] = []

    @property
    def epoch(self) -> float:
        return self.step * self.recipe.batch / self.images

    @property
    def done(self) -> float:
        return min(self.seconds / 60 / self.minutes if self.minutes else self.epoch / self.recipe.epochs, 1)


def save_checkpoint(run: Path, progress: Progress, state: dict[str, Tensor]) -> None:
    _replace(run / CHECKPOINT, safetensors.torch.save(state, {"progress": msgspec.json.encode(progress).decode()}))
    _replace(run / RECIPE, msgspec.yaml.encode(progress.recipe))


def load_checkpoint(run: Path) -> tuple[Progress, dict[str, Tensor]]:
    try:
        with safe_open(run / CHECKPOINT, "pt") as file:
            progress = msgspec.json.decode((file.metadata() or {}).get("progress", ""), type=Progress)
        return progress, safetensors.torch.load_file(run / CHECKPOINT)
    except (OSError, SafetensorError, msgspec.DecodeError) as error:
        raise GeoshipError(f"{run}: no checkpoint to go on from. Leave out --resume, and name a new folder.") from error


def save_model(folder: Path, card: Card, weights: bytes) -> None:
    _replace(folder / CARD, msgspec.yaml.encode(card))
    _replace(folder / WEIGHTS, weights)


def draw_curves(run: Path, checks: list[Check]) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    panels = {"Training loss": ("finding_loss", "placing_loss"), "Validation": ("ap50", "ap50_95", "f1")}
    for axes, (title, names) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name in names:
            axes.plot([check.epoch for check in checks], [getattr(check, name) for check in checks], ".-", label=name)
        axes.set(title=title, xlabel="epoch", ylim=(0, None))
        axes.grid(alpha=0.3)
        axes.legend()
    figure.savefig(run / CURVES)


def _replace(path: Path, content: bytes) -> None:
    """A kill leaves the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)
