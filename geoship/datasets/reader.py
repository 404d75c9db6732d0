"""One reader of data sets for training, scoring and fogging."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from geoship.datasets.images import image_size
from geoship.datasets.labels import Row, read_lines, read_rows, to_hulls
from geoship.datasets.layout import SPLITS, Entry, Finder, exists, read_settings, split_named, split_sources, tidy
from geoship.errors import GeoshipError
from geoship.hulls import Hulls
from geoship.models import NOT_TEXT

log = logging.getLogger("geoship")

YAML = (".yaml", ".yml")
MOST_CLASSES = 10_000


@dataclass(frozen=True, slots=True)
class Sample:
    path: Path
    width: int
    height: int
    hulls: Hulls
    """In pixels. A label is a place in the data set's `names`."""
    label_file: Path | None = None


@dataclass(frozen=True, slots=True)
class Dataset:
    names: tuple[str, ...]
    splits: dict[str, list[Sample]]
    yaml: Path | None = None
    sources: dict[str, list[Path]] = field(default_factory=dict)
    """The folders, lists and COCO files that the YAML names for each split."""


def read_dataset(path: str | Path) -> Dataset:
    """Read a data.yaml, a COCO file or a folder. Every label is checked, and no pixel is decoded."""
    given, path, finder = path, tidy(path), Finder()
    if not exists(path):
        raise GeoshipError(f"{given}: no such file or folder. Give a data.yaml or a folder of labelled images.")
    yaml = next((file for file in (path, path / "data.yaml", path / "dataset.yaml") if _is_yaml(file)), None)
    if yaml:
        settings = read_settings(yaml)
        sources, names = split_sources(yaml, settings), _stated_names(yaml, settings)
        entries = {split: _listed(yaml, split, places, finder) for split, places in sources.items()}
    elif path.is_dir() or path.suffix.lower() == ".json":
        sources, entries = {}, _inferred(path, finder)
        names = next((_names_in(file) for file in [path / "classes.txt"] if file.is_file()), [])
    else:
        raise GeoshipError(f"{given}: not a data set. Give a data.yaml, a COCO file or a folder of labelled images.")
    if not any(entries.values()):
        raise GeoshipError(f"{given}: holds no images. Check its paths; JPEG, PNG, BMP, WebP and TIFF are read.")

    labelled = {entry: _read(entry, finder) for split in entries.values() for entry in split}
    rows = [row for _, its_rows in labelled.values() for row in its_rows]
    names = names or _found_names(rows)
    # A model's card could not hold such a name.
    if odd := next(filter(NOT_TEXT.search, names), None):
        where = next((row.where for row in rows if row.label == odd), path / "classes.txt")
        raise GeoshipError(f"{where}: the class {odd[:60]!r} has a control character. Retype it, and save in UTF-8.")
    numbers = {name.casefold(): number for number, name in enumerate(names)}
    samples = {
        entry: Sample(entry.image, *size, to_hulls(its, [_number(row, numbers) for row in its]), entry.label_file)
        for entry, (size, its) in labelled.items()
    }
    splits = {split: [samples[entry] for entry in dict.fromkeys(its)] for split, its in entries.items()}
    return Dataset(tuple(names), splits, yaml, sources)


def _is_yaml(path: Path) -> bool:
    return path.suffix.lower() in YAML and path.is_file()


def _listed(yaml: Path, split: str, sources: list[Path], finder: Finder) -> list[Entry]:
    missing = [source for source in sources if not exists(source)]
    # Templates name a val and a test split whether or not the set has them.
    if missing and (split == "train" or missing != sources):
        raise GeoshipError(f"{yaml}: its {split} images, {missing[0]}, do not exist. Correct `{split}` or `path`.")
    if missing:
        log.warning("%s: %s does not exist, so there are no %s images.", yaml, missing[0], split)
        return []
    entries = [entry for source in sources for entry in finder.entries(source)]
    if entries and not any(entry.label_file for entry in entries):
        log.warning("%s: no %s image has a label file, so all count as empty.", yaml, split)
    return entries


def _inferred(path: Path, finder: Finder) -> dict[str, list[Entry]]:
    """With no YAML, splits are Pascal VOC's lists or the folders named after them. Other images are `train`."""
    if path.is_file():
        return {split_named(path.stem, path.parent.name) or "train": finder.entries(path)}
    lists = {split: path / f"ImageSets/Main/{split}.txt" for split in SPLITS}
    splits = {split: finder.entries(file) for split, file in lists.items() if file.is_file()}
    if not splits:
        for entry in finder.entries(path):
            coco = [entry.label_file.stem] if entry.label_file and entry.coco_name else []
            split = split_named(*entry.image.parts[len(path.parts) : -1], *coco)
            splits.setdefault(split or "train", []).append(entry)
    return {split: splits[split] for split in SPLITS if split in splits}


def _read(entry: Entry, finder: Finder) -> tuple[tuple[int, int], list[Row]]:
    size = image_size(entry.image)
    if entry.label_file is None:
        return size, []
    if entry.coco_name is None:
        return size, read_rows(entry.label_file, size)
    return size, finder.coco(entry.label_file).rows(entry.coco_name, size)


def _stated_names(yaml: Path, settings: dict[str, Any]) -> list[str]:
    names = settings.get("names") or []
    if isinstance(names, dict):
        by_number = {str(number).strip(): name for number, name in names.items()}
        if set(by_number) != set(map(str, range(len(names)))):
            raise GeoshipError(f"{yaml}: `names` must be numbered 0, 1, 2 and so on with no gap. Renumber them.")
        names = [by_number[str(number)] for number in range(len(names))]
    if not isinstance(names, list) or not all(type(name) in (str, int) for name in names):
        raise GeoshipError(f"{yaml}: `names` must be a list of words. Write it like `names: [ship, 'no']`.")
    return _distinct(yaml, [str(name).strip() for name in names])


def _names_in(file: Path) -> list[str]:
    return _distinct(file, list(filter(None, map(str.strip, read_lines(file)))))


def _distinct(file: Path, names: list[str]) -> list[str]:
    if len({name.casefold() for name in names}) < len(names):
        raise GeoshipError(f"{file}: two classes have the same name. Rename one.")
    return names


def _found_names(rows: Sequence[Row]) -> list[str]:
    """The names that the labels use, in alphabetical order, or stand-ins for bare numbers."""
    written = sorted({row.label for row in rows if isinstance(row.label, str)})
    named = {name.casefold(): name for name in written}
    count = 1 + max((row.label for row in rows if isinstance(row.label, int) and row.label < MOST_CLASSES), default=0)
    stand_ins = [f"class {number}" for number in range(count)] if count > 1 else ["ship"]
    return [named[key] for key in sorted(named)] or stand_ins


def _number(row: Row, numbers: dict[str, int]) -> int:
    number = row.label if isinstance(row.label, int) else numbers.get(row.label.casefold(), len(numbers))
    if number >= len(numbers):
        raise GeoshipError(
            f"{row.where}: the class {row.label!r} is not one of the data set's {len(numbers)} `names`. "
            "Add it there or correct the label."
        )
    return number
