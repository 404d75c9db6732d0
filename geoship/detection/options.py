"""What a run is asked to do."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from geoship.errors import GeoshipError
from geoship.models import DEFAULT, Model
from geoship.scene import Scene

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `geoship detect`, which are also the keywords of `geoship.detect`."""

    model: str | Path = DEFAULT
    """A bundled model's name, or a model's folder."""
    min_score: float | None = None
    """By default, the one in the model's card."""
    aoi: str | Path | None = None
    """A vector file of the polygons to search."""
    bands: Sequence[int] | None = None
    """Red, green and blue, counted from 1."""
    gsd: float | None = None
    """The pixel size in metres, for scenes with no georeferencing."""
    time: datetime | None = None
    """When scenes that do not say so were taken."""
    device: str = "auto"
    workers: int | None = None
    """Threads on this machine. By default, one for each core."""
    client: Client | str | None = None
    """A dask.distributed client, or a scheduler's address."""
    ais: Sequence[str | Path] = ()
    report: str | Path | None = None
    thorough: bool = False
    overwrite: bool = False
    progress: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.ais, str | Path):
            object.__setattr__(self, "ais", [self.ais])
        if not isinstance(self.time, datetime | None):
            raise GeoshipError(f"time={self.time!r}: not a datetime. Give one, as from `datetime.fromisoformat`.")
        if not isinstance(self.aoi, str | PathLike | None):
            raise GeoshipError(f"aoi: a {type(self.aoi).__name__} is not a path. Save it as a file, and give its path.")
        if self.min_score is not None and not 0 < self.min_score <= 1:
            raise GeoshipError(f"--min-score {self.min_score}: not a score. Give a number above 0 and at most 1.")
        if self.device not in ("auto", "cpu", "cuda"):
            raise GeoshipError(f"--device {self.device}: no such device. Choose auto, cpu or cuda.")
        if self.workers is not None and self.workers < 1:
            raise GeoshipError(f"--workers {self.workers}: too few. Give 1 or more.")
        if self.workers and self.client is not None:
            raise GeoshipError("--workers: a cluster's workers are set when they start. Leave it out with --scheduler.")

    def threshold(self, model: Model) -> float:
        return float(self.min_score or model.card.min_score)

    def settings(self, model: Model, scene: Scene) -> str:
        """JSON of all that changes a scene's ships. Files count by their contents, not by their paths."""
        card = model.card
        return json.dumps(
            {
                "model": model.sha256,
                "card": _digest(repr((card.classes, card.longest_px, card.chip_scale, card.architecture)).encode()),
                "min_score": self.threshold(model),
                "aoi": None if scene.area is None else _digest(scene.area.normalize().wkb),
                "bands": [int(band) for band in self.bands] if self.bands else None,
                "gsd": float(self.gsd) if self.gsd else None,
                "thorough": bool(self.thorough),
            }
        )


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
