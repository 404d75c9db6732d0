"""Where a data set keeps its splits, its images and their label files."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

from geoship.datasets.images import PICTURES, RASTERS
from geoship.datasets.labels import CocoFile, read_lines
from geoship.errors import GeoshipError
from geoship.models import load_yaml

SPLITS = ("train", "val", "test")
_SPLIT_NAME = re.compile(r"(?:.*[_-])?(train(?:ing)?|val(?:id|idation)?|test(?:ing)?)\d*", re.IGNORECASE)
_IMAGE_FOLDERS = ("images", "jpegimages")
_LABEL_FOLDERS = ("labels", "labelTxt", "Annotations", "annotations")
# Unlike those of `Path`, these take text that is too long for a name.
exists, _is_file = os.path.exists, os.path.isfile


@dataclass(frozen=True, slots=True)
class Entry:
    """An image, and where its labels are: in a file of its own, under a name in a COCO file, or nowhere."""

    image: Path
    label_file: Path | None = None
    coco_name: str | None = None


def read_settings(path: Path) -> dict[str, Any]:
    """A data.yaml, with its keys in lower case."""
    settings = load_yaml(path)
    items = settings.items() if isinstance(settings, dict) else ()
    settings = {re.sub("^valid(ation)?$", "val", str(key).strip().lower()): value for key, value in items}
    if not any(settings.get(split) for split in SPLITS):
        raise GeoshipError(f"{path}: names no images. Add lines such as `train: images/train` and `val: images/val`.")
    return settings


def split_sources(path: Path, settings: dict[str, Any]) -> dict[str, list[Path]]:
    """The folders, lists and COCO files that a data.yaml names for each split. They may not exist."""

    def locate(name: object) -> Path:
        written = _typed_path(name)
        root = path.parent / _typed_path(settings.get("path") or ".")
        # `path` is often that of the machine where the set was made, and Roboflow writes a `../` that it does not mean.
        places = [root / written, path.parent / written, path.parent / str(written).removeprefix(f"..{os.sep}")]
        trusted = exists(root) and root != path.parent
        return tidy(places[0] if trusted else next(filter(exists, places), places[0]))

    named = {split: settings[split] for split in SPLITS if settings.get(split)}
    return {split: list(map(locate, names if isinstance(names, list) else [names])) for split, names in named.items()}


def split_named(*names: str) -> str | None:
    """The split that the first telling one of some folder or file names stands for."""
    found = next(filter(None, map(_SPLIT_NAME.fullmatch, names)), None)
    return found and next(split for split in SPLITS if found[1].lower().startswith(split))


def walk(folder: Path, above: frozenset[int] = frozenset()) -> Iterator[Path]:
    """Every file that is not hidden, in order, through links that do not lead back up."""
    above |= {folder.stat().st_ino}
    for item in sorted(os.scandir(folder), key=lambda item: item.name):
        if item.name.startswith(".") or item.name == "__MACOSX":
            continue
        if not item.is_dir():
            yield folder / item.name
        elif not (item.is_symlink() and item.stat().st_ino in above):
            yield from walk(folder / item.name, above)


def tidy(path: str | Path) -> Path:
    """Absolute and with no `..`, but with links left as they are, since labels lie beside the link."""
    return Path(os.path.normpath(Path(path).absolute()))


class Finder:
    """Finds the entries of one data set, listing each folder and parsing each COCO file once."""

    def __init__(self) -> None:
        self.coco = cache(CocoFile)
        self._files = cache(_files)
        self._labels_for = cache(self._labels_for_folder)

    def entries(self, source: Path) -> list[Entry]:
        """Of a folder of images, a text file that lists images, or a COCO file."""
        if source.is_dir():
            images = [path for path in walk(source) if path.suffix.lower() in PICTURES | RASTERS]
        elif source.suffix.lower() == ".json":
            return [Entry(self._coco_image(source, name), source, name) for name in sorted(self.coco(source).images)]
        else:
            lines = enumerate(map(str.strip, read_lines(source)), 1)
            images = [self._listed_image(source, number, line) for number, line in lines if line]
        return [Entry(image, *self._labels_for(image.parent).get(image.stem, ())) for image in images]

    def _labels_for_folder(self, folder: Path) -> dict[str, Any]:
        """An entry's label file and COCO name, by the image's stem. Later places win over earlier ones."""
        labels: dict[str, Any] = {}
        for file in self._coco_files(folder):
            labels |= {PureWindowsPath(name).stem: (file, name) for name in self.coco(file).images}
        for place in (folder, folder.parent / f"{folder.name}_labels", *reversed(_twins(folder))):
            for suffix in (".xml", ".txt"):
                labels |= {file.stem: (file,) for file in self._files(place) if file.suffix.lower() == suffix}
        return labels

    def _coco_files(self, folder: Path) -> list[Path]:
        """Those inside the folder of images or beside it, and those named after it under `annotations`."""
        split = split_named(folder.name, folder.parent.name)
        near = [*self._files(folder.parent), *self._files(folder)]
        apart = [file for up in folder.parents[:2] for file in self._files(up / "annotations")]
        return [
            file
            for file in [*apart, *near]
            if file.suffix.lower() == ".json"
            and (split is None or split_named(file.stem) in (split, None))
            and not file.name.startswith(("captions", "person_keypoints"))
            and b'"annotations"' in file.read_bytes()
        ]

    def _coco_image(self, source: Path, name: str) -> Path:
        written = _typed_path(name)
        # An absolute name is that of the machine where the set was made.
        tails = [written.name] if PureWindowsPath(name).root else [str(written), written.name]
        split = source.stem.removeprefix("instances_")
        for root in source.parents[:2]:
            for folder in ("", split, f"images/{split}", "images"):
                for tail in tails:
                    if _is_file(root / folder / tail):
                        return tidy(root / folder / tail)
        raise GeoshipError(f"{source}: cannot find its image {name}. Put the images beside it or in images/{split}.")

    def _listed_image(self, source: Path, number: int, line: str) -> Path:
        """A path from the list's folder, or a stem from Pascal VOC's ImageSets/Main."""
        voc = (source.parent / f"../../JPEGImages/{line}{suffix}" for suffix in sorted(PICTURES | RASTERS))
        for image in (source.parent / _typed_path(line), *voc):
            if _is_file(image):
                return tidy(image)
        raise GeoshipError(f"{source}, line {number}: there is no image {line[:200]!r}. Correct or remove the line.")


def _twins(folder: Path) -> list[Path]:
    """The folders that would hold the labels, where a path has an `images` in it."""
    parts = folder.parts
    places = [index for index, part in enumerate(parts) if part.lower() in _IMAGE_FOLDERS]
    return [Path(*parts[:index], name, *parts[index + 1 :]) for index in places[-1:] for name in _LABEL_FOLDERS]


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.*"))


def _typed_path(name: object) -> Path:
    path = Path(str(name).strip().replace("\\", "/"))
    return path.expanduser() if path.parts[:1] == ("~",) else path
