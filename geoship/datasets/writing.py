"""Write a folder whole or not at all, and YOLO data sets into it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import yaml

from geoship.errors import GeoshipError
from geoship.hulls import Hulls


def check_folder(folder: Path, inputs: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse an output folder whose writing could cost the user anything."""
    if folder.exists() and not folder.is_dir():
        raise GeoshipError(f"{folder}: it is a file. Give a folder as the output.")
    real = folder.resolve()
    for path in {path if path.is_dir() else path.parent for path in inputs}:
        if path.resolve().is_relative_to(real):
            raise GeoshipError(f"{folder}: it holds the input, which is never changed. Choose another output folder.")
    if not overwrite and any(folder.glob("[!.]*")):
        raise GeoshipError(f"{folder}: it is not empty. Add --overwrite, or choose another output folder.")


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A hidden draft. When all is well, what it holds replaces the files and folders of those names in `folder`."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        scratch = TemporaryDirectory(prefix=".geoship-", dir=folder)
    except OSError as error:
        raise GeoshipError(f"{folder}: it cannot be written ({error.strerror}). Choose another output.") from error
    try:
        with scratch:
            draft, replaced = Path(scratch.name, "new"), Path(scratch.name, "old")
            draft.mkdir()
            replaced.mkdir()
            yield draft
            for item in list(draft.iterdir()):
                if (folder / item.name).is_dir():
                    (folder / item.name).rename(replaced / item.name)
                item.replace(folder / item.name)
    finally:
        for path in made:
            if not any(path.iterdir()):
                path.rmdir()


def yolo_paths(root: Path, split: str, name: str) -> tuple[Path, Path]:
    """Where an image of this name and its labels go. The folders are made."""
    image, labels = root / "images" / split / name, (root / "labels" / split / name).with_suffix(".txt")
    for path in (image, labels):
        path.parent.mkdir(parents=True, exist_ok=True)
    return image, labels


def write_labels(path: Path, hulls: Hulls, width: float, height: float) -> None:
    """Upright rows for upright hulls and oriented rows for the rest, with corners kept inside the image."""
    boxes = np.column_stack([hulls.x, hulls.y, hulls.length, hulls.beam]) / [width, height, width, height]
    corners = (hulls.corners() / [width, height]).clip(0, 1).reshape(-1, 8)
    rows = (corners[index] if oriented else boxes[index] for index, oriented in enumerate(hulls.oriented))
    lines = (" ".join([str(label), *map("{:.6f}".format, row)]) for label, row in zip(hulls.label, rows, strict=True))
    path.write_text("".join(f"{line}\n" for line in lines))


def write_yolo_settings(root: Path, splits: Iterable[str], names: Sequence[str]) -> None:
    write_yaml(root / "data.yaml", {split: f"images/{split}" for split in splits} | {"names": dict(enumerate(names))})


def write_yaml(path: Path, settings: dict[str, Any]) -> None:
    path.write_text(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), "utf-8")
