"""COCO's scores for chips. Hulls are compared by their upright envelopes, cut to the image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster, mask
from numpy.typing import NDArray

from geoship.datasets import Sample
from geoship.datasets.sizes import SIZE_BINS, relative_areas, size_bins, visible_boxes
from geoship.evaluation.matching import UNMATCHED, Indices, pair_off, rates
from geoship.hulls import Floats, Hulls

MATCH_IOU = 0.5


@dataclass(frozen=True, slots=True)
class Scores:
    """Of one class, one size or everything. What cannot be known, such as recall with no labels, is NaN."""

    labels: int
    precision: float
    recall: float
    f1: float
    ap50: float
    ap50_95: float


@dataclass(frozen=True, slots=True)
class ChipScores(Scores):
    images: int
    best_score: float
    """The threshold of the best F1, at which every precision, recall and F1 here is taken."""
    by_class: dict[str, Scores]
    by_size: dict[str, Scores]


@dataclass(frozen=True, slots=True, eq=False)
class Boxes:
    """The boxes of a whole split, in the order of its images."""

    image: Indices
    box: Floats
    """(x, y, width, height)."""
    area: Floats
    """As a share of the image."""
    score: Floats
    label: NDArray[np.integer]

    @classmethod
    def of(cls, samples: Sequence[Sample], hulls: Sequence[Hulls]) -> Self:
        image = np.repeat(np.arange(len(samples)), [len(each) for each in hulls])
        sizes = np.array([(sample.width, sample.height) for sample in samples]).reshape(-1, 2)[image]
        joined = Hulls.join(hulls)
        box = visible_boxes(joined, sizes)
        return cls(image, box, relative_areas(box, sizes), joined.score, joined.label)


def score_chips(samples: Sequence[Sample], predictions: Sequence[Hulls], names: Sequence[str]) -> ChipScores:
    """Score every prediction, with no cap. A hull's `label` is its place in `names`. No file is opened."""
    truth, found = Boxes.of(samples, [sample.hulls for sample in samples]), Boxes.of(samples, predictions)
    partners = match_boxes(truth, found)
    hit = partners != UNMATCHED
    thresholds, _, _, f1 = sweep(found.score, hit, len(truth.label))
    best_score = float(thresholds[f1.argmax()]) if len(f1) else 1.0
    kept = found.score >= best_score
    curves = _coco_precision(truth, found, len(samples), len(names))

    def scores(
        labels: NDArray[np.bool_], detections: NDArray[np.bool_], curves: Floats
    ) -> tuple[int, float, float, float, float, float]:
        count, hits = int(labels.sum()), int((detections & kept & hit).sum())
        return count, *rates(hits, (detections & kept & ~hit).sum(), count - hits), _mean(curves[0]), _mean(curves)

    # As in COCO, a detection that found a ship is of that ship's size.
    true_bin, found_bin = size_bins(truth.area), size_bins(found.area)
    found_bin[hit] = true_bin[partners[hit]]
    return ChipScores(
        *scores(np.ones(len(true_bin), bool), kept, curves[..., 0]),
        len(samples),
        best_score,
        {n: Scores(*scores(truth.label == i, found.label == i, curves[:, :, i, 0])) for i, n in enumerate(names)},
        {n: Scores(*scores(true_bin == i, found_bin == i, curves[..., i + 1])) for i, n in enumerate(SIZE_BINS)},
    )


def match_boxes(truth: Boxes, found: Boxes, *, any_class: bool = False) -> Indices:
    """For each found box, the true one that it matches at IoU 0.5."""
    partners = np.full(len(found.score), UNMATCHED)
    for image in np.intersect1d(truth.image, found.image):
        true, seen = (slice(*np.searchsorted(boxes.image, [image, image + 1])) for boxes in (truth, found))
        iou = np.asarray(mask.iou(found.box[seen], truth.box[true], [0] * (true.stop - true.start)))
        pairs = np.nonzero((iou >= MATCH_IOU) & (any_class | (found.label[seen, None] == truth.label[true])))
        partners[seen] = pair_off(found.score[seen], pairs[0], pairs[1] + true.start, -iou[pairs])
    return partners


def sweep(scores: Floats, hit: NDArray[np.bool_], labels: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Each distinct score, falling, with the precision, recall and F1 of the detections that reach it."""
    thresholds, rank = np.unique(-scores, return_inverse=True)
    kept, hits = np.bincount(rank).cumsum(), np.bincount(rank, hit).cumsum()
    return -thresholds, hits / kept, hits / max(labels, 1), 2 * hits / (kept + labels)


def _coco_precision(truth: Boxes, found: Boxes, images: int, classes: int) -> Floats:
    """IoU thresholds x recalls x classes x (all sizes, then each bin), with -1 where there is no label."""

    def coco(boxes: Boxes) -> COCO:
        keys = ("id", "image_id", "bbox", "area", "score", "category_id")
        columns = (np.arange(len(boxes.image)) + 1, boxes.image, boxes.box, boxes.area, boxes.score, boxes.label)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return COCO(
            {
                "images": [{"id": image} for image in range(images)],
                "categories": [{"id": label} for label in range(classes)],
                "annotations": [dict(zip(keys, row, strict=True)) for row in rows],
            }
        )

    evaluation = COCOeval_faster(coco(truth), coco(found), "bbox", print_function=lambda *_: None)
    evaluation.params.areaRng = [[0.0, 1.0], *map(list, SIZE_BINS.values())]
    evaluation.params.maxDets = [len(found.score) + 1]
    evaluation.evaluate()
    return np.asarray(evaluation.eval["precision"])[..., 0]


def _mean(curves: Floats) -> float:
    return float(curves[curves >= 0].mean()) if (curves >= 0).any() else math.nan
