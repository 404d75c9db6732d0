"""Find a data set's images and their labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from geoship.datasets.images import SUFFIXES, image_size
from geoship.hulls import Hulls


@dataclass(frozen=True, slots=True)
class Sample:
    path: Path
    width: int
    height: int
    hulls: Hulls


@dataclass(frozen=True, slots=True)
class Dataset:
    names: tuple[str, ...]
    splits: dict[str, list[Sample]]


def read_dataset(path: str | Path) -> Dataset:
    path = Path(path)
    spec = yaml.safe_load(path.read_bytes())
    splits = {}
    for split in ("train", "val", "test"):
        if spec.get(split):
            images = sorted((path.parent / spec[split]).glob("*"))
            splits[split] = [_sample(image) for image in images if image.suffix.lower() in SUFFIXES]
    return Dataset(tuple(spec["names"].values()), splits)


def _sample(path: Path) -> Sample:
    width, height = image_size(path)
    label = Path("/labels/".join(str(path).rsplit("/images/", 1))).with_suffix(".txt")
    rows = [line.split() for line in label.read_text().splitlines()] if label.exists() else []
    upright = np.array([row for row in rows if len(row) == 5], float).reshape(-1, 5)
    oriented = np.array([row for row in rows if len(row) == 9], float).reshape(-1, 9)
    boxes = Hulls.of(upright[:, [1, 2, 3, 4, 0]] * [width, height, width, height, np.nan], label=upright[:, 0])
    hulls = Hulls.from_outlines(oriented[:, 1:] * ([width, height] * 4), label=oriented[:, 0])
    return Sample(path, width, height, Hulls.join([boxes, hulls]))
