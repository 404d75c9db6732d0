"""The LMSD-Net paper's data set, VRS-SD v2, rebuilt from the ship images of MASATI v2."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from geoship.datasets import Sample, read_dataset
from geoship.datasets.sizes import SIZE_BINS, relative_areas, size_bins, visible_boxes
from geoship.datasets.writing import check_folder, staged, write_labels, write_yolo_settings, yolo_paths
from geoship.errors import GeoshipError
from geoship.fogging.arrays import Weather
from geoship.fogging.sets import SHARE, write_images

log = logging.getLogger("geoship")

PAPER_IMAGES = 2368
PAPER_SHIPS = (2284, 943, 381, 335, 111)
SCALES = ("tiny", "small", "small", "small", "medium")


def build_vrs(source: Path, output: Path, *, seed: int = 0, share: float = SHARE, overwrite: bool = False) -> str:
    """Write the set in YOLO layout, and return its Table 3 beside the paper's."""
    weather = Weather(seed)
    given = {split: [each for each in its if len(each.hulls)] for split, its in read_dataset(source).splits.items()}
    given = {split: its for split, its in given.items() if its}
    samples = list({sample.path: sample for its in given.values() for sample in its}.values())
    if not samples:
        raise GeoshipError(f"{source}: no image has a ship. Give MASATI v2's folder, with `ship` and `ship_labels`.")
    check_folder(output, [source, *(sample.path for sample in samples)], overwrite=overwrite)
    names = _unique_names(source, samples)
    splits = given if len(given) > 1 else _split(samples, names, weather)
    with staged(output) as draft:
        for split, its in splits.items():
            for sample in its:
                ships = replace(sample.hulls, label=np.zeros(len(sample.hulls), int))
                write_labels(yolo_paths(draft, split, names[sample.path])[1], ships, sample.width, sample.height)
        write_yolo_settings(draft, splits, ["ship"])
        placed = {split: {f"images/{split}/{names[each.path]}": each for each in its} for split, its in splits.items()}
        summary = write_images(placed, draft, weather, share)
    log.info("%s: %s.", output / "data.yaml", summary)
    return _table(samples)


def _unique_names(source: Path, samples: Sequence[Sample]) -> dict[Path, str]:
    """An image keeps its name, or gains its folder's where two would share a label file."""
    stems = Counter(sample.path.stem for sample in samples)
    paths = [sample.path for sample in samples]
    names = {path: path.name if stems[path.stem] == 1 else f"{path.parent.name}_{path.name}" for path in paths}
    name, count = Counter(Path(name).stem for name in names.values()).most_common(1)[0]
    if count > 1:
        raise GeoshipError(f"{source}: it holds {name} {count} times. Give one copy of MASATI v2.")
    return names


def _split(samples: Sequence[Sample], names: dict[Path, str], weather: Weather) -> dict[str, list[Sample]]:
    shuffled = sorted(samples, key=lambda sample: weather.lot("split", names[sample.path]))
    tenth = round(len(samples) / 10)
    splits = {"train": shuffled[2 * tenth :], "val": shuffled[:tenth], "test": shuffled[tenth : 2 * tenth]}
    return {split: its for split, its in splits.items() if its}


def _table(samples: Sequence[Sample]) -> str:
    counts = np.zeros(len(SIZE_BINS), int)
    for sample in samples:
        size = np.array([sample.width, sample.height])
        np.add.at(counts, size_bins(relative_areas(visible_boxes(sample.hulls, size), size)), 1)
    rows = [
        ("scale", "share of the image", "this set", "the paper"),
        *zip(SCALES, SIZE_BINS, counts, PAPER_SHIPS, strict=True),
        ("ships", "", counts.sum(), sum(PAPER_SHIPS)),
        ("images", "", len(samples), PAPER_IMAGES),
    ]
    return "\n".join("{:<8}{:<20}{:>9}{:>11}".format(*row) for row in rows)
