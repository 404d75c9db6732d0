"""Run a model on one split of a data set, and score it."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from geoship.backends import detect_image, load_detector
from geoship.datasets import Sample, read_dataset, read_image
from geoship.datasets.images import MOST_PIXELS
from geoship.datasets.threads import in_threads
from geoship.datasets.writing import staged
from geoship.detection.devices import find_gpus
from geoship.errors import GeoshipError
from geoship.evaluation.chips import Boxes, ChipScores, score_chips
from geoship.hulls import Hulls
from geoship.models import DEFAULT, load_model
lazy from geoship.evaluation.plots import write_plots

log = logging.getLogger("geoship")

LOWEST_SCORE = 0.001


def evaluate_model(
    data: Path,
    model: str | Path = DEFAULT,
    *,
    split: str = "val",
    device: str = "auto",
    predictions: Path | None = None,
    plots: Path | None = None,
) -> ChipScores:
    loaded, dataset = load_model(model), read_dataset(data)
    samples = dataset.splits.get(split, [])
    if not samples:
        other = next(name for name, its in dataset.splits.items() if its)
        raise GeoshipError(f"{data}: it has no {split} images. Add some, or use --split {other}.")
    _check_samples(samples, predictions)
    names, numbers = _shared_classes(data, dataset.names, loaded.card.classes)
    if len(names) < len(dataset.names):
        samples = [replace(each, hulls=replace(each.hulls, label=each.hulls.label * 0)) for each in samples]

    with ExitStack() as outputs:
        # Opened first, so that a place that cannot be written is known before the long work.
        results = predictions and outputs.enter_context(staged(predictions.parent)) / predictions.name
        pictures = plots and outputs.enter_context(staged(plots))
        detector = load_detector(loaded, next(iter(find_gpus(device)), "cpu"))

        def predict(sample: Sample) -> Hulls:
            hulls = detect_image(detector, read_image(sample.path), LOWEST_SCORE)
            return replace(hulls, label=numbers[hulls.label])[numbers[hulls.label] >= 0]

        found = in_threads(predict, samples, "detecting")
        scores = score_chips(samples, found, names)
        if results:
            results.write_bytes(_coco_results(samples, Boxes.of(samples, found)))
        if pictures:
            write_plots(pictures, samples, found, names, scores)
    return scores


def _check_samples(samples: Sequence[Sample], predictions: Path | None) -> None:
    for sample in samples:
        if sample.width * sample.height > MOST_PIXELS:
            raise GeoshipError(
                f"{sample.path}: over {MOST_PIXELS // 10**6} million pixels is a scene, not a chip. "
                "Use `geoship detect`, then `geoship evaluate ships.gpkg --truth FILE`."
            )
    if predictions:
        if predictions.suffix.lower() != ".json" or predictions.is_dir():
            raise GeoshipError(f"{predictions}: predictions are one JSON file. End the name in .json.")
        if predictions.resolve() in {each.label_file.resolve() for each in samples if each.label_file}:
            raise GeoshipError(f"{predictions}: it holds the labels. Choose another name for the predictions.")
        stem, count = Counter(sample.path.stem for sample in samples).most_common(1)[0]
        if count > 1:
            raise GeoshipError(f"{predictions}: {count} images would share the id {stem}. Give each its own name.")


def _shared_classes(data: Path, labelled: Sequence[str], known: Sequence[str]) -> tuple[Sequence[str], np.ndarray]:
    """The classes to score, and which of them each of the model's is, or -1."""
    places = {name.casefold(): place for place, name in enumerate(labelled)}
    numbers = np.array([places.get(name.casefold(), -1) for name in known])
    if (numbers >= 0).any():
        return labelled, numbers
    if len(known) > 1 and len(labelled) > 1:
        raise GeoshipError(f"{data}: it has none of the model's classes. Use these `names`: {', '.join(known)}.")
    if len(known) + len(labelled) > 2:
        log.warning("%s: it and the model share no class, so all classes are scored as one.", data)
    return labelled if len(labelled) == 1 else known, np.zeros(len(known), int)


def _coco_results(samples: Sequence[Sample], found: Boxes) -> bytes:
    """Nothing is rounded, so that another scorer gets the same figures."""
    stems = np.array([sample.path.stem for sample in samples], object)[found.image]
    rows = zip(*(column.tolist() for column in (stems, found.label, found.box, found.score)), strict=True)
    return msgspec.json.encode(
        [dict(zip(("image_id", "category_id", "bbox", "score"), row, strict=True)) for row in rows]
    )
